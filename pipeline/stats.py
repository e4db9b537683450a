"""Intervals and paired tests that count both the seeds' noise and the examples'.

A model's results are a matrix (seeds, examples) whose mean is its metric. Seeds and examples are
crossed random effects: each adds its own share to the variance of that mean. Where examples come
in groups (a film's reviews, a user's messages), the groups are what was sampled.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

LEVEL = 0.05
Word = Literal["best", "worse", "as_good", "undecided"]

_OUT_OF_REACH = 3.5  # standard errors behind the best: such a model could not have been picked
_UNSEEN = 3  # disagreements that a sample can miss by chance (the rule of three)
_MORE_SEEDS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)  # more than these is no advice to act on
_GROWTH = (1.1, 1.25, 1.5, 2, 3, 4, 6, 10, 15, 25, 50, 100, 300, 1000, 10_000)  # of the examples


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Pair:
    """`first` minus `second`. Its interval and p-value allow for all the pairs compared."""

    first: str
    second: str
    gap: Estimate
    p_value: float
    effect: float  # the gap over the deviation of one example's gap (Cohen's d for pairs)

    @property
    def differs(self) -> bool:
        return self.p_value < LEVEL


@dataclass(frozen=True)
class Standing:
    """A model against the best. `gap` is the model minus the best, with the bounds that decided.

    Only an undecided model has `more_seeds` or, where seeds cannot settle it, `more_examples`.
    """

    word: Word
    gap: Estimate
    more_seeds: int | None = None
    more_examples: int | None = None


class _Sample:
    """What was sampled: the groups, or else each example. `folds` are those of cross-validation."""

    def __init__(
        self, results: Mapping[str, np.ndarray], groups: np.ndarray | None, folds: np.ndarray | None
    ) -> None:
        self.examples = max((x.shape[1] for x in results.values()), default=1)
        if groups is None:
            self.group = np.arange(self.examples)
        else:
            self.group = np.unique(groups, return_inverse=True)[1]
        self.sizes = np.bincount(self.group)
        self.groups = len(self.sizes)
        # A few large groups among small ones say no more than a few groups do (Kish's count).
        self.freedom = max(self.examples**2 / float(self.sizes @ self.sizes) - 1, 1.0)
        self.weights = np.sqrt(1 - 1 / self.groups) / np.maximum(self.examples - self.sizes, 1)
        self.fold = np.zeros(self.groups, np.int64)  # of each group
        if folds is not None:
            self.fold[self.group] = np.unique(folds, return_inverse=True)[1]
        self.folds = int(self.fold.max()) + 1

    def shifts(self, by_example: np.ndarray) -> np.ndarray:
        """How far leaving out each group moves the mean. Squared, they sum to its variance.

        This is the jackknife, which holds up with few or unequal groups where the usual
        cluster-robust variance is too small. Without groups it is the textbook variance.
        """
        return np.bincount(self.group, by_example - by_example.mean()) * self.weights

    def variance(self, shifts: np.ndarray) -> float:
        """Of the mean whose `shifts` these are. Cross-validation adds to it in two ways.

        Each row also trains the other folds' models, so errors are correlated (Bates, Hastie and
        Tibshirani, 2023). And where folds scatter more than their rows explain, their trainings
        differ; that excess rests on few folds, so it counts for more the fewer they are.
        """
        if self.groups == 1:
            return 1.0  # nothing is known about other groups: the whole scale is in doubt
        if self.folds == 1:
            return float(shifts @ shifts)
        by_fold, inflation = np.bincount(self.fold, shifts), self.folds / (self.folds - 1)
        within, between = inflation * (shifts @ shifts), inflation * (by_fold @ by_fold)
        caution = (self.folds + 3) / (self.folds - 1)
        return float(within + max(between - within, 0) * caution)

    def shared(self, x: np.ndarray) -> float:
        """The variance from each seed's luck on each group, which seeds and examples both count."""
        if len(x) == 1:
            return 0.0
        luck = np.array([self.shifts(row) for row in x - x.mean(axis=0)])
        return float((luck**2).sum()) / (len(x) * (len(x) - 1))


@dataclass(frozen=True)
class _Noise:
    """What the seeds add to the variance of one model's mean."""

    variance: float
    freedom: float  # the degrees of freedom of that estimate
    shared: float  # the part of it that the examples' variance counts too


