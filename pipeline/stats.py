"""Intervals and paired tests that count both the seeds' noise and the examples'.

A model's results are a matrix (seeds, examples) whose mean is its metric. Seeds and examples are
crossed random effects: each adds its own share to the variance of that mean.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

LEVEL = 0.05


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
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
class _Noise:
    """What the seeds add to the variance of one model's mean."""

    variance: float
    freedom: float  # the degrees of freedom of that estimate
    shared: float  # the part of it that the examples' variance counts too


def _seed_noise(results: Mapping[str, np.ndarray]) -> tuple[dict[str, _Noise], float]:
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
        rest = x - x.mean(axis=0) - x.mean(axis=1, keepdims=True) + x.mean()
        shared = (rest**2).sum() / (count * max(x.shape[1] - 1, 1)) / x.size
        noise[name] = _Noise(moderated / len(x), count + prior, shared)
    return noise, freedom.sum()


def _error(by_example: np.ndarray, noises: list[_Noise], most: float) -> tuple[float, float]:
    """The standard error of a mean over examples, and its degrees of freedom (Satterthwaite)."""
    count = max(len(by_example) - 1, 1)
    examples = by_example.var() / count
    seeds = sum(noise.variance for noise in noises)
    variance = max(examples + seeds - sum(noise.shared for noise in noises), examples, 1e-18)
    doubt = max(sum(noise.variance**2 / noise.freedom for noise in noises), seeds**2 / most)
    freedom = variance**2 / max(doubt + examples**2 / count, 1e-45)
    return float(np.sqrt(variance)), max(float(freedom), 1.0)


def _interval(mean: float, error: float, freedom: float, level: float) -> Estimate:
    reach = error * float(special.stdtrit(freedom, 1 - level / 2))
    return Estimate(mean, mean - reach, mean + reach)


def estimates(results: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    """Each model's mean, with its 95% interval."""
    noise, most = _seed_noise(results)
    return {
        name: _interval(float(x.mean()), *_error(x.mean(axis=0), [noise[name]], most), LEVEL)
        for name, x in results.items()
    }


def comparisons(results: Mapping[str, np.ndarray]) -> list[Comparison]:
    """Every pair, on the same examples, with Bonferroni's correction."""
    noise, most = _seed_noise(results)
    pairs = list(itertools.combinations(results, 2))
    found = []
    for first, second in pairs:
        gaps = results[first].mean(axis=0) - results[second].mean(axis=0)
        error, freedom = _error(gaps, [noise[first], noise[second]], most)
        gap = _interval(float(gaps.mean()), error, freedom, LEVEL / len(pairs))
        p_value = min(1.0, len(pairs) * 2 * float(special.stdtr(freedom, -abs(gap.mean) / error)))
        found.append(
            Comparison(first, second, gap, p_value, gap.mean / max(float(gaps.std()), 1e-9))
        )
    return found


def linearised(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Per-example values with the mean and, to first order, the noise of a ratio such as F1."""
    scale = np.maximum(denominators.mean(axis=1, keepdims=True), 1e-12)
    ratio = numerators.mean(axis=1, keepdims=True) / scale
    return ratio + (numerators - ratio * denominators) / scale
