"""A metric's name, its direction, and how its values are written."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Metric:
    key: str
    name: str
    higher_is_better: bool = True
    # A share is written in percent. A perplexity is compared as its logarithm.
    scale: Literal["share", "plain", "correlation", "log"] = "share"
    unit: float = 1.0  # what a margin is a share of

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def ranking(self, results: Mapping[str, Any]) -> list[str]:
        """The models, best first. Each one's results are an array whose mean is its score."""
        return sorted(results, key=lambda name: -self.sign * results[name].mean())

    def winner(self, results: Mapping[str, Any], meets_need: Callable[[str], bool]) -> str:
        """The best model that meets the user's need, or the best of all if none does."""
        ranking = self.ranking(results)
        return next(filter(meets_need, ranking), ranking[0])

    @property
    def _digits(self) -> int:
        """Enough to show a thousandth of the unit, or nearly."""
        return max(0, 3 - math.floor(math.log10(self.unit) + 0.7))

    def natural(self, value: float) -> float:
        """From the scale on which models are compared to that of metrics.json."""
        if self.scale == "log":
            return math.exp(min(value, 700))
        lowest, highest = {"share": (0, 1), "correlation": (-1, 1)}.get(self.scale, (0, math.inf))
        return min(max(value, lowest), highest)

    def number(self, value: float) -> str:
        """Of a natural value, for a table."""
        if self.scale == "share":
            return f"{100 * value:.1f}"
        return f"{value:,.1f}" if self.scale == "log" else f"{value:,.{self._digits}f}"

    def value(self, compared: float) -> str:
        number = self.number(self.natural(compared))
        return f"{number}%" if self.scale == "share" else number

    def gap(self, difference: float) -> str:
        """Without its unit."""
        if self.scale in ("plain", "correlation"):
            return f"{difference:+,.{self._digits}f}".replace("-", "−")
        share = self.natural(difference) - 1 if self.scale == "log" else difference
        return f"{100 * share:+.1f}".replace("-", "−")

    @property
    def gap_unit(self) -> str:
        return {"share": " points", "log": "%"}.get(self.scale, "")


LOSS = Metric("loss", "loss", higher_is_better=False, scale="plain")