def _seed_noise(
    results: Mapping[str, np.ndarray], sample: _Sample
) -> tuple[dict[str, _Noise], float]:
    """Each model's, and all the degrees of freedom that there are.

    Three seeds say little about a variance. So each model's is drawn toward the others', as far
    as their likeness justifies (the moderated variance of Smyth, 2004).
    """
    noise = dict.fromkeys(results, _Noise(0.0, np.inf, 0.0))
    varied = {name: x for name, x in results.items() if (x != x[0]).any()}
    if not varied:
        return noise, np.inf
    # Seeds can tie by chance, since a score moves in steps of one example; the last term is that.
    own = np.array(
        [x.mean(axis=1).var(ddof=1) + x.var() / x.shape[1] ** 2 for x in varied.values()]
    )
    freedom = np.array([len(x) - 1 for x in varied.values()])
    prior, others = 0.0, freedom.sum() - freedom.max()
    if others:
        # Logs of variances scatter by trigamma(freedom / 2) even when the true ones are equal.
        excess = np.log(own).var(ddof=1) - special.polygamma(1, freedom / 2).mean()
        prior = min(4 * others, 1 / excess + 2 / excess**0.5 if excess > 1 else np.inf)
    # A typical variance, which one erratic model hardly moves. The digamma term unbiases the logs.
    pooled = np.exp(np.mean(np.log(own) - special.digamma(freedom / 2) + np.log(freedom / 2)))
    for (name, x), variance, count in zip(varied.items(), own, freedom, strict=True):
        # Never below its own: steady neighbours must not vouch for an erratic model.
        moderated = max(variance, (prior * pooled + count * variance) / (prior + count))
        noise[name] = _Noise(moderated / len(x), count + prior, sample.shared(x))
    return noise, freedom.sum()


def _error(
    by_example: np.ndarray, sample: _Sample, noises: list[_Noise], most: float
) -> tuple[float, float]:
    """The standard error of a mean over examples, and its degrees of freedom (Satterthwaite)."""
    examples = sample.variance(sample.shifts(by_example))
    if examples < 1e-24:  # groups that all agree prove no certainty: let one example differ
        examples = 1 / sample.examples**2
    seeds = sum(noise.variance for noise in noises)
    variance = max(examples + seeds - sum(noise.shared for noise in noises), examples)
    doubt = max(sum(noise.variance**2 / noise.freedom for noise in noises), seeds**2 / most)
    freedom = variance**2 / (doubt + examples**2 / sample.freedom)
    return float(np.sqrt(variance)), max(float(freedom), 1.0)


def _interval(mean: float, error: float, freedom: float, level: float) -> Estimate:
    reach = error * float(special.stdtrit(freedom, 1 - level / 2))
    return Estimate(mean, mean - reach, mean + reach)


def _floats(results: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.asarray(x, np.float64) for name, x in results.items()}


def estimates(
    results: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    folds: np.ndarray | None = None,
) -> dict[str, Estimate]:
    """Each model's mean, with its 95% interval."""
    results, sample = _floats(results), _Sample(results, groups, folds)
    noise, most = _seed_noise(results, sample)
    found = {}
    for name, x in results.items():
        error, freedom = _error(x.mean(axis=0), sample, [noise[name]], most)
        found[name] = _interval(float(x.mean()), error, freedom, LEVEL)
    return found


def pairs(
    results: Mapping[str, np.ndarray],
    groups: np.ndarray | None = None,
    folds: np.ndarray | None = None,
) -> list[Pair]:
    """Every pair, on the same examples, with Bonferroni's correction."""
    results, sample = _floats(results), _Sample(results, groups, folds)
    noise, most = _seed_noise(results, sample)
    names = list(itertools.combinations(results, 2))
    found = []
    for first, second in names:
        gaps = results[first].mean(axis=0) - results[second].mean(axis=0)
        error, freedom = _error(gaps, sample, [noise[first], noise[second]], most)
        gap = _interval(float(gaps.mean()), error, freedom, LEVEL / len(names))
        p_value = min(1.0, len(names) * 2 * float(special.stdtr(freedom, -abs(gap.mean) / error)))
        found.append(Pair(first, second, gap, p_value, gap.mean / max(float(gaps.std()), 1e-9)))
    return found


