"""Which unlabelled rows are most worth labelling: those on which the model is least sure.

The pool streams by, and only a shortlist is kept.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from tqdm import tqdm

from pipeline.classify.data.encoded import SEEN
from pipeline.classify.data.rows import in_record, read_rows, record_of, twin_key
from pipeline.classify.serving.predict_file import in_any_layout
from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.files import RAW
from pipeline.study.place import Place
from pipeline.text.folding import fold
from pipeline.text.recipe import joined
from pipeline.text.sequences import chunks
from pipeline.text.table_writer import Row, write_table
from pipeline.text.tables import read_table
from pipeline.text.tokenizer import mixed

T = TypeVar("T")
AT_ONCE = 1024  # rows
NEAR = 0.75  # the cosine, of two texts' sets of tokens and pairs of tokens, that makes near-copies
COMPARED = 2000  # characters of a text
_NUMBER = regex.compile(r"\d+")
_TOKEN_SETS = HashingVectorizer(
    preprocessor=lambda text: _NUMBER.sub("0", text[:COMPARED]),
    tokenizer=mixed,
    token_pattern=None,
    ngram_range=(1, 2),
    binary=True,
    alternate_sign=False,
    dtype=np.float32,
)


class Candidate(NamedTuple, Generic[T]):
    text: str
    row: T  # whatever the caller wants back
    uncertainty: float


class Shortlist(Generic[T]):
    """The most uncertain candidates so far, first to last. Of near-copies it keeps the first."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.kept: list[Candidate[T]] = []
        self.tokens = sparse.csr_array((0, _TOKEN_SETS.n_features), dtype=np.float32)

    @property
    def floor(self) -> float:
        """What a candidate must exceed to get in."""
        return self.kept[-1].uncertainty if len(self.kept) == self.size else -np.inf

    def add(self, new: Sequence[Candidate[T]]) -> None:
        added = sparse.csr_array(_TOKEN_SETS.transform([candidate.text for candidate in new]))
        candidates, tokens = [*self.kept, *new], sparse.vstack([self.tokens, added], format="csr")
        near = (tokens @ added.T >= NEAR).T.tocsr()
        uncertainty = np.array([candidate.uncertainty for candidate in candidates])
        alive = np.arange(len(candidates)) < len(self.kept)
        for n in np.argsort(-uncertainty[len(self.kept) :], kind="stable"):
            place, copies = len(self.kept) + n, near.indices[near.indptr[n] : near.indptr[n + 1]]
            if (uncertainty[copies[alive[copies]]] < uncertainty[place]).all():
                alive[copies], alive[place] = False, True
        order = np.argsort(-uncertainty, kind="stable")
        best = order[alive[order]][: self.size]
        self.kept, self.tokens = [candidates[n] for n in best], tokens[best]


def suggest(
    model: Classifier,
    pool: Iterable[tuple[str, T]],
    count: int,
    labelled: Callable[[Sequence[str]], np.ndarray],
) -> list[Candidate[T]]:
    """At most `count` of the pool's texts and rows. `labelled` says which texts have a label."""
    shortlist = Shortlist[T](2 * count)  # one newcomer can displace several near-copies
    for chunk in chunks(((text, row) for text, row in pool if text.strip()), AT_ONCE):
        found = model.target.uncertainty(model.predict_proba([text for text, _ in chunk]))
        if not found.any():
            raise UserError(
                f"{model.name} cannot tell which rows it is unsure of. Name a network with "
                "--model, or label rows that you draw at random."
            )
        unsure = [Candidate(*chunk[n], found[n]) for n in np.flatnonzero(found > shortlist.floor)]
        known = labelled([candidate.text for candidate in unsure])
        if new := [candidate for candidate, old in zip(unsure, known, strict=True) if not old]:
            shortlist.add(new)
    return shortlist.kept[:count]


def labelled_by_now(model: Classifier) -> Callable[[Sequence[str]], np.ndarray]:
    """The texts that the model learnt from, and those of every split of the project, if any."""
    files = sorted((Place.of().root / RAW).glob("*.parquet"))
    project = record_of(twin_key(x.text) for file in files for x in read_rows(file) if x.usable)
    own = model.bundle.files.get(SEEN, b"")
    return lambda texts: in_record(project, texts) | in_record(own, texts)


def suggest_file(
    model: Classifier, source: Path, given: dict[str, Any], output: Path, count: int
) -> int:
    """`given` holds the keys of a Layout that the user stated. Returns the number of rows.

    They keep their columns and get empty ones for labels. A prediction would sway the labeller.
    """
    table = in_any_layout(
        lambda x: read_table(source, x.text_column, x.encoding, header=x.header),
        model.layout,
        given,
    )
    present = set(map(fold, table.header))
    blank = [name for name in model.layout.label_column if fold(name) not in present]
    written = 0

    def picked() -> Iterator[Row]:
        """Lazily, so that an output of no known format is refused before the work."""
        nonlocal written
        rows = tqdm(table.rows, unit=" rows", disable=None, leave=False)
        pool = ((joined([row[n] for n in table.columns]), row) for row in rows)
        if not (found := suggest(model, pool, count, labelled_by_now(model))):
            raise UserError(f"{source} has no text that is not labelled already. Name another.")
        written = len(found)
        yield from ([*candidate.row, *[""] * len(blank)] for candidate in found)

    write_table(output, [*table.header, *blank], picked())
    return written
