"""The parameters of the tagging study."""

from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, SerializeAsAny

from pipeline.nets.settings import Network, Width
from pipeline.params import Amount, Name, Section, Share, Study
from pipeline.study.corpus import Corpus
from pipeline.text.recipe import Start
from pipeline.training.settings import Training


class TaggerSettings(Network, Training):
    embedding: Width = 64
    letter_units: Width = 32
    word_dropout: Share = 0.3  # words read as unknown, as most names will be
    # Taken from the log-probability of O when decoding. F1 rewards a guess below even odds.
    outside_penalty: Amount = 0.0

    @property
    def speller(self) -> Network:
        """The small network that reads one word's letters."""
        return Network(cell="lstm", units=self.letter_units, bidirectional=True, engine=self.engine)


class FrequentTags(Section):
    cell: Literal["baseline"]


def _by_cell(entry: Any) -> Section:
    is_baseline = isinstance(entry, dict) and entry.get("cell") == "baseline"
    return (FrequentTags if is_baseline else TaggerSettings).model_validate(entry)


class Params(Study):
    corpus: Corpus
    encode: Start = Start()  # with `pretrained`, networks also read that table's vectors
    models: Annotated[
        dict[
            Name, SerializeAsAny[Annotated[TaggerSettings | FrequentTags, PlainValidator(_by_cell)]]
        ],
        Field(min_length=1),
    ]

    def data_files(self) -> dict[str, str]:
        return self.corpus.files()
