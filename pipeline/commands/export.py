"""`rnnlab export`"""

import pkgutil
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from pipeline.commands import options
from pipeline.errors import UserError, needs_extra


def export(
    output: Annotated[Path | None, Option(help="[default: MODEL.keras or MODEL.onnx]")] = None,
    model: Annotated[
        str | None, Option(help=f"{options.MODEL}  [default: the best that has this format]")
    ] = None,
    form: Annotated[
        Literal["keras", "onnx"] | None, Option("--format", help="[default: as --output ends]")
    ] = None,
) -> None:
    """Write a model that runs without rnnlab."""
    from pipeline.production.choosing import best_exportable, open_model

    form = form or ("onnx" if output and output.suffix == ".onnx" else "keras")
    if output and output.suffix != f".{form}":
        raise UserError(f"{output}: end the name in .{form}.")
    classifier = open_model(model or best_exportable(form))
    if form not in classifier.settings.exporters:
        raise UserError(
            f"this kind of model has no {form} form. Name a recurrent one with --model."
        )
    with needs_extra("onnx"):
        write = pkgutil.resolve_name(
            f"pipeline.classify.export.{classifier.settings.exporters[form]}"
        )
    written = write(classifier, output or Path(f"{classifier.name}.{form}"))
    print(f"Wrote {' and '.join(map(str, written))}.")
