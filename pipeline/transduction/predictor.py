"""A trained encoder-decoder, without TensorFlow."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.errors import UserError
from pipeline.nets.formulas import log_softmax
from pipeline.nets.inference import Dense, SavedStack
from pipeline.text.sequences import sorted_batches
from pipeline.text.tokenizer import TOKENIZERS
from pipeline.text.vocabulary import END, START, Vocabulary
from pipeline.training.bundle import Bundle, seed_folders
from pipeline.transduction.beam import beam_search
from pipeline.transduction.params import LONGEST, TransducerSettings

Hypothesis = tuple[list[str], float]  # tokens, and their log-probability


class Transducer:
    def __init__(self, bundle: Bundle) -> None:
        weights, self.config = bundle.weights, bundle.config
        self.settings = TransducerSettings(**bundle.config["model"])
        self.sources, self.targets = (
            Vocabulary(bundle.vocabularies[side]) for side in ("source", "target")
        )
        self.encoder = SavedStack(self.settings, weights, "encoder")
        self.decoder = SavedStack(self.settings.decoder, weights, "decoder")
        self.source_rows = self.encoder.project(weights["embedding.source"])
        self.target_rows = self.decoder.project(weights["embedding.target"])
        self.blend = Dense(weights, "blend") if self.settings.attention else None
        self.head = Dense(weights, "head")

    @classmethod
    def load(cls, path: Path) -> "Transducer":
        return cls(Bundle.load(seed_folders(path)[0], "transduction"))

    def tokenize(self, text: str) -> list[str]:
        """A token that the model knows only in another letter case is read in that case."""
        known = self.sources.ids
        tokens = TOKENIZERS[self.config["source_tokens"]](text)
        if len(tokens) > LONGEST:
            raise UserError(f"a source has over {LONGEST} tokens, the limit. Give one word a line.")
        return [
            next((t for t in (token, token.lower(), token.upper()) if t in known), token)
            for token in tokens
        ]

    def spell(self, tokens: Sequence[str]) -> str:
        return ("" if self.config["target_tokens"] == "characters" else " ").join(tokens)

    def decode(self, sources: Sequence[Sequence[str]], beam: int = 1) -> list[list[Hypothesis]]:
        encoded = self.sources.encode_all(sources)
        found = [list[Hypothesis]() for _ in sources]
        for rows in sorted_batches(encoded.lengths, max(1, 512 // beam)):
            step = Decoding(self, encoded.padded(rows), beam)
            tokens, scores = beam_search(step, len(rows), beam, self.config["longest"])
            for row, outputs, totals in zip(rows, tokens.tolist(), scores.tolist(), strict=True):
                found[row] = [
                    (self.targets.decode(ids[: ids.index(END)]), log_p)
                    for ids, log_p in zip(outputs, totals, strict=True)
                    if log_p > -np.inf
                ]
        return found

    def attention(self, source: Sequence[str], target: Sequence[str]) -> np.ndarray:
        """(T, S): where the decoder looks as it writes each token of `target`."""
        step = Decoding(self, self.sources.encode_all([source]).padded(np.array([0])), 1)
        looks = []
        for token in [START, *self.targets.encode(target)[:-1]]:
            step(np.array([0]), np.array([token], np.int32))
            looks.append(step.attention[0, 0])
        return np.array(looks)


class Decoding:
    """An encoded batch, and the decoder's state for `width` hypotheses of each source."""

    def __init__(self, model: Transducer, source: np.ndarray, width: int) -> None:
        self.model, self.live = model, (source >= 0)[:, None]
        memory, states = model.encoder(model.source_rows, source, "sequence")
        self.memory = memory.reshape(*source.shape, -1)
        planes = (state.reshape(*state.shape[:2], -1, model.settings.units) for state in states)
        self.states = [
            p.transpose(1, 2, 0, 3).reshape(1, len(source), -1).repeat(width, 1) for p in planes
        ]

    def __call__(self, parents: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        model = self.model
        states = [state[:, parents] for state in self.states]
        outputs, self.states = model.decoder(
            model.target_rows, tokens[:, None].copy(), "last", states
        )
        if model.blend:
            queries = outputs.reshape(len(self.memory), -1, outputs.shape[1])
            likeness = np.where(
                self.live, queries @ self.memory.transpose(0, 2, 1), np.float32(-1e9)
            )
            self.attention = np.exp(log_softmax(likeness))
            context = (self.attention @ self.memory).reshape(outputs.shape)
            outputs = np.tanh(model.blend(np.hstack([outputs, context])))
        return log_softmax(model.head(outputs))
