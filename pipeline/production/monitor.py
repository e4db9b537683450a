"""What the server has done, in Prometheus's text format. It holds nothing of any text."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable

from pipeline.production.protocol import Reply

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)  # s
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Monitor:
    def __init__(self, about: dict[str, str]) -> None:
        self.about = about
        self.statuses, self.classes = Counter[int](), Counter[str]()
        self.texts, self.seconds = 0, 0.0
        self.buckets = [0] * (len(BUCKETS) + 1)

    def note(self, reply: Reply, seconds: float) -> None:
        self.statuses[reply.status] += 1
        for name, count in reply.classes:
            self.classes[name] += count
        self.texts += reply.texts
        self.seconds += seconds
        self.buckets[bisect.bisect_left(BUCKETS, seconds)] += 1

    def text(self) -> str:
        within = zip((*BUCKETS, "+Inf"), itertools.accumulate(self.buckets), strict=True)
        latency = [(f"_bucket{_labels(le=bound)}", count) for bound, count in within]
        totals = [("_sum", self.seconds), ("_count", sum(self.buckets))]
        statuses = [(_labels(status=key), count) for key, count in sorted(self.statuses.items())]
        classes = [(_labels(label=key), count) for key, count in sorted(self.classes.items())]
        families = [
            _family("model_info", "gauge", "The model that answers", [(_labels(**self.about), 1)]),
            _family("requests_total", "counter", "Requests to /invocations", statuses),
            _family("request_seconds", "histogram", "Their latency", [*latency, *totals]),
            _family("texts_total", "counter", "Texts that were answered", [("", self.texts)]),
            _family("predictions_total", "counter", "How often a class was given", classes),
        ]
        return "".join(families)


def _labels(**values: object) -> str:
    pairs = (f'{key}="{str(value).translate(_ESCAPES)}"' for key, value in values.items())
    return f"{{{','.join(pairs)}}}"


def _family(name: str, kind: str, meaning: str, samples: Iterable[tuple[str, float]]) -> str:
    lines = [f"# HELP rnnlab_{name} {meaning}.", f"# TYPE rnnlab_{name} {kind}"]
    lines += [f"rnnlab_{name}{rest} {value}" for rest, value in samples]
    return "\n".join([*lines, ""])
