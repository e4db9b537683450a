"""`rnnlab export`"""

import pkgutil
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from pipeline.commands import options
from pipeline.errors import UserError, needs_extra


def export(
    output: Annotated[
        Path | None, Option(help="[default: MODEL.keras, MODEL.onnx or MODEL-service]")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            help=f"{options.MODEL}  [default: the best that has this format; for a service, the "
            "champion]"
        ),
    ] = None,
    form: Annotated[
        Literal["keras", "onnx", "service"] | None,
        Option("--format", help="[default: as --output ends]"),
    ] = None,
    study: options.Study = None,
) -> None:
    """Write a model that runs without rnnlab."""
    form = form or ("onnx" if output and output.suffix == ".onnx" else "keras")
    if form == "service":
        return _export_service(output, model, study)
    if study:
        options.shipping_task(study)
        raise UserError(f"a model of {study} has no {form} form. Give --format service.")
    if output and output.suffix != f".{form}":
        raise UserError(f"{output}: end the name in .{form}, or give --format.")
    classifier = options.open_classifier(model or _best_exportable(form))
    if form not in classifier.settings.exporters:
        raise UserError(
            f"this kind of model has no {form} form. Name a recurrent one with --model, or give "
            "--format service."
        )
    with needs_extra("onnx"):
        write = pkgutil.resolve_name(
            f"pipeline.classify.export.{classifier.settings.exporters[form]}"
        )
    written = write(classifier, output or Path(f"{classifier.name}.{form}"))
    print(f"Wrote {' and '.join(map(str, written))}.")


def _export_service(output: Path | None, model: str | None, study: str | None) -> None:
    from pipeline.production.choosing import open_model
    from pipeline.production.packaging import save_service

    chosen = open_model(options.shipping_task(study), model or "champion")
    output = output or Path(f"{chosen.model.name}-service")
    save_service(chosen.model, chosen.version, output)
    print(f"Wrote {output}. Build its Dockerfile, or install requirements.txt and run serve.py.")


def _best_exportable(form: str) -> str | None:
    """The model that is best on validation among those whose kind has this format."""
    from pipeline.classify.models.table import kind_of
    from pipeline.files import read_json
    from pipeline.study import finished
    from pipeline.study.place import Place
    from pipeline.training.bundle import MANIFEST, seed_folders

    place = Place.of()
    for name in finished.ranking(place):
        manifest = read_json(seed_folders(finished.find(place, name).folder)[0] / MANIFEST)
        if form in kind_of(manifest["model"]).exporters:
            return name
    return None
