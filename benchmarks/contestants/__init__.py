from collections import defaultdict

import numpy as np

RATE = 1e-3


def by_width(batches):
    """For XLA, which compiles once per shape: widths rounded up to 20s, and grouped."""
    groups = defaultdict(list)
    for ids, labels in batches:
        ids = np.pad(ids, ((0, 0), (0, -ids.shape[1] % 20)))
        groups[ids.shape[1]].append((ids, labels))
    return list(groups.values())