class _Field:
    """All the models' means and the noise of their gaps, as arrays with an axis of models.

    Seed variances are not moderated here. Borrowing from steady neighbours calls an erratic model
    worse too often, and borrowing from erratic ones hides the gap between two steady models.
    """

    def __init__(self, results: list[np.ndarray], sample: _Sample, margin: float) -> None:
        self.sample, self.margin = sample, margin
        by_seed = [x.mean(axis=1) for x in results]
        self.means = np.array([x.mean() for x in results])
        self.best = int(self.means.round(12).argmax())  # the order of a sum must not break a tie
        self.peaks = np.array([means.max() for means in by_seed])
        self.seeds = np.array([len(x) for x in results])
        self.luck = np.array([sample.shared(x) for x in results])
        between = np.array([means.var() / max(len(means) - 1, 1) for means in by_seed])
        # Seeds that agree more closely than their luck allows do so by chance.
        self.training = np.maximum(between - self.luck, 0)
        shifts = [sample.shifts(x.mean(axis=0)) for x in results]
        examples = np.array([[sample.variance(a - b) for b in shifts] for a in shifts])
        self.sampling = np.maximum(examples - self.luck - self.luck[:, None], 0)
        self.step = max(step(x) for x in results)

    def variances(self, more_seeds: int, growth: float) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each pair's gap and its degrees of freedom, with that much more data."""
        counts = self.seeds + more_seeds
        own = (self.training + self.luck / growth) * self.seeds / counts
        own_doubt = own**2 / np.maximum(counts - 1, 1)
        seeds, doubt = own + own[:, None], own_doubt + own_doubt[:, None]
        unseen = _UNSEEN * (self.step / (self.sample.examples * growth)) ** 2
        examples = self.sampling / growth + unseen
        sample_doubt = examples**2 / (self.sample.freedom * growth)
        # Satterthwaite's rule trusts seeds most when they happen to agree, which is when they
        # mislead. So take the worse of the measured seed deviation and twice that.
        measured = (examples + seeds) ** 2 / (sample_doubt + doubt)
        doubled = (examples + 4 * seeds) ** 2 / (sample_doubt + 16 * doubt)
        freedom = np.minimum(measured, doubled)
        if self.sample.folds > 1:  # as if half of the variance rested on the few folds
            freedom = np.minimum(freedom, 4 * (self.sample.folds - 1))
        return examples + seeds, freedom

    def comparisons(self, model: int, variance: np.ndarray) -> float:
        """How many independent comparisons hide in the one with the best, which was picked.

        Each rival that might have come first adds one, less what its gap to the model shares with
        the best's. So an erratic model, whose own noise fills all its gaps, pays little.
        """
        best = self.best
        rivals = self.means[best] - self.means < _OUT_OF_REACH * np.sqrt(variance[best])
        rivals[[model, best]] = False
        covariance = (variance[model, best] + variance[model] - variance[best]) / 2
        correlation = np.clip(covariance / np.sqrt(variance[model, best] * variance[model]), 0, 1)
        return 1 + float((1 - correlation[rivals] ** 2).sum())

    def gap(self, model: int, more_seeds: int = 0, growth: float = 1) -> Estimate:
        """The model minus the best. Each bound is one-sided, and fails at most `LEVEL` of times."""
        variance, freedom = self.variances(more_seeds, growth)
        gaps, errors = self.means[model] - self.means, np.sqrt(variance[model])
        level = LEVEL / self.comparisons(model, variance)
        highs = gaps + errors * special.stdtrit(freedom[model], 1 - level)
        # A model a margin behind loses a margin's worth of examples, and their count varies, even
        # if this sample happens to hold fewer.
        least = np.sqrt(self.margin * self.step / (self.sample.examples * growth))
        lows = gaps - np.maximum(errors, least) * special.stdtrit(freedom[model], 1 - LEVEL)
        # The truly best may have been unlucky, so the bound must hold against every rival with a
        # seed near the model. As all must pass, this side needs no correction.
        rivals = self.peaks >= self.means[model] - self.margin
        rivals[[model, self.best]] = False, True
        return Estimate(float(gaps[self.best]), float(lows[rivals].min()), float(highs[self.best]))

    def settles(self, model: int, more_seeds: int = 0, growth: float = 1) -> bool:
        gap = self.gap(model, more_seeds, growth)
        return gap.low > -self.margin or gap.high < 0

    def more_seeds(self, model: int) -> int | None:
        return next((more for more in _MORE_SEEDS if self.settles(model, more)), None)

    def more_examples(self, model: int) -> int:
        """With today's seeds if any number can do; else with the most seeds that are advised."""
        plans = itertools.product((0, _MORE_SEEDS[-1]), _GROWTH)
        growth = next((g for more, g in plans if self.settles(model, more, g)), _GROWTH[-1])
        more = max(self.sample.examples * (growth - 1), 1)
        return int(float(f"{more:.2g}"))

    def word(self, model: int) -> Word:
        if model == self.best:
            return "best"
        gap = self.gap(model)
        return "as_good" if gap.low > -self.margin else "worse" if gap.high < 0 else "undecided"

    def standing(self, model: int) -> Standing:
        word = self.word(model)
        gap = Estimate(0.0, 0.0, 0.0) if word == "best" else self.gap(model)
        if word != "undecided":
            return Standing(word, gap)
        if more_seeds := self.more_seeds(model):
            return Standing(word, gap, more_seeds=more_seeds)
        return Standing(word, gap, more_examples=self.more_examples(model))


def step(x: np.ndarray) -> float:
    """About how much one example's value can change: 1 for accuracy, more with a rare class."""
    squares = (x[0] - x[0].mean()) ** 2
    return max(float(np.sqrt(squares @ squares / max(squares.sum(), 1e-12))), 1.0)


def standings(
    results: Mapping[str, np.ndarray],
    margin: float,
    groups: np.ndarray | None = None,
    folds: np.ndarray | None = None,
) -> dict[str, Standing]:
    """Each model against the best, after Hsu's multiple comparisons with the best.

    Higher is better, and the first of equal means is the best. A model shown to be both behind
    and within `margin` is as good. What would settle an undecided model supposes that the gaps
    stay as measured.
    """
    if not results:
        return {}
    field = _Field(list(_floats(results).values()), _Sample(results, groups, folds), margin)
    return {name: field.standing(model) for model, name in enumerate(results)}


def linearised(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Per-example values with the mean and, to first order, the noise of a ratio such as F1."""
    scale = np.maximum(denominators.mean(axis=1, keepdims=True), 1e-12)
    ratio = numerators.mean(axis=1, keepdims=True) / scale
    return ratio + (numerators - ratio * denominators) / scale
