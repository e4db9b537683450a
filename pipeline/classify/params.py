"""The parameters of the classification pipeline."""

from typing import Annotated, Any, Self, get_args

from pydantic import Field, PlainValidator, SerializeAsAny, model_validator

from pipeline import params
from pipeline.classify.data.settings import Dataset, Recipe, Split
from pipeline.classify.models.kind import Kind
from pipeline.classify.models.table import kind_of
from pipeline.classify.targets.names import MetricKey, ScoreMetric
from pipeline.classify.targets.target import Decision
from pipeline.params import Name, Study


class Verdict(params.Verdict):
    metric: MetricKey = "accuracy"
    focus: str | int | bool | None = None  # the one class that matters


def _as_its_kind(entry: Any) -> Kind:
    return kind_of(entry).model_validate(entry)


class Params(Study):
    dataset: Dataset
    split: Split
    verdict: Verdict = Verdict()
    decision: Decision = Decision()
    inputs: dict[Name, Recipe]
    models: Annotated[
        dict[Name, SerializeAsAny[Annotated[Kind, PlainValidator(_as_its_kind)]]],
        Field(min_length=1),
    ]
    ensembles: list[Name] = []  # noqa: RUF012

    def data_files(self) -> dict[str, str]:
        return dict(self.dataset.files().values())

    @property
    def contenders(self) -> list[str]:
        """The models that the verdict compares: the book's only if there are no others."""
        return [name for name in self.models if not is_book(name)] or list(self.models)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for name, model in self.models.items():
            if model.input not in self.inputs:
                known = ", ".join(self.inputs)
                raise ValueError(
                    f"models.{name}.input: no recipe {model.input!r}; choose from {known}"
                )
            if is_book(name) and self.dataset.file:
                raise ValueError(f"models.{name}: the book's models are for IMDB only; remove it")
            if name.endswith("_ensemble"):
                raise ValueError(f"models.{name}: that ending is kept for ensembles; rename it")
            try:
                model.check(self.inputs[model.input])
            except ValueError as error:
                raise ValueError(f"models.{name}.{error}") from None
        if unknown := [name for name in self.ensembles if name not in self.models]:
            raise ValueError(
                f"ensembles: no model {unknown[0]!r}; choose from {', '.join(self.models)}"
            )
        return self

    @model_validator(mode="after")
    def _needs_have_a_class(self) -> Self:
        if self.verdict.metric in get_args(ScoreMetric) and self.decision != Decision():
            raise ValueError("decision: these needs are of classes, not of scores; remove them")
        precision, recall = self.decision.min_precision, self.decision.min_recall
        if precision and recall:
            raise ValueError(
                "decision: one threshold cannot promise both; keep precision or recall"
            )
        if (precision or recall) and self.verdict.focus is None:
            raise ValueError("decision: a precision or recall is of one class; set verdict.focus")
        return self


def is_book(name: str) -> bool:
    """The book's models have a table of their own, and never win."""
    return name.startswith("book_")
