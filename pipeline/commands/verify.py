"""`rnnlab verify`"""

from typing import Annotated

import typer

from pipeline.commands import options


def verify(
    models: Annotated[list[str] | None, typer.Argument(help="[default: all]")] = None,
    study: options.Study = None,
) -> None:
    """Rerun from scratch; fail if any result differs."""
    from pipeline.project.verify import verify
    from pipeline.study.place import Place

    raise typer.Exit(not verify(models or [], Place.of(study)))
