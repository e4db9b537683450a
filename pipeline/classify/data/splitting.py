"""Cutting the rows into splits that share no text and no group.

A row's split follows from a hash of its own text or group. So it keeps that split when other rows
come and go, and last week's model can be judged on this week's validation rows.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.classify.data.labels import class_key
from pipeline.classify.data.rows import Row, twin_key
from pipeline.classify.data.settings import Dataset, Split
from pipeline.errors import UserError


class Item(NamedTuple):
    row: Row
    key: bytes  # equal for equal texts
    unit: bytes  # equal for rows that must stay together

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(map(class_key, self.row.labels or ())))


@dataclass(frozen=True)
class Division:
    splits: dict[str, list[Item]]
    left_out: dict[str, int]  # usable rows that are in no split, by reason


def items(rows: Sequence[Row], chain: bool = True) -> list[Item]:
    """A unit is a group, or else a text. With `chain`, groups that share a text are one unit."""
    keys = [twin_key(row.text) for row in rows]
    names = [
        _hash(row.group.encode()) if row.group else key for row, key in zip(rows, keys, strict=True)
    ]
    parent: dict[bytes, bytes] = {}

    def root(name: bytes) -> bytes:
        while name in parent:
            parent[name] = parent.get(parent[name], parent[name])  # halves the way for next time
            name = parent[name]
        return name

    first: dict[bytes, bytes] = {}
    for key, name in zip(keys, names, strict=True) if chain else ():
        ours, theirs = root(name), root(first.setdefault(key, name))
        if ours != theirs:
            parent[max(ours, theirs)] = min(ours, theirs)
    return list(map(Item, rows, keys, map(root, names)))


def _hash(content: bytes) -> bytes:
    return hashlib.sha1(content).digest()[:16]


def cut(rows: Sequence[Item], share: float, salt: str) -> tuple[list[Item], list[Item]]:
    """The rest, and about `share` of each class. No unit is torn, and no class leaves the rest."""
    units = defaultdict(list)
    for item in rows:
        units[item.unit].append(item)
    place = {unit: int.from_bytes(_hash(salt.encode() + unit)[:7]) / 2**56 for unit in units}
    classes = {
        unit: {c for item in members for c in item.classes} for unit, members in units.items()
    }
    sizes = Counter(name for names in classes.values() for name in names)

    strata = defaultdict(list)  # a unit counts toward its rarest class
    for unit in sorted(units, key=place.__getitem__):
        if len(units[unit]) <= max(2 * share * len(rows), 1):  # a larger one would swamp the split
            strata[min(((sizes[name], name) for name in classes[unit]), default=None)].append(unit)
    chosen = []
    for members in strata.values():
        # Chance decides, unless it leaves a small class far from its share.
        drawn, due = sum(place[unit] < share for unit in members), share * len(members)
        least = max(math.floor(due / 2), len(members) >= 3)
        chosen += members[: min(max(drawn, least), math.ceil(1.5 * due))]

    taken: set[bytes] = set()
    spare = sorted(units, key=lambda unit: (len(units[unit]), place[unit])) if not chosen else []
    for unit in chosen or spare:
        if all(sizes[name] > 1 for name in classes[unit]) and not (spare and taken):
            taken.add(unit)
            sizes.subtract(classes[unit])
    return [x for x in rows if x.unit not in taken], [x for x in rows if x.unit in taken]


def cut_by_time(rows: Sequence[Item], share: float, _: str) -> tuple[list[Item], list[Item]]:
    """The earlier rows, and about `share` that follow them. Equal times stay together."""
    times, counts = np.unique([item.row.time for item in rows], return_counts=True)
    if len(times) < 2:
        raise UserError("the time column has too few different times to split on. Name another.")
    later = 1 - counts.cumsum()[:-1] / len(rows)
    start = times[1 + np.abs(later - share).argmin()]
    return [x for x in rows if x.row.time < start], [x for x in rows if x.row.time >= start]


def _unseen(rows: Sequence[Item], others: Sequence[Item]) -> list[Item]:
    seen = {name for item in others for name in (item.key, item.unit)}
    return [item for item in rows if item.key not in seen and item.unit not in seen]


def divide(files: Mapping[str, Sequence[Item]], dataset: Dataset, settings: Split) -> Division:
    """`files` has the usable rows of `train`, and of `validation` and `test` if they are given."""
    splits = {split: list(files.get(split, ())) for split in ("train", "validation", "test")}
    left_out = Counter[str]()

    def narrow(split: str, kept: list[Item], reason: str) -> None:
        left_out[reason] += len(splits[split]) - len(kept)
        splits[split] = kept

    validated = {item.key for item in splits["validation"]}
    narrow(
        "train",
        [x for x in splits["train"] if x.key not in validated],
        "also in the validation file",
    )
    for split, rows in splits.items():
        if dataset.limit and len(rows) > dataset.limit:
            narrow(
                split,
                _sample(rows, dataset.limit, settings.seed),
                "not in the sample (dataset.limit)",
            )

    method = cut_by_time if dataset.time_column else cut
    wanted = ["test"] * bool(dataset.file and not dataset.test_file)
    wanted += ["validation"] * (not dataset.validation_file)
    remaining = 1.0
    for split in wanted:
        share = getattr(settings, split)
        splits["train"], splits[split] = method(
            splits["train"], share / remaining, f"{settings.seed} {split}"
        )
        remaining -= share
    for split in reversed(wanted) if dataset.time_column else ():
        earlier = splits["train"] + splits["validation"] * (split == "test")
        narrow(split, _unseen(splits[split], earlier), "its text or group came in an earlier split")
    for rows in splits.values():  # so that the order of a file's rows is of no account
        rows.sort(key=lambda item: (item.key, item.row.text, item.classes, item.unit))
    return Division(splits, dict(+left_out))


def _sample(rows: Sequence[Item], count: int, seed: int) -> list[Item]:
    """By text, so that a sample of grouped rows still has many groups."""
    alone = [item._replace(unit=item.key) for item in rows]
    kept = {item.key for item in cut(alone, count / len(rows), f"{seed} sample")[1]}
    return [item for item in rows if item.key in kept]
