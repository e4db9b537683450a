"""`rnnlab predict`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.commands import options
from pipeline.errors import UserError


def predict(
    texts: options.Texts = None,
    model: options.Model = None,
    source: Annotated[Path | None, Option("--input", help="A table to label.")] = None,
    text_column: options.TextColumns = None,
    no_header: options.NoHeader = False,
    output: Annotated[
        Path | None, Option(help="A .csv, .tsv, .jsonl, .parquet or .xlsx file.")
    ] = None,
    encoding: options.Encoding = "utf-8",
    ensemble: Annotated[bool, Option("--ensemble", help="Average all the model's seeds.")] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
) -> None:
    """Label texts, or every row of a table."""
    if bool(texts) == bool(source) or bool(source) != bool(output):
        raise UserError("give either texts, or --input FILE and --output FILE.")
    if source and output and source.resolve() == output.resolve():
        raise UserError("--output would overwrite --input. Name another file.")
    classifier = options.open_classifier(model, ensemble)
    if source and output:
        from pipeline.classify.serving.predict_file import predict_file

        options.use_all_cores()
        given = options.stated(no_header, text_column=text_column, encoding=encoding)
        count = predict_file(classifier, source, given, output, probabilities)
        print(f"Wrote {count:,} rows to {output}.")
        return
    found = classifier.predict_proba(texts or [])
    answers = zip(*classifier.target.columns(classifier.rule, found).values(), strict=True)
    for answer, row in zip(answers, found.tolist(), strict=True):
        cells = [f"{x:.6f}" if isinstance(x, float) else x or "" for x in answer]
        if probabilities:
            cells += [f"{name}={p:.6f}" for name, p in zip(classifier.classes, row, strict=True)]
        options.print_rows([cells])
