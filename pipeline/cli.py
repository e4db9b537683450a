"""The `rnnlab` command. Each subcommand imports what it needs, so that `--help` is instant."""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from pipeline.errors import UserError, reported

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
Model = Annotated[
    str | None, Option(help="A model's name or folder.  [default: the winner on validation]")
]
Texts = Annotated[list[str] | None, Argument(show_default=False)]
Lines = Annotated[Path | None, Option("--input", help="A file with a text a line.")]
Encoding = Annotated[str, Option(help="Of the files that are read.")]
Study = Annotated[
    Literal["language_model", "tagging", "transduction"] | None,
    Option(help="In place of the classifier."),
]
Port = Annotated[int, Option(min=1, max=65535)]


def _folders(study: str | None) -> tuple[Path, Path]:
    """A pipeline's folder and its reports' folder, within the project."""
    return (Path("studies", study), Path("reports", study)) if study else (Path(), Path("reports"))


def _model(name: str | None, study: str | None = None) -> Path:
    from pipeline import cores
    from pipeline.files import MODELS, project_root
    from pipeline.training.bundle import find_model

    cores.use(cores.available())
    folder, reports = (project_root() / place for place in _folders(study))
    if study and not (name and Path(name).is_dir()) and not (folder / MODELS).is_dir():
        add = "" if folder.is_dir() else f"rnnlab init . --study {study} && "
        raise UserError(
            f"the {study} study has no models yet. In the project, run `{add}dvc repro "
            f"studies/{study}/dvc.yaml`."
        )
    return find_model(folder, reports, name)


def _texts(given: list[str] | None, file: Path | None, encoding: str) -> Iterator[list[str]]:
    """The arguments or the file's lines, some at a time."""
    from pipeline.text.decoding import read_lines

    if bool(given) == bool(file):
        raise UserError("give either texts or --input FILE.")
    texts = (
        (line.rstrip("\n") for line in read_lines(file, encoding)) if file else iter(given or [])
    )
    while chunk := list(itertools.islice(texts, 2048)):
        yield chunk


def _experiment(study: str | None = None) -> str:
    from pipeline import params
    from pipeline.files import project_root

    values = params.read_yaml(project_root() / _folders(study)[0] / "params.yaml")
    return params.parse(params.Tracking, values.get("tracking", {})).experiment


def _print(rows: Iterable[Iterable[object]]) -> None:
    sys.stdout.writelines("\t".join(map(str, row)) + "\n" for row in rows)


@app.command()
def init(
    folder: Path,
    data: Annotated[
        Path | None,
        Option(help="CSV, TSV, JSON Lines, Parquet, xlsx, or a folder per class.  [default: IMDB]"),
    ] = None,
    text_column: str = "text",
    label_column: str = "label",
    test: Annotated[Path | None, Option(help="Test data.  [default: cut from --data]")] = None,
    encoding: Encoding = "utf-8",
    preset: Literal["default", "quick", "imdb-best"] = "default",
    study: Study = None,
) -> None:
    """Make a project that is ready for `dvc repro`."""
    import shlex

    from pipeline import project

    columns = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    if study and (data or test or preset != "default"):
        raise UserError("--study takes no other option. Name its files in its own params.yaml.")
    if study:
        project.add_study(folder, study)
    else:
        project.init(folder, preset, data, test, columns)
    target = f" studies/{study}/dvc.yaml" if study else ""
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"Ready. Next: {enter}dvc repro{target}")


@app.command()
def predict(
    texts: Texts = None,
    model: Model = None,
    source: Annotated[Path | None, Option("--input", help="A table to label.")] = None,
    text_column: str = "text",
    output: Annotated[
        Path | None, Option(help="A .csv, .tsv, .jsonl, .parquet or .xlsx file.")
    ] = None,
    encoding: Encoding = "utf-8",
    ensemble: Annotated[bool, Option("--ensemble", help="Average all the model's seeds.")] = False,
) -> None:
    """Label texts, or every row of a table."""
    from pipeline.classify.predict_file import predict_file
    from pipeline.classify.predictor import Classifier

    if bool(texts) == bool(source) or bool(source) != bool(output):
        raise UserError("give either texts, or --input FILE and --output FILE.")
    if source and output and source.resolve() == output.resolve():
        raise UserError("--output would overwrite --input. Name another file.")
    classifier = Classifier.load(_model(model), ensemble)
    if source and output:
        print(
            f"Wrote {predict_file(classifier, source, text_column, encoding, output):,} rows to "
            f"{output}."
        )
    _print((found.label, f"{found.probability:.6f}") for found in classifier.predict(texts or []))


@app.command()
def export(
    output: Annotated[Path | None, Option(help="[default: MODEL.keras]")] = None,
    model: Model = None,
) -> None:
    """Write a stock .keras file and its vocabulary."""
    from pipeline.classify.export import best_network, export
    from pipeline.files import project_root
    from pipeline.training.bundle import Bundle, seed_folders

    folder = seed_folders(_model(model or best_network(project_root())))[0]
    output = output or Path(f"{folder.resolve().parent.name}.keras")
    print(f"Wrote {output} and {export(Bundle.load(folder, 'classify'), output)}.")


