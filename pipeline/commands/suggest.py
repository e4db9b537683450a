"""`rnnlab suggest`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.commands import options
from pipeline.errors import UserError


def suggest(
    source: Annotated[Path, Option("--input", help="A table of unlabelled texts.")],
    output: Annotated[Path, Option(help="A new .csv, .tsv, .jsonl, .parquet or .xlsx file.")],
    count: Annotated[int, Option(min=1, max=5000, help="How many rows to pick.")] = 200,
    model: options.Model = None,
    text_column: options.TextColumns = None,
    no_header: options.NoHeader = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Pick the unlabelled rows that are most worth labelling."""
    from pipeline.classify.analysis.suggestions import suggest_file

    if output.exists():
        raise UserError(f"{output} exists, and may hold your labels. Name another --output.")
    classifier = options.open_classifier(model)
    options.use_all_cores()
    given = options.stated(no_header, text_column=text_column, encoding=encoding)
    picked = suggest_file(classifier, source, given, output, count)
    print(f"Wrote {picked:,} rows to {output}, the most useful first.")
    if picked < count:
        print("The others are empty, already labelled, or near-copies of these.")
    print(
        "These rows are hard ones. Once they are added, the validation score may fall even as the "
        "model improves, so measure progress on a test file."
    )
