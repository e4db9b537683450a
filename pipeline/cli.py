"""The `rnnlab` command. Each subcommand imports what it needs, so that `--help` is instant."""

import sys

import typer

from pipeline.commands import (
    compare,
    evaluate,
    explain,
    export,
    init,
    predict,
    promote,
    serve,
    studies,
    suggest,
    sweep,
    ui,
    upgrade,
    verify,
)
from pipeline.errors import reported

app = typer.Typer(
    help=(
        "Compare recurrent networks reproducibly. `dvc repro` trains them; these commands do "
        "the rest."
    ),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    init.init,
    predict.predict,
    explain.explain,
    suggest.suggest,
    evaluate.evaluate,
    export.export,
    serve.serve,
    promote.promote,
    ui.ui,
    verify.verify,
    compare.compare,
    sweep.sweep,
    upgrade.upgrade,
    studies.generate,
    studies.score,
    studies.tag,
    studies.transduce,
):
    app.command()(command)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with reported():
        app()
