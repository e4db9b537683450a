"""`rnnlab compare`"""

from typing import Annotated

import typer

from pipeline.commands import options


def compare(
    revision: Annotated[str, typer.Argument(help="A git revision, or a DVC experiment's name.")],
    study: options.Study = None,
) -> None:
    """Compare with earlier results. Exit 1 on a regression, and 3 if they cannot be compared."""
    from pipeline.project.compare import compare
    from pipeline.study.place import Place

    summary, code = compare(revision, Place.of(study))
    print(summary)
    raise typer.Exit(code)
