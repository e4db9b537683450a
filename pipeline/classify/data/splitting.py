"""Cutting the rows into splits and folds, so that no model is scored on a text or group it knows.

A row's place follows from a hash of its own text or group. So it keeps that place when other rows
come and go, and last week's model can be judged on this week's validation rows.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.classify.data.rows import BARE, Row, twin_key
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.targets.names import class_key
from pipeline.errors import UserError

SLACK = 0.1  # how far a fold may be from its share before rows are moved
FIRST_BLOCK = 1 / 3  # of the rows in time order, which are only trained on
KNOWN = "its text or group came in an earlier split"
KNOWN_TO_FOLD = "its fold's model trains on its text or group"
COPY = "a copy of a scored text"


class CannotJudge(UserError):
    """The rows are sound, but this way of splitting them is of no use."""


class Item(NamedTuple):
    row: Row
    key: bytes  # equal for equal texts
    group: bytes  # equal for rows that must stay together: the row's group, or else its text
    strata: tuple[str, ...]  # the classes whose shares each split should keep
    fold: int = -1

    @property
    def classes(self) -> tuple[str, ...]:
        return _classes(self.row.labels)


@dataclass(frozen=True)
class Division:
    splits: dict[str, list[Item]]  # with folds, validation repeats the scored training rows
    left_out: dict[str, int]  # usable rows that are in no split, by reason
    unscored: dict[str, int]  # with folds: rows that are trained on and not scored, by reason
    due: dict[str, float]  # how many rows each split that was cut should have had


def items(rows: Sequence[Row], stratified: bool = True) -> list[Item]:
    found = []
    for row in rows:
        key = twin_key(row.text)
        group = _hash(row.group.encode()) if row.group else key[:BARE]
        found.append(Item(row, key, group, _classes(row.labels) if stratified else ()))
    return found


def chained(rows: Sequence[Item]) -> list[Item]:
    """With groups that share a text joined: IMDB files one review under each part of a series."""
    parent: dict[bytes, bytes] = {}

    def root(group: bytes) -> bytes:
        while group in parent:
            group = parent[group]
        return group

    first: dict[bytes, bytes] = {}
    for item in rows:
        ours, theirs = root(item.group), root(first.setdefault(item.key[:BARE], item.group))
        if ours != theirs:
            parent[max(ours, theirs)] = min(ours, theirs)
    return [item._replace(group=root(item.group)) for item in rows]


@lru_cache(maxsize=65_536)
def _classes(labels: tuple[str, ...] | None) -> tuple[str, ...]:
    return tuple(sorted(map(class_key, labels or ())))


def _hash(content: bytes) -> bytes:
    return hashlib.sha1(content).digest()[:16]


class _Groups:
    """The rows by group. Each group has a random place in [0, 1), and counts toward one stratum."""

    def __init__(self, rows: Sequence[Item], salt: str) -> None:
        self.members: dict[bytes, list[Item]] = defaultdict(list)
        for item in rows:
            self.members[item.group].append(item)
        self.place = {x: int.from_bytes(_hash(salt.encode() + x)[:7]) / 2**56 for x in self.members}
        self.classes = {
            group: {name for item in members for name in item.strata}
            for group, members in self.members.items()
        }
        self.sizes = Counter(name for names in self.classes.values() for name in names)

    def strata(self) -> list[list[bytes]]:
        """The groups under their rarest class, in the order of their places."""
        found = defaultdict(list)
        for group in sorted(self.members, key=self.place.__getitem__):
            rarest = min(((self.sizes[name], name) for name in self.classes[group]), default=None)
            found[rarest].append(group)
        return list(found.values())


def cut(rows: Sequence[Item], share: float, salt: str) -> tuple[list[Item], list[Item]]:
    """The rest, and about `share` of each class. No group is torn, and no class leaves the rest."""
    groups = _Groups(rows, salt)
    by_group, place, classes, sizes = groups.members, groups.place, groups.classes, groups.sizes
    largest = max(2 * share * len(rows), 1)  # a larger group would swamp the split
    strata = [[x for x in stratum if len(by_group[x]) <= largest] for stratum in groups.strata()]
    grouped, chosen = any(item.row.group for item in rows), []
    for members in strata:
        # Chance decides, unless it leaves a small class far from its share.
        drawn, due = sum(place[group] < share for group in members), share * len(members)
        least, most = math.floor(due / 2), math.ceil(1.5 * due)
        if grouped:  # each brings many rows, so they are held closer
            least, most = round(due) - int(due / 5), math.ceil(due) + int(due / 5)
        chosen += members[: min(max(drawn, least, len(members) >= 3), most)]

    taken: set[bytes] = set()
    spare = (
        sorted(by_group, key=lambda group: (len(by_group[group]), place[group]))
        if not chosen
        else []
    )
    for group in chosen or spare:
        if all(sizes[name] > 1 for name in classes[group]) and not (spare and taken):
            taken.add(group)
            sizes.subtract(classes[group])
    return [x for x in rows if x.group not in taken], [x for x in rows if x.group in taken]


def cut_by_time(rows: Sequence[Item], share: float, _: str) -> tuple[list[Item], list[Item]]:
    """The earlier rows, and about `share` that follow them. Equal times stay together."""
    times, counts = np.unique([item.row.time for item in rows], return_counts=True)
    if len(times) < 2:
        raise CannotJudge(
            "the time column has too few different times to split on. Give finer times, or fewer "
            "folds, or do without time_column."
        )
    later = 1 - counts.cumsum()[:-1] / len(rows)
    start = times[1 + np.abs(later - share).argmin()]
    return [x for x in rows if x.row.time < start], [x for x in rows if x.row.time >= start]


def in_folds(rows: Sequence[Item], folds: int, salt: str) -> list[Item]:
    """Chance gives each group a fold. Then the fewest move that even out each class, and all."""
    groups = _Groups(rows, salt)
    weight = {group: len({x.key for x in members}) for group, members in groups.members.items()}
    # (stratum, fold): its groups. The last in each list is the first to move.
    table: list[list[list[bytes]]] = []
    for stratum in groups.strata():
        table.append([[] for _ in range(folds)])
        for group in stratum:
            table[-1][int(groups.place[group] * 2**20) % folds].append(group)
    loads = np.array([[sum(map(weight.__getitem__, cell)) for cell in row] for row in table])

    def move(stratum: int, source: int, target: int, most: int) -> bool:
        """One group that weighs `most` at most, if there is one."""
        movable = table[stratum][source]
        for n in reversed(range(len(movable))) if most > 0 else ():
            if weight[movable[n]] <= most:
                table[stratum][target].append(group := movable.pop(n))
                loads[stratum, source] -= weight[group]
                loads[stratum, target] += weight[group]
                return True
        return False

    def even_out(strata: Sequence[int]) -> None:
        """No move widens a gap within a stratum, and each narrows one in their sum."""
        while _uneven(total := loads[list(strata)].sum(axis=0)):
            lightest = int(total.argmin())
            moves = (
                move(n, source, lightest, min(gap - 1, loads[n, source] - loads[n, lightest]))
                for source in np.argsort(-total, kind="stable").tolist()
                if (gap := total[source] - total[lightest]) > 1
                for n in strata
            )
            if not any(moves):
                break

    for number in range(len(table)):
        even_out([number])
    even_out(range(len(table)))
    fold_of = {group: fold for row in table for fold, cell in enumerate(row) for group in cell}
    return [item._replace(fold=fold_of[item.group]) for item in rows]


def _uneven(loads: np.ndarray) -> bool:
    due = loads.mean()
    slack = int(SLACK * due)
    return bool(loads.min() < math.floor(due) - slack or loads.max() > math.ceil(due) + slack)


def in_folds_by_time(rows: Sequence[Item], folds: int, salt: str) -> list[Item]:
    """The oldest rows have fold -1, and the folds follow them."""
    found, later = cut_by_time(rows, 1 - FIRST_BLOCK, salt)
    for fold in range(folds):
        left = folds - fold
        block, later = cut_by_time(later, 1 - 1 / left, salt) if left > 1 else (later, [])
        found += [item._replace(fold=fold) for item in block]
    return found


def trains_on(rows: Sequence[Item], fold: int, in_time: bool) -> list[Item]:
    """The training rows of one fold's model."""
    return [item for item in rows if (item.fold < fold if in_time else item.fold != fold)]


