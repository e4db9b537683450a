"""`rnnlab evaluate`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.commands import options
from pipeline.errors import UserError


def evaluate(
    file: Path,
    model: Annotated[
        list[str] | None,
        Option(help=f"{options.MODEL} Give two to compare them.  [default: the winner]"),
    ] = None,
    text_column: options.TextColumns = None,
    label_column: options.LabelColumns = None,
    no_header: options.NoHeader = False,
    label_separator: options.Separator = None,
    group_column: Annotated[
        str | None, Option(help="Rows that share its value are one group.")
    ] = None,
    encoding: options.Encoding = "utf-8",
    metric: options.MetricName = None,
    focus: options.Focus = None,
    study: options.Study = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a saved model on newly labelled rows."""
    from pipeline.production import new_rows
    from pipeline.production.choosing import open_model

    if len(model or []) > 2:
        raise UserError("--model is given more than twice. Compare two models at a time.")
    task = options.shipping_task(study)
    options.use_all_cores()
    models = [(name or "the winner", open_model(task, name).model) for name in model or [""]]
    given = options.stated(
        no_header,
        text_column=text_column,
        label_column=label_column,
        label_separator=label_separator,
        group_column=group_column,
        encoding=encoding,
        metric=metric,
        focus=focus,
    )
    rows = task.part("new_rows").read(file, [opened for _, opened in models], given)
    found, in_words = new_rows.evaluate(rows, models)
    print(json.dumps(found, indent=1, ensure_ascii=False) if as_json else in_words)
