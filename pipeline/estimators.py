"""`TextClassifier` and `TextRegressor`: scikit-learn estimators over the pipeline's training code.

They train in worker processes. So the caller's environment, threads and TensorFlow stay as they
are, and a fit gives the same bytes as a stage does.
"""

import io
import os
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from joblib.externals import loky
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_array, check_is_fitted

from pipeline import params
from pipeline.classify import in_memory
from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.rows import twin_key
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import Kind
from pipeline.classify.models.table import kind_of
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.judge import Fit
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.score import Score
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Calibration, Target
from pipeline.errors import UserError
from pipeline.project import choices
from pipeline.project.template import PRESETS
from pipeline.runtime import cores, numerics
from pipeline.text.recipe import joined
from pipeline.training.bundle import Bundle

Auto = Literal["auto"]  # what `rnnlab init` would write, or else the key's own default
IDLE = 120  # seconds for which the workers, and their TensorFlow, wait for the next fit
FEWEST_TO_CALIBRATE = 20  # held-out rows


@dataclass(kw_only=True, repr=False, eq=False)
class _TextEstimator(BaseEstimator):
    """The parameters are the keys of a model in params.yaml, but for the first two."""

    pretrained: bool = True  # read a pretrained token table, if it suits the texts
    random_state: int | None = 0  # the seed
    cell: str = "lstm"
    activation: str = "auto"
    units: int | Auto = "auto"
    layers: int | Auto = "auto"
    bidirectional: bool | Auto = "auto"
    readout: str = "auto"
    engine: str = "auto"
    masking: bool | Auto = "auto"
    freeze_embedding: bool | Auto = "auto"
    dropout: float | Auto = "auto"
    word_dropout: float | Auto = "auto"
    label_smoothing: float | Auto = "auto"
    epochs: int | Auto = "auto"
    min_steps: int | Auto = "auto"
    max_steps: int | Auto | None = "auto"
    batch_size: int | Auto = "auto"
    optimizer: str = "auto"
    learning_rate: float | Auto = "auto"
    schedule: str = "auto"
    clip: float | Auto | None = "auto"
    weight_decay: float | Auto = "auto"
    average: float | Auto = "auto"
    patience: int | Auto | None = "auto"
    truncate: int | Auto | None = "auto"
    ngrams: int | Auto = "auto"
    characters: int | Auto = "auto"
    min_count: int | Auto = "auto"
    strength: float | Auto | None = "auto"
    model: str = "auto"
    digest: str | None = "auto"
    length: int | Auto = "auto"
    build: str = "auto"
    options: dict[str, Any] | Auto = "auto"

    def save(self, folder: str | Path) -> None:
        """As any saved model, which `pipeline.load` and `--model` open too."""
        check_is_fitted(self)
        fitted = {name: getattr(self, name).tolist() for name in ["classes_"] if name in vars(self)}
        saved = {"estimator": {"parameters": self._plain_parameters(), "fitted": fitted}}
        replace(self.bundle_, config=self.bundle_.config | saved).save(Path(folder))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        bundle = Bundle.load(Path(folder), "classify")
        saved = bundle.config.get("estimator")
        if not saved or bool(saved["fitted"]) != issubclass(cls, ClassifierMixin):
            raise UserError(f"no {cls.__name__} saved {folder}. Open it with pipeline.load.")
        estimator = cls(**saved["parameters"])
        estimator.bundle_ = bundle
        for name, values in saved["fitted"].items():
            setattr(estimator, name, np.array(values))
        return estimator

    def _fit(self, texts: list[str], target: Target, cells: Sequence[Any]) -> Self:
        """One training on all the rows, and beside it one that leaves a fifth out to calibrate."""
        job = _Job(self._plain_parameters(), texts, target, list(cells), Path.cwd())
        try:
            training, calibration = (_workers().submit(step) for step in (job.train, job.calibrate))
            self.bundle_: Bundle = calibration.result().applied_to(training.result())
        except UserError as error:
            raise ValueError(str(error)) from None
        except (loky.BrokenProcessPool, KeyboardInterrupt):
            _workers().shutdown(kill_workers=True)
            _workers.cache_clear()
            raise
        return self

    def _plain_parameters(self) -> dict[str, Any]:
        """A grid may hold NumPy's numbers."""
        found = self.get_params()
        return {key: x.item() if isinstance(x, np.generic) else x for key, x in found.items()}

    def _answers(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        model = _opened(self.bundle_)
        found = model.predict_proba(_texts(X))
        return found, model.rule.answers(found).guesses

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class TextClassifier(ClassifierMixin, _TextEstimator):
    """`y` has a label for each text or, for multi-label data, a column of 0 and 1 for each."""

    def fit(self, X: Any, y: Any) -> Self:
        texts = _texts(X, y)
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            y = check_array(y, dtype=bool)
            classes, cells = np.arange(y.shape[1]), [np.flatnonzero(row).tolist() for row in y]
            self._fit(texts, MultiLabel(list(map(str, classes))), cells)
        else:
            classes, numbers = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            if len(classes) < 2:
                raise ValueError("y has only one class, and a classifier needs two or more.")
            self._fit(texts, SingleLabel(list(map(str, classes))), numbers.tolist())
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._answers(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        guesses = self._answers(X)[1]
        return np.asarray(guesses.astype(int) if guesses.dtype == bool else self.classes_[guesses])


class TextRegressor(RegressorMixin, _TextEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        texts = _texts(X, y)
        scores = check_array(column_or_1d(y, warn=True), dtype=float, ensure_2d=False).tolist()
        if len(set(scores)) < 2:
            raise ValueError("y has only one value, so there is nothing to learn.")
        return self._fit(texts, Score.of(scores), scores)

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X)[1][:, 0]

    def predict_interval(self, X: Any) -> np.ndarray:
        """(texts, 2): the ends of each answer's 90% interval."""
        return self._answers(X)[1][:, 1:]


def _texts(X: Any, *labels: Any) -> list[str]:
    """A text for each row. A table's columns are joined, as several text columns are."""
    if any(y is None for y in labels):
        raise ValueError("fit requires y to be passed, but the target y is None.")
    cells = np.asarray(X, object)
    if cells.ndim not in (1, 2) or not cells.size:
        raise ValueError("X must hold one text or more: a list, a Series or a table of texts.")
    if odd := [cell for cell in cells.ravel() if not isinstance(cell, str)]:
        raise TypeError(f"X must hold strings, not {odd[0]!r}. Use '' for a missing text.")
    check_consistent_length(cells, *labels)
    return list(map(joined, cells.reshape(len(cells), -1).tolist()))


_last: list[Classifier] = []


def _opened(bundle: Bundle) -> Classifier:
    """Kept outside the estimator, which must stay picklable and unchanged by `predict`."""
    kept = [model for model in _last if model.bundle is bundle] or [Classifier([bundle])]
    _last[:] = kept
    return kept[0]


@cache
def _workers() -> Any:
    pins = numerics.PINS if numerics.can_pin() else {}
    count = min(2, cores.available())
    return loky.ProcessPoolExecutor(count, timeout=IDLE, env=pins | {"TQDM_DISABLE": "1"})


@dataclass(frozen=True)
class _Job:
    """Its methods run in a worker."""

    parameters: dict[str, Any]
    texts: list[str]
    target: Target
    cells: list[Any]
    folder: Path  # the caller's, from which `build` and `model` are found

    def train(self) -> Bundle:
        kind, data = self._prepared()
        return in_memory.shipped(kind, data, self._seed)

    def calibrate(self) -> Fit:
        kind, data = self._prepared()
        if not FEWEST_TO_CALIBRATE <= len(data.validation) < len(data.train):
            return Fit([Calibration()], self.target.plain_rule())
        objective = Objective.of(self.target, self.target.metrics[0])
        scores = in_memory.cross_validated(kind, data, self._seed)
        return in_memory.judged(scores, data, objective).fit

    @property
    def _seed(self) -> int:
        return self.parameters["random_state"] or 0

    def _prepared(self) -> tuple[Kind, Encoded]:
        os.chdir(self.folder)
        cores.dedicate(1)
        kind, recipe = self._settings()
        # Sorted as `split` leaves them, so that the rows' own order is of no account.
        keys = list(map(twin_key, self.texts))
        rows = sorted(zip(keys, self.texts, self.cells, strict=True))

        def columns(rows: list[tuple[bytes, str, Any]]) -> dict[str, Any]:
            groups = [int.from_bytes(key[:7]) for key, _, _ in rows]
            texts, cells = ([row[n] for row in rows] for n in (1, 2))
            folds = [group // 1000 % 5 for group in groups]
            return {"text": texts, self.target.column: cells, "unit": groups, "fold": folds}

        train = columns(rows)
        held_out = columns([row for row, fold in zip(rows, train["fold"], strict=True) if not fold])
        return kind, in_memory.encoded(recipe, self.target, train, held_out)

    def _settings(self) -> tuple[Kind, Recipe]:
        given = {key: x for key, x in self.parameters.items() if x != "auto"}
        del given["random_state"]
        if "build" in given:
            given["cell"] = "custom"
        with redirect_stdout(io.StringIO()):
            table = choices.table_for(self.texts) if given.pop("pretrained") else None
        preset = params.read_yaml(PRESETS / ("pretrained.yaml" if table else "own-data.yaml"))
        preset["inputs"]["words"]["encode"].update(table or {})
        kind, steps = kind_of(given), choices.least_steps(len(self.target.classes))
        usual = preset["models"].get(given["cell"], preset["models"]["lstm"]) | {"min_steps": steps}
        entry = {key: x for key, x in usual.items() if key in kind.model_fields} | given
        recipe = params.parse(Recipe, preset["inputs"][entry["input"]])
        return params.parse(kind, entry, "the parameters"), recipe
