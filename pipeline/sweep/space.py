"""A search space, as it is declared in YAML."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from optuna import distributions
from pydantic import Discriminator, Field, Tag, model_validator

from pipeline import params
from pipeline.classify.models.kind import Kind
from pipeline.classify.params import Params, is_book
from pipeline.errors import UserError
from pipeline.params import Name, Section
from pipeline.tracking.store import flatten


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False
    step: int | float | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        self.distribution()
        return self

    def distribution(self) -> distributions.BaseDistribution:
        if (
            isinstance(self.low, int)
            and isinstance(self.high, int)
            and not isinstance(self.step, float)
        ):
            return distributions.IntDistribution(self.low, self.high, self.log, self.step or 1)
        return distributions.FloatDistribution(self.low, self.high, self.log, self.step)


Choices = Annotated[list[bool | int | float | str | None], Field(min_length=1), Tag("[choices]")]
Axis = Annotated[
    Annotated[Range, Tag("[range]")] | Choices,
    Discriminator(lambda value: "[choices]" if isinstance(value, list) else "[range]"),
]


class Space(Section):
    all: dict[str, Axis] = {}  # noqa: RUF012
    models: dict[Name, dict[str, Axis]] = {}  # noqa: RUF012

    def choose(self, settings: Params, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each model's distributions, by key. Their ends are checked before anything trains."""
        if unknown := [name for name in (*names, *self.models) if name not in settings.models]:
            raise UserError(
                f"there is no model {unknown[0]}. Choose from {', '.join(settings.models)}."
            )
        keys = {key for model in settings.models.values() for key in type(model).model_fields}
        if unknown := [key for key in self.all if key not in keys]:
            raise UserError(f"the search space varies {unknown[0]}, which no model has. Remove it.")
        chosen = {}
        for name in names or [name for name in settings.models if not is_book(name)]:
            model = settings.models[name]
            axes = {key: axis for key, axis in self.all.items() if key in type(model).model_fields}
            axes |= self.models.get(name, {})
            if {"input", "cell"} & axes.keys():
                raise UserError(
                    "the search space cannot vary input or cell. Make each a model of its own."
                )
            for key, axis in axes.items():
                for value in (axis.low, axis.high) if isinstance(axis, Range) else axis:
                    varied(model, {key: value}, f"the search space, for {name}")
            if axes:
                chosen[name] = {
                    key: axis.distribution()
                    if isinstance(axis, Range)
                    else distributions.CategoricalDistribution(axis)
                    for key, axis in axes.items()
                }
        if not chosen:
            raise UserError(
                "the search space has nothing for these models. Add keys for them in sweep.yaml."
            )
        return chosen


def rounded(values: dict[str, Any]) -> dict[str, Any]:
    """What a trial trains with is what a person would write into params.yaml."""
    return {key: float(f"{x:.3g}") if isinstance(x, float) else x for key, x in values.items()}


def settings_of(model: Kind) -> dict[str, Any]:
    """Under the keys of a search space, such as `options.filters`."""
    return flatten(model.model_dump())


def assign(entry: Any, values: dict[str, Any]) -> Any:
    for key, value in rounded(values).items():
        section, _, last = key.rpartition(".")
        if section:  # a new mapping, since models may share one
            entry[section] = {**entry.get(section, {}), last: value}
        else:
            entry[key] = value
    return entry


def varied(model: Kind, values: dict[str, Any], source: str) -> Kind:
    changed = params.parse(type(model), assign(model.model_dump(), values), source)
    changed.sources()  # read now what a worker on another machine could not
    return changed
