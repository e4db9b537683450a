"""Refusing splits on which no model could be judged."""

from collections import Counter
from collections.abc import Sequence

from pipeline.classify.data.preparing import Prepared
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.data.splitting import CannotJudge, Item, trains_on

FEWEST_ROWS = 10  # scored texts
FEWEST_GROUPS = 3  # among the scored rows, which is what an interval is drawn from
ENOUGH_ROWS = 50  # a split of this size is of use even if it is far below its share
LEAST_TRAINING = 1 / 8  # of the rows, for any model; the user's own shares may be lower


def require_useful(data: Prepared, dataset: Dataset, settings: Split) -> None:
    train, scored = data.splits["train"], data.splits["validation"]
    total = len(train)  # of the rows that were divided
    total += sum(len(data.splits[split]) for split in data.due)

    def refuse(fault: str) -> CannotJudge:
        return CannotJudge(f"{fault}, so no model could be judged. {_fix(data, dataset, settings)}")

    if len(scored) < FEWEST_ROWS:
        raise refuse(f"the scored texts would number {len(scored)}, not {FEWEST_ROWS} or more")
    if _effective_groups(scored) < FEWEST_GROUPS - 0.5:
        sizes = Counter(item.group for item in scored)
        raise refuse(
            f"the {len(scored):,} scored rows would come from {len(sizes):,} of the groups, and "
            f"{max(sizes.values()):,} from one alone"
        )
    for split, due in data.due.items():
        size = len(data.splits[split])
        if (dataset.group_column or dataset.time_column) and size < min(due / 2, ENOUGH_ROWS):
            raise refuse(f"the {split} split would get {size} rows where {due:,.0f} are due")
    asked = 1 - settings.validation - settings.test
    for fold, size in enumerate(data.summary["fold_rows"]):
        learnt = trains_on(train, fold, bool(dataset.time_column))
        if not size:
            raise refuse(f"one of the {settings.folds} folds would have no row to score")
        if len(learnt) < min(LEAST_TRAINING, asked / 2) * total:
            raise refuse(f"a model would train on only {len(learnt):,} of {total:,} rows")
        if all(item.classes == learnt[0].classes for item in learnt):
            raise refuse("a model would train on rows that all have the same label")


def _effective_groups(rows: Sequence[Item]) -> float:
    """As many equal groups would tell as much (Kish's effective sample size)."""
    return len(rows) ** 2 / sum(size**2 for size in Counter(item.group for item in rows).values())


def _fix(data: Prepared, dataset: Dataset, settings: Split) -> str:
    if "validation" in data.summary["files"]:
        return "Give more validation rows, or none, so that folds are cut from the training rows."
    other = "fewer folds" if settings.folds > 1 else "folds"
    fix = f"Add rows, or try {other} (--folds, split.folds)"
    if dataset.time_column and not dataset.group_column:
        return (
            "Rows of one time stay together, and too many share one in column "
            f"{dataset.time_column!r}. Give finer times, or do without time_column."
        )
    if dataset.time_column:
        return (
            f"Only later rows of a new {dataset.group_column!r} are scored. {fix}, or do without "
            "group_column or time_column."
        )
    if dataset.group_column:
        sizes = Counter(x.group for x in data.splits["train"])
        return (
            f"Groups stay whole, and the largest in column {dataset.group_column!r} has "
            f"{max(sizes.values()):,} rows. {fix}, or name a column with more and smaller groups."
        )
    return f"Equal texts count once. {fix}."
