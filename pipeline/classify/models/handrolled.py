"""The hand-rolled NumPy network as a kind of classifier."""

from typing import Literal, Self

from pydantic import model_validator

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.recurrent_base import RecurrentBase
from pipeline.params import Positive
from pipeline.training.loop import Learner


class HandRolled(RecurrentBase):
    cell: Literal["handrolled"]  # type: ignore[assignment]
    truncate: Positive | None = None  # the gradient goes back this many tokens from a text's end

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        for key in ("layers", "bidirectional", "activation", "engine"):
            if getattr(self, key) != HandRolled.model_fields[key].default:
                raise ValueError(f"{key}: the handrolled cell has no such option; use simple_rnn")
        return self

    def learner(self, data: Encoded, seed: int) -> Learner:
        from pipeline.classify.models.handrolled_learner import HandRolledLearner

        return HandRolledLearner(self, data, seed)
