"""The parameters of the tagging study."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.nets.settings import BASELINE, BY_CELL, NETWORK, Network, Width
from pipeline.params import Amount, Name, Section, Share, Study
from pipeline.stages.download import Corpus
from pipeline.training.settings import Training


class Recurrent(Network, Training):
    embedding: Width = 64
    letter_units: Width = 32
    word_dropout: Share = 0.3  # words read as unknown, as most names will be
    # Taken from the log-probability of O when decoding. F1 rewards a guess below even odds.
    outside_penalty: Amount = 0.0

    @property
    def speller(self) -> Network:
        """The small network that reads one word's letters."""
        return Network(cell="lstm", units=self.letter_units, bidirectional=True, engine=self.engine)


class Baseline(Section):
    cell: Literal["baseline"]


AnyModel = Annotated[Annotated[Recurrent, NETWORK] | Annotated[Baseline, BASELINE], BY_CELL]


class Params(Study):
    corpus: Corpus
    models: Annotated[dict[Name, AnyModel], Field(min_length=1)]
