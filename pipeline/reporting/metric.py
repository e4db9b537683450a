"""A metric's name, its direction, and how its values are written."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    key: str
    name: str
    higher_is_better: bool = True
    # A share is written in percent. A perplexity is compared as its logarithm.
    scale: Literal["share", "plain", "log"] = "share"

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def natural(self, value: float) -> float:
        """From the scale on which models are compared to that of metrics.json."""
        if self.scale == "log":
            return math.exp(min(value, 700))
        return min(max(value, 0), 1 if self.scale == "share" else math.inf)

    def number(self, value: float) -> str:
        """Of a natural value, for a table."""
        if self.scale == "share":
            return f"{100 * value:.1f}"
        return f"{value:,.1f}" if self.scale == "log" else f"{value:.3f}"

    def value(self, compared: float) -> str:
        return self.number(self.natural(compared)) + "%" * (self.scale == "share")

    def gap(self, difference: float) -> str:
        """Without its unit."""
        if self.scale == "plain":
            return f"{difference:+.3f}".replace("-", "−")
        share = self.natural(difference) - 1 if self.scale == "log" else difference
        return f"{100 * share:+.1f}".replace("-", "−")

    @property
    def gap_unit(self) -> str:
        return {"share": " points", "plain": "", "log": "%"}[self.scale]
