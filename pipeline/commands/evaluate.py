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
        str | None, Option(help="Its values are the units of sampling.")
    ] = None,
    encoding: options.Encoding = "utf-8",
    metric: options.MetricName = None,
    focus: options.Focus = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a saved model on newly labelled rows."""
    from pipeline.classify.analysis import new_rows
    from pipeline.production.choosing import open_model

    if len(model or []) > 2:
        raise UserError("--model is given more than twice. Compare two models at a time.")
    options.use_all_cores()
    models = [(name or "the winner", open_model(name)) for name in model or [""]]
    given = options.stated(
        no_header,
        text_column=text_column,
        label_column=label_column,
        label_separator=label_separator,
        encoding=encoding,
    )
    rows = new_rows.read(file, models[0][1], given, group_column)
    found = new_rows.evaluate(models, rows, options.stated(metric=metric, focus=focus))
    print(json.dumps(found, indent=1, ensure_ascii=False) if as_json else new_rows.in_words(found))