@app.command()
def serve(
    model: Annotated[str | None, Option(help="[default: the champion]")] = None, port: Port = 5001
) -> None:
    """Serve a registered classifier over REST, on loopback."""
    from pipeline.tracking import servers

    servers.serve(_experiment(), model, port)


@app.command()
def ui(study: Study = None, port: Port = 5000) -> None:
    """Start the MLflow UI, and print the link to the runs."""
    from pipeline.tracking import servers

    servers.ui(_experiment(study), port)


@app.command()
def verify(
    models: Annotated[list[str] | None, Argument(help="[default: all]")] = None, study: Study = None
) -> None:
    """Rerun from scratch; fail if any result differs."""
    from pipeline.verify import verify

    raise typer.Exit(not verify(models or [], *_folders(study)))


@app.command()
def compare(revision: str, study: Study = None) -> None:
    """Compare with a git revision; fail on a regression."""
    import contextlib

    from pipeline.compare import compare
    from pipeline.files import project_root

    with contextlib.chdir(project_root()):
        summary, regressed = compare(revision, _folders(study)[1])
    print(summary)
    raise typer.Exit(regressed)


@app.command()
def sweep(
    model: Annotated[
        list[str] | None, Option(help="May be repeated.  [default: every model in the space]")
    ] = None,
    trials: Annotated[int, Option(min=1, max=10_000, help="For each model.")] = 12,
    space: Annotated[
        Path | None, Option(help="[default: sweep.yaml, or else the shipped space]")
    ] = None,
    ray: Annotated[str | None, Option(help="The address of a Ray cluster.")] = None,
    apply: Annotated[
        bool, Option("--apply", help="Write the best settings into params.yaml.")
    ] = False,
) -> None:
    """Tune every model with the same number of trials."""
    try:
        from pipeline.sweep.run import sweep

        sweep(model or [], trials, space, ray, apply)
    except ModuleNotFoundError as missing:
        extra = "ray" if ray else "sweep"
        raise UserError(
            f"{missing.name} is not installed. Install rnnlab with its extra [{extra}]."
        ) from None


@app.command()
def generate(
    prompt: Annotated[str, Argument(show_default=False)] = "",
    model: Model = None,
    seed: Annotated[int, Option(min=0)] = 0,
    temperature: Annotated[
        float, Option(min=0, max=100, help="0 always takes the likeliest token.")
    ] = 1.0,
    top_k: Annotated[
        int, Option(min=0, help="Draw from this many likeliest tokens; 0 means all.")
    ] = 0,
    count: Annotated[int, Option(min=1)] = 1,
    max_tokens: Annotated[int, Option(min=1)] = 200,
) -> None:
    """Sample sentences from a language model."""
    from pipeline.language_model.predictor import LanguageModel

    samples = LanguageModel.load(_model(model, "language_model")).generate(
        prompt, seed, temperature, top_k, max_tokens
    )
    _print([sample] for sample in itertools.islice(samples, count))


@app.command()
def score(
    sentences: Texts = None,
    model: Model = None,
    file: Lines = None,
    following: Annotated[
        int, Option("--next", min=0, help="List this many likeliest next tokens instead.")
    ] = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each sentence's log-probability and token count."""
    from pipeline.language_model.predictor import LanguageModel

    network = LanguageModel.load(_model(model, "language_model"))
    for chunk in _texts(sentences, file, encoding):
        if following:
            _print(
                (f"{p:.4f}", text, word)
                for text in chunk
                for word, p in network.likeliest(text, following)
            )
        else:
            _print(
                (f"{log_p:.3f}", count, text)
                for text, (log_p, count) in zip(chunk, network.score(chunk), strict=True)
            )


@app.command()
def tag(
    texts: Texts = None, model: Model = None, file: Lines = None, encoding: Encoding = "utf-8"
) -> None:
    """Print each text's entities, as a line of JSON."""
    from pipeline.tagging.predictor import Tagger

    tagger = Tagger.load(_model(model, "tagging"))
    for chunk in _texts(texts, file, encoding):
        _print([json.dumps(found, ensure_ascii=False)] for found in tagger.find(chunk))


@app.command()
def transduce(
    words: Texts = None,
    model: Model = None,
    file: Lines = None,
    beam: Annotated[int, Option(min=1, max=256)] = 5,
    best: Annotated[int, Option(min=1, max=256, help="How many outputs to print for each.")] = 3,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each word's best outputs and their probabilities."""
    import math

    from pipeline.transduction.predictor import Transducer

    network = Transducer.load(_model(model, "transduction"))
    for chunk in _texts(words, file, encoding):
        chunk = [word.strip() for word in chunk if word.strip()]
        decoded = network.decode([network.tokenize(word) for word in chunk], max(beam, best))
        for word, found in zip(chunk, decoded, strict=True):
            _print(
                (word, network.spell(tokens), f"{math.exp(log_p):.4f}")
                for tokens, log_p in found[:best]
            )


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with reported():
        app()
