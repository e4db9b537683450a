"""Finding the distinct runs of bytes in many texts, so that each is tokenised only once."""

from typing import Any

import numpy as np

from pipeline.nets.kernels.compiler import inline, kernel

SKIPPED, ALONE, JOINS = range(3)  # what an ASCII byte does
SPACE, BETWEEN = 32, 255  # no UTF-8 text holds the second


@kernel
def distinct_runs(text: np.ndarray, ends: np.ndarray, plain: np.ndarray, roles: np.ndarray) -> Any:
    """Each run's number, where each text's numbers end, and the distinct runs, each after BETWEEN.

    A `plain` text is all ASCII. In another, a word with any other byte is one run, since letters
    there can change their neighbours. Runs are told apart by a 64-bit hash.
    """
    numbers, stops = np.empty(len(text), np.int32), np.empty(len(ends), np.int64)
    distinct, hashes = np.empty(2 * len(text), np.uint8), np.empty(len(text), np.uint64)
    table = np.full(1024, -1, np.int32)
    at = runs = known = written = 0
    for row, end in enumerate(ends):
        checked = end if plain[row] else at  # all before this is ASCII, or has been taken
        while at < end:
            start, widest, key = at, 0, np.uint64(0)
            if checked <= start:
                checked = start
                while checked < end and text[checked] != SPACE:
                    widest, checked = max(widest, text[checked]), checked + 1
            role = ALONE if widest > 127 else roles[text[np.uint64(at)]]
            stop = checked if widest > 127 else at + 1
            if role == SKIPPED:
                at += 1
                continue
            while at < stop or (role == JOINS and at < end and roles[text[np.uint64(at)]] == JOINS):
                key = (key + np.uint64(text[np.uint64(at)] + 1)) * np.uint64(0x9E3779B97F4A7C15)
                key ^= key >> np.uint64(32)
                at += 1
            slot = _slot(table, hashes, key)
            if table[slot] < 0:
                table[slot], hashes[known] = known, key
                distinct[written] = BETWEEN
                distinct[written + 1 : written + 1 + at - start] = text[start:at]
                known, written = known + 1, written + 1 + at - start
            numbers[runs] = table[slot]
            runs += 1
            if 2 * known > len(table):
                table = np.full(4 * len(table), -1, np.int32)
                for number in range(known):
                    table[_slot(table, hashes, hashes[number])] = number
        stops[row] = runs
    return numbers[:runs], stops, distinct[:written]


@inline
def _slot(table: np.ndarray, hashes: np.ndarray, key: Any) -> Any:
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot] >= 0 and hashes[np.uint64(table[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def expand(numbers: np.ndarray, stops: np.ndarray, ids: np.ndarray, bounds: np.ndarray) -> Any:
    """Put each run's `ids[bounds[n] : bounds[n + 1]]` in its place. Also returns the lengths."""
    total = 0
    for number in numbers:
        total += bounds[number + 1] - bounds[number]
    found, lengths = np.empty(total, np.int32), np.empty(len(stops), np.int64)
    run = written = 0
    for row, stop in enumerate(stops):
        first = written
        for number in numbers[run:stop]:
            for place in range(bounds[number], bounds[number + 1]):
                found[np.uint64(written)] = ids[np.uint64(place)]
                written += 1
        run, lengths[row] = stop, written - first
    return found, lengths
