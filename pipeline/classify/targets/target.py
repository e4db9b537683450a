"""What a target provides. Models, stages, the gate and the server know nothing else of it.

A model gives raw scores. Its calibration and the target turn those into probabilities, and its
rule turns those into guesses. The shapes of labels and guesses are each target's own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from pipeline.params import Section

Fraction = Annotated[float, Field(gt=0, lt=1)]
CALIBRATED_CELLS = 2_000_000  # one temperature needs no more


class Decision(Section):
    """What the user needs of the decision rule. Without a need, it is fitted for the metric."""

    min_precision: Fraction | None = None  # of the focus class
    min_recall: Fraction | None = None
    min_accuracy: Fraction | None = None  # of the answers; the model abstains to reach it


class Calibration(Section):
    """Each list has one number, or one for each output."""

    scale: list[float] = [1.0]  # noqa: RUF012
    shift: list[float] = [0.0]  # noqa: RUF012

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores * np.array(self.scale) + np.array(self.shift))


class Answers(NamedTuple):
    probabilities: np.ndarray  # (rows, classes)
    guesses: np.ndarray
    answered: np.ndarray  # false where the model abstains; `guesses` has its guess even so

    def select(self, rows: np.ndarray) -> "Answers":
        return Answers(*(values[rows] for values in self))


class Rule(Section):
    """From probabilities to guesses. It is saved with the model."""

    def answers(self, probabilities: np.ndarray) -> Answers:
        raise NotImplementedError

    def onnx(self, graph: Any, probabilities: str, classes: int) -> dict[str, tuple[str, Any, Any]]:
        """The same as operators. By output: its node, its type, and its shape within a row."""
        raise NotImplementedError


@dataclass(frozen=True)
class Target:
    name: ClassVar[str]  # in a saved model
    column: ClassVar[str]  # of the splits' files
    activation: ClassVar[str]  # what `probabilities` is, as Keras names it
    linear: ClassVar[str] = "svm"  # the baseline's machine
    contradiction: ClassVar[str] = "a label that the models contradict"  # for the report
    rule: ClassVar[type[Rule]]
    metrics: ClassVar[Sequence[str]]
    fields: ClassVar[Mapping[str, type]]  # of one of `predictions`, as REST names them

    classes: list[str]  # what the columns of the probabilities stand for
    separator: str = ","  # between the labels of one answer

    # Labels

    @property
    def spread(self) -> float:
        """Of the labels, where they are numbers."""
        return 1.0

    def cells(self, rows: Sequence[Sequence[str]]) -> list[Any]:
        """Each row's labels as they are written, to its cell in `column`."""
        raise NotImplementedError

    def labels(self, cells: Sequence[Any]) -> np.ndarray:
        raise NotImplementedError

    def require(self, rows: Sequence[Sequence[str]], where: str) -> None:
        """Raise UserError unless these newly labelled rows have labels of this form."""

    def same_labels(self, other: "Target") -> bool:
        """Whether the scores of two models can be compared."""
        return self.name == other.name

    def shares(self, labels: np.ndarray) -> np.ndarray:
        """Of the rows that have each class."""
        raise NotImplementedError

    # Training

    @property
    def outputs(self) -> int:
        """How many raw scores a network gives."""
        return len(self.classes)

    def loss(
        self, scores: np.ndarray, labels: np.ndarray, smoothing: float
    ) -> tuple[float, np.ndarray]:
        """A batch's summed loss, and its gradient for the scores."""
        raise NotImplementedError

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def log_loss(self, labels: np.ndarray, found: np.ndarray) -> float:
        """Of held-out rows, from their probabilities."""
        raise NotImplementedError

    def curves(self, labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        """What is logged of held-out rows after each epoch, `loss` among it."""
        raise NotImplementedError

    # Deciding

    def fit_calibration(self, scores: np.ndarray, labels: np.ndarray) -> Calibration:
        raise NotImplementedError

    def _temperature(self, scores: np.ndarray, labels: np.ndarray) -> Calibration:
        """The one scale with the least log loss. A weak prior favours none."""
        from scipy import optimize

        most = CALIBRATED_CELLS // scores.shape[1]
        scores, labels = scores[:most], labels[:most]
        if not len(labels):
            return Calibration()

        def loss(log_scale: float) -> float:
            found = self.probabilities(scores * np.exp(log_scale))
            return len(labels) * self.log_loss(labels, found) + log_scale**2

        best = optimize.minimize_scalar(loss, bounds=(-5, 3), options={"xatol": 0.003})
        return Calibration(scale=rounded(np.exp(best.x)))

    def plain_rule(self) -> Rule:
        """Of a model that has not been evaluated."""
        return self.rule()

    def fit_rule(
        self, found: np.ndarray, labels: np.ndarray, key: str, focus: int | None, need: Decision
    ) -> Rule:
        """For the metric `key`, from the probabilities of held-out rows."""
        raise NotImplementedError

    def columns(self, rule: Any, probabilities: np.ndarray) -> dict[str, list[Any]]:
        """The answers as users see them in a table."""
        raise NotImplementedError

    def predictions(self, rule: Any, probabilities: np.ndarray) -> list[Any]:
        """The answers as users see them in Python: a named tuple a row."""
        raise NotImplementedError

    def classes_in(self, prediction: Any) -> list[str]:
        """Those that a cell of the column `prediction` names."""
        return []

    # Advising

    def surprise(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        """How strongly held-out probabilities speak against each row's label. It is a loss."""
        raise NotImplementedError

    def contradicted(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Whether each row has what `contradiction` says."""
        raise NotImplementedError

    def uncertainty(self, found: np.ndarray) -> np.ndarray:
        """How much each row's label would teach the model. Only the order matters."""
        raise NotImplementedError

    def evidence(self, found: np.ndarray, guess: np.ndarray) -> dict[str, np.ndarray]:
        """For each thing that one guess says, by name: how strongly each row says it too."""
        raise NotImplementedError

    # Scoring

    def score(self, key: str, labels: np.ndarray, answers: Answers, focus: int | None) -> float:
        raise NotImplementedError

    def per_example(
        self, key: str, labels: np.ndarray, answers: Answers, focus: int | None
    ) -> np.ndarray:
        """Values (rows,) whose mean is `score`, and whose spread gives its sampling error."""
        raise NotImplementedError

    def per_class(self, labels: np.ndarray, guesses: np.ndarray) -> dict[str, np.ndarray]:
        """Each class's precision, recall, F1 and support. Empty where there are no classes."""
        raise NotImplementedError

    def constants(self, labels: np.ndarray, focus: int | None) -> dict[str, Any]:
        """The guesses among which the best constant answer is, each under what it says."""
        raise NotImplementedError


def rounded(values: object) -> list[float]:
    """As fitted numbers are saved."""
    return [float(f"{value:.6g}") for value in np.ravel(np.asarray(values))]
