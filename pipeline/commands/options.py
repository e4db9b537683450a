"""Options and output that several subcommands share."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from pipeline.classify.targets.names import MetricKey
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.classify.serving.predictor import Classifier
    from pipeline.study.task import Task

MODEL = "A model's name or folder, or a registered version or alias."
Model = Annotated[str | None, Option(help=f"{MODEL}  [default: the last run's winner]")]
Texts = Annotated[list[str] | None, Argument(show_default=False)]
Encoding = Annotated[str, Option(help="Of the files that are read.")]
Study = Annotated[
    Literal["language_model", "tagging", "transduction"] | None,
    Option(help="In place of the classifier."),
]
Port = Annotated[int, Option(min=1, max=65535)]
TextColumns = Annotated[list[str] | None, Option(help="Repeat it to join several, in that order.")]
LabelColumns = Annotated[
    list[str] | None, Option(help="Repeat it for columns of 0 and 1, one for each label.")
]
Separator = Annotated[str | None, Option(help="Between the labels in one cell.")]
NoHeader = Annotated[bool, Option("--no-header", help="Columns are then numbered from 1.")]
MetricName = Annotated[MetricKey | None, Option(help="The one that decides.")]
Focus = Annotated[str | None, Option(help="The one class that matters.")]
_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def stated(no_header: bool = False, **options: Any) -> dict[str, Any]:
    """Those that the user gave, under their keys in params.yaml."""
    given = {key: value for key, value in options.items() if value is not None}
    return given | ({"header": False} if no_header else {})


def print_rows(rows: Iterable[Iterable[object]]) -> None:
    """A line for each row, whatever its cells hold."""
    lines = ("\t".join(str(cell).translate(_ESCAPES) for cell in row) + "\n" for row in rows)
    sys.stdout.writelines(lines)


def open_classifier(reference: str | None, ensemble: bool = False) -> "Classifier":
    """The one that `--model` names. It says on standard error which that is."""
    from pipeline.classify.check import TASK
    from pipeline.production.choosing import open_model

    model: Classifier = open_model(TASK, reference, ensemble).model
    return model


def shipping_task(study: str | None) -> "Task":
    """The one that `--study` names, for a command that needs the registry or the server."""
    from pipeline.study.task import Task

    if not (task := Task.named(study)).ships:
        raise UserError(
            f"this command is for the classifier and the tagger. A model of {study} has no "
            f'registry or server: use its own commands, or pipeline.load("studies/{study}").'
        )
    return task


def use_all_cores() -> None:
    from pipeline.runtime import cores

    cores.use(cores.available())
