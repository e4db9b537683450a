"""`rnnlab init`"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from pipeline.commands import options
from pipeline.commands.options import stated
from pipeline.errors import UserError

File = Annotated[Path | None, Option(help="[default: cut from --data]")]


def init(
    folder: Path,
    data: Annotated[
        Path | None,
        Option(help="CSV, TSV, JSON, Parquet, xlsx, fastText, or a folder.  [default: IMDB]"),
    ] = None,
    validation: File = None,
    test: File = None,
    text_column: options.TextColumns = None,
    label_column: options.LabelColumns = None,
    no_header: options.NoHeader = False,
    label_separator: options.Separator = None,
    literal_labels: Annotated[
        bool | None, Option("--literal-labels", help="Every different cell is one class.")
    ] = None,
    target: Annotated[
        Literal["classes", "score"] | None,
        Option(help="What the label column holds.  [default: by its values]"),
    ] = None,
    decimal_mark: Annotated[
        Literal[".", ","] | None, Option(help="Of scores, where 1.234 could be read two ways.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(min=1, max=10, help="Of cross-validation; 1 is a single split.  [default: by size]"),
    ] = None,
    split_column: Annotated[
        str | None, Option(help="It marks each row as train, dev or test.")
    ] = None,
    group_column: Annotated[str | None, Option(help="Keep each group in one split.")] = None,
    time_column: Annotated[str | None, Option(help="Train on the past.")] = None,
    time_format: Annotated[
        str | None, Option(help="Such as '%y.%m.%d', or 'number'.  [default: the one that fits]")
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    encoding: Annotated[str | None, Option(help="Of the files.  [default: utf-8]")] = None,
    metric: options.MetricName = None,
    focus: options.Focus = None,
    pretrained: Annotated[
        bool, Option(help="Use pretrained token vectors, if they suit the texts.")
    ] = True,
    preset: Literal["default", "quick", "imdb-best"] = "default",
    study: options.Study = None,
) -> None:
    """Make a project that is ready for `dvc repro`."""
    from pipeline.project import making

    files = stated(train=data, validation=validation, test=test)
    dataset = stated(
        no_header,
        text_column=text_column,
        label_column=label_column,
        label_separator=label_separator,
        literal_labels=literal_labels,
        target=target,
        decimal_mark=decimal_mark,
        split_column=split_column,
        group_column=group_column,
        time_column=time_column,
        time_format=time_format,
        day_first=day_first,
        encoding=encoding,
    )
    verdict = stated(metric=metric, focus=focus)
    if files and not data:
        raise UserError("--validation and --test need --data. Name the training file too.")
    if not study:
        making.init(folder, preset, files, dataset, verdict, pretrained, folds)
    elif dataset.keys() - {"encoding"} or verdict or folds or preset != "default":
        raise UserError("--study takes only files and --encoding. The rest is in its params.yaml.")
    else:
        making.add_study(folder, study, files, dataset, pretrained)
    stages = f" studies/{study}/dvc.yaml" if study else ""
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"Ready. Next: {enter}dvc repro{stages}")
