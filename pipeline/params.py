"""Reads params.yaml into frozen, typed objects. Each section's type stands beside its user."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, YAMLError

from pipeline.errors import UserError

Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=60)]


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


class Study(Section):
    """What every params.yaml has."""

    seeds: Annotated[
        list[Annotated[int, Field(ge=0, lt=2**31)]], Field(min_length=1), AfterValidator(_distinct)
    ]
    tracking: Tracking = Tracking()


S = TypeVar("S", bound=Section)


def read_yaml(path: Path) -> Any:
    """By YAML 1.2, as DVC reads it: `1e-3` is a number, and a repeated key is an error."""
    if not path.is_file():
        raise UserError(f"there is no {path}. Go to a project, or make one with `rnnlab init`.")
    try:
        return YAML(typ="safe").load(path)
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


def parse(kind: type[S], values: Any, source: str = "params.yaml") -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [_explain(problem, kind) for problem in error.errors()]
        raise UserError(f"{source}: " + "\n  ".join(problems)) from None


def load(kind: type[S], path: Path = Path("params.yaml")) -> S:
    return parse(kind, read_yaml(path), str(path))


def _explain(problem: Mapping[str, Any], kind: type[Section]) -> str:
    # Brackets mark pydantic's own steps, such as the chosen member of a union.
    key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("["))
    if problem["type"] == "extra_forbidden":
        schema = kind.model_json_schema()
        sections = [schema, *schema.get("$defs", {}).values()]
        known = {name for section in sections for name in section.get("properties", ())}
        name = str(problem["loc"][-1])
        if name in known:
            return f"{key}: this key does not apply here. Remove it."
        close = difflib.get_close_matches(name, sorted(known), n=1)
        return f"{key}: unknown key. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
    if problem["type"] == "missing":
        return f"{key}: this key is required. Add it."
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}.".removeprefix(": ")
    return f"{key or 'the file'}: {problem['msg']}, not {problem['input']!r}."