def _unseen(rows: Sequence[Item], others: Sequence[Item]) -> list[Item]:
    texts = {item.key for item in others}
    groups = {item.group for item in others if item.row.group}
    return [item for item in rows if item.key not in texts and item.group not in groups]


def distinct(rows: Sequence[Item]) -> list[Item]:
    """One row for each text, with its commonest labels. A hash settles a tie."""
    copies = defaultdict(list)
    for item in rows:
        copies[item.key].append(item)
    return [found[0] if len(found) == 1 else _typical(found) for found in copies.values()]


def _typical(copies: Sequence[Item]) -> Item:
    votes = Counter(item.classes for item in copies)
    chosen = max(votes, key=lambda x: (votes[x], _hash(copies[0].key + repr(x).encode())))
    return min((item for item in copies if item.classes == chosen), key=_order)


def _order(item: Item) -> tuple[object, ...]:
    """So that the order of a file's rows is of no account."""
    return item.key[:BARE], item.row.text, item.classes, item.group, item.fold


def divide(files: Mapping[str, Sequence[Item]], dataset: Dataset, settings: Split) -> Division:
    """`files` has the usable rows of `train`, and of `validation` and `test` if they are given."""
    splits = {split: list(files.get(split, ())) for split in ("train", "validation", "test")}
    left_out, unscored = Counter[str](), Counter[str]()

    def narrow(split: str, kept: list[Item], reason: str) -> None:
        left_out[reason] += len(splits[split]) - len(kept)
        splits[split] = kept

    validated = {item.key for item in splits["validation"]}
    apart = [item for item in splits["train"] if item.key not in validated]
    narrow("train", apart, "also in the validation file")
    for split, rows in splits.items():
        if dataset.limit and len(rows) > dataset.limit:
            sample = _sample(rows, dataset.limit, settings.seed)
            narrow(split, sample, "not in the sample (dataset.limit)")

    shares = _shares_to_cut(files, dataset, settings)
    due = {split: share * len(splits["train"]) for split, share in shares.items()}
    method, remaining = cut_by_time if dataset.time_column else cut, 1.0
    for split, share in shares.items():
        salt = f"{settings.seed} {split}"
        splits["train"], splits[split] = method(splits["train"], share / remaining, salt)
        remaining -= share
    earlier = splits["train"]
    for split in reversed(shares):
        unseen, earlier = _unseen(splits[split], earlier), earlier + splits[split]
        narrow(split, unseen, KNOWN)
    for split in ("validation", "test") if dataset.file else ():  # IMDB is scored as published
        narrow(split, distinct(splits[split]), COPY)

    if settings.folds > 1:
        splits["train"], splits["validation"], unscored = _folds(splits["train"], dataset, settings)
    else:
        splits["validation"] = [item._replace(fold=0) for item in splits["validation"]]
    for rows in splits.values():
        rows.sort(key=_order)
    return Division(splits, dict(+left_out), dict(+unscored), due)


