"""Rerun a pipeline in a scratch copy, with no cache and no checkpoints, and compare the results."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from pipeline.errors import UserError
from pipeline.files import EVALUATIONS, file_digest, read_json, write_text
from pipeline.params import edit_yaml, read_yaml, yaml_text
from pipeline.runtime import numerics
from pipeline.runtime.fingerprint import environment
from pipeline.study.dvc import repro
from pipeline.study.place import Place

# On another processor or other libraries, rounding differs and trainings drift apart like seeds.
TOLERANCE = 0.015  # absolute for a fraction, relative for a larger number
EXACT_REPORTS = ("metrics.json", "seeds.json", "verdict.json", "curves.csv")
OF_ALL_MODELS = ("winner", "learning_curve", "report", "track")  # stages
Check = tuple[str, str, bool]  # what was compared, the finding, and whether it passes


def verify(models: Sequence[str], place: Place) -> bool:
    root = place.root
    study, reports = (folder.relative_to(root) for folder in (place.folder, place.reports))
    known = read_yaml(root / study / "params.yaml")["models"]
    if unknown := [name for name in models if name not in known]:
        raise UserError(f"there is no model {unknown[0]}. Choose from {', '.join(known)}.")
    if not (
        (root / study / "dvc.lock").is_file() and (root / reports / "environment.json").is_file()
    ):
        raise UserError("there are no results to verify. Run `dvc repro` first.")
    recorded = read_json(root / reports / "environment.json")
    changes = {name: _changes(recorded.get(name, environment())) for name in models or known}
    loose = [name for name, changed in changes.items() if changed]
    with tempfile.TemporaryDirectory(prefix="rnnlab-verify-") as folder:
        scratch = Path(folder).resolve()
        _rerun(root, scratch, study, [f"evaluate@{name}" for name in models] or ["report"])
        checks: list[Check] = []
        print()
        if len(loose) < len(changes):
            which = f"The results of all but {', '.join(loose)}" if loose else "The results"
            print(f"{which} come from this environment. Check: every output has the same bytes.")
            checks += _bytes(root / study, scratch / study, loose)
        if loose:
            which = (
                f"The results of {', '.join(loose)}" if len(loose) < len(changes) else "The results"
            )
            changed = ", ".join(sorted(set().union(*changes.values())))
            print(f"{which} come from another {changed}, so bytes may differ.")
            print(f"Check: each model's main metric is within {TOLERANCE} of the committed one.")
            checks += _metrics(root / reports, scratch / study, loose)
    for name, finding, _ in checks:
        print(f"  {finding:<10} {name}")
    failed = sum(not passed for *_, passed in checks)
    print(f"{failed} of {len(checks)} differ." if failed else f"All {len(checks)} agree.")
    return not failed


def _changes(made: dict[str, str]) -> set[str]:
    """In what this environment differs from a result's, which names a processor or their class."""
    here = environment(portable=made.get("processor") == numerics.PROCESSORS)
    return {key for key in made.keys() | here.keys() if made.get(key) != here.get(key)}


def _rerun(root: Path, scratch: Path, study: Path, targets: list[str]) -> None:
    (scratch / study).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(root / study / "params.yaml", scratch / study / "params.yaml")
    stages = edit_yaml(root / study / "dvc.yaml")
    # The user's data is read where it lies, and their own stages are not run.
    stages["stages"]["download"]["deps"] = ["artifacts/fingerprints/download"]
    write_text(scratch / study / "dvc.yaml", yaml_text(stages))
    if (root / "pipeline" / "__init__.py").is_file():  # the project's own copy of the code
        shutil.copytree(root / "pipeline", scratch / "pipeline")
    (scratch / ".dvc").mkdir()
    (scratch / ".dvc/config").write_text(
        "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
    )
    # DVC_ROOT is where the stages look for the user's files.
    variables = {"DVC_ROOT": str(root), "RNNLAB_LIVE_TRACKING": "0", "PYTHONHASHSEED": "random"}
    repro(scratch / study, "--no-run-cache", *targets, variables=variables)


def _outputs(folder: Path, without: Sequence[str] = ()) -> dict[str, str]:
    stages = yaml.safe_load((folder / "dvc.lock").read_bytes())["stages"]
    kept = (stage for name, stage in stages.items() if name not in without)
    return {out["path"]: out["md5"] for stage in kept for out in stage.get("outs", [])}


def _bytes(original: Path, rerun: Path, loose: Sequence[str]) -> Iterator[Check]:
    """Of all the outputs that no `loose` model has a part in."""
    locked = _outputs(original)
    theirs = [f"evaluate@{name}" for name in loose]
    if loose:
        theirs += OF_ALL_MODELS
    for name, md5 in _outputs(rerun, theirs).items():
        path = Path(name)
        if path.parts[:2] in (("artifacts", "trained"), ("artifacts", "fingerprints")):
            continue  # they name the code; `models` has the same weights
        if path.parts[0] not in ("artifacts", "models") and path.name not in EXACT_REPORTS:
            continue  # it shows timings
        if (original / path).exists():
            same = file_digest(original / path) == file_digest(rerun / path)
        else:  # a fresh clone has only the hashes
            same = locked.get(name) == md5
        yield name, "identical" if same else "DIFFERENT", same


def _metrics(reports: Path, rerun: Path, models: Sequence[str]) -> Iterator[Check]:
    committed = read_json(reports / "metrics.json")
    metric = read_json(reports / "verdict.json")["metric"]
    for model in models:
        for row, splits in read_json(rerun / EVALUATIONS / model / "scores.json")["scores"].items():
            for split, found in splits.items():
                now = sum(found[metric].values()) / len(found[metric])
                then = committed.get(row, {}).get(split, {}).get(metric, float("nan"))
                close = abs(now - then) <= TOLERANCE * max(1, then)
                yield (
                    f"{row} {split} {metric}: {then:.4f}, now {now:.4f}",
                    "within" if close else "DIFFERENT",
                    close,
                )
