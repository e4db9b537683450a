"""Reads params.yaml into frozen, typed objects. Each section's type stands beside its user."""

import difflib
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, YAMLError

from pipeline.errors import UserError

Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=60)]
RETIRED = ("adversarial", "virtual_adversarial", "naive_bayes")  # options of 0.2.0


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed stands twice; list each once")
    return seeds


class Tracking(Section):
    experiment: Name = "rnnlab"
    promote: Literal["auto", "manual"] = "auto"  # manual leaves `champion` to `rnnlab promote`


class Verdict(Section):
    margin: Share = 0.01  # a model shown to be within this of the best is as good


class Study(Section):
    """What every params.yaml has."""

    seeds: Annotated[
        list[Annotated[int, Field(ge=0, lt=2**31)]], Field(min_length=1), AfterValidator(_distinct)
    ]
    tracking: Tracking = Tracking()
    verdict: Verdict = Verdict()
    models: Mapping[str, Section]

    def data_files(self) -> dict[str, str]:
        """The user's own files, by the key that names each. Without any, the data is public."""
        raise NotImplementedError


S = TypeVar("S", bound=Section)
_held: dict[Path, Any] = {}


def read_yaml(path: Path) -> Any:
    """By YAML 1.2, as DVC reads it: `1e-3` is a number, and a repeated key is an error."""
    if path.resolve() in _held:
        return deepcopy(_held[path.resolve()])
    if not path.is_file():
        raise UserError(f"there is no {path}. Go to a project, or make one with `rnnlab init`.")
    try:
        return YAML(typ="safe").load(path)
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


@contextmanager
def held(path: Path) -> Iterator[Any]:
    """Read a file once. Within the block, `read_yaml` gives those values, whatever is edited."""
    key = path.resolve()
    _held[key] = read_yaml(path)
    try:
        yield _held[key]
    finally:
        del _held[key]


def edit_yaml(path: Path) -> Any:
    """The file's values. `yaml_text` writes them back with their comments."""
    return YAML().load(path)


def yaml_text(values: Any) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.representer.add_representer(
        type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    writer.dump(values, text)
    return text.getvalue()


def parse(kind: type[S], values: Any, source: str = "params.yaml") -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [_explain(problem) for problem in error.errors()]
        raise UserError(f"{source}: " + "\n  ".join(problems)) from None


def load(kind: type[S], path: Path = Path("params.yaml")) -> S:
    return parse(kind, read_yaml(path), str(path))


def _keys(kind: type[Section] = Section) -> set[str]:
    """Of every section that has been imported."""
    return set(kind.model_fields).union(*map(_keys, kind.__subclasses__()))


def _explain(problem: Mapping[str, Any]) -> str:
    # Brackets mark pydantic's own steps, such as the chosen member of a union.
    key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("["))
    if problem["type"] == "extra_forbidden":
        known = _keys()
        name = str(problem["loc"][-1])
        if name in RETIRED:
            return f"{key}: this option is gone. Remove it, or run `rnnlab upgrade`."
        if name in known:
            return f"{key}: this key does not apply here. Remove it."
        close = difflib.get_close_matches(name, sorted(known), n=1)
        return f"{key}: unknown key. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
    if problem["type"] == "missing":
        return f"{key}: this key is required. Add it."
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}.".removeprefix(": ")
    return f"{key or 'the file'}: {problem['msg']}, not {problem['input']!r}."