def _shares_to_cut(given: Mapping[str, object], dataset: Dataset, split: Split) -> dict[str, float]:
    """A single split sets test rows aside even if they are not scored, so no other row moves."""
    shares = {}
    if dataset.file and "test" not in given and (dataset.test or split.folds == 1):
        shares["test"] = split.test
    if "validation" not in given and split.folds == 1:
        shares["validation"] = split.validation
    return shares


def _folds(
    rows: Sequence[Item], dataset: Dataset, settings: Split
) -> tuple[list[Item], list[Item], Counter[str]]:
    """The rows with their folds, those that are scored, and why the others are not."""
    in_time = bool(dataset.time_column)
    method = in_folds_by_time if in_time else in_folds
    rows = method(rows, settings.folds, f"{settings.seed} folds")
    unseen = []
    for fold in range(settings.folds):
        own = [item for item in rows if item.fold == fold]
        unseen += _unseen(own, trains_on(rows, fold, in_time))
    scored, oldest = distinct(unseen), sum(item.fold < 0 for item in rows)
    unscored = {
        "among the oldest": oldest,
        KNOWN_TO_FOLD: len(rows) - oldest - len(unseen),
        COPY: len(unseen) - len(scored),
    }
    return rows, scored, Counter(unscored)


def _sample(rows: Sequence[Item], count: int, seed: int) -> list[Item]:
    """By text, so that a sample of grouped rows still has many groups."""
    alone = [item._replace(group=item.key[:BARE]) for item in rows]
    kept = {item.key for item in cut(alone, count / len(rows), f"{seed} sample")[1]}
    return [item for item in rows if item.key in kept]
