"""`rnnlab sweep`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.errors import needs_extra


def sweep(
    model: Annotated[
        list[str] | None, Option(help="May be repeated.  [default: every model in the space]")
    ] = None,
    trials: Annotated[int, Option(min=1, max=10_000, help="For each model.")] = 12,
    space: Annotated[
        Path | None, Option(help="[default: sweep.yaml, or else the shipped space]")
    ] = None,
    ray: Annotated[str | None, Option(help="The address of a Ray cluster.")] = None,
    apply: Annotated[
        bool, Option("--apply", help="Write the best settings into params.yaml.")
    ] = False,
) -> None:
    """Tune every model with the same number of trials."""
    with needs_extra("ray" if ray else "sweep"):
        from pipeline.sweep.run import sweep

        sweep(model or [], trials, space, ray, apply)
