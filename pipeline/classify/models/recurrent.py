"""SimpleRNN, GRU and LSTM classifiers, trained in Keras."""

from collections.abc import Callable

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.recurrent_base import RecurrentBase
from pipeline.training.loop import Learner, Run, Trained


class Recurrent(RecurrentBase):
    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        import pipeline.classify.models.network  # noqa: F401  (TensorFlow, once for all seeds)

        return super().trainer(data)

    def learner(self, data: Encoded, seed: int) -> Learner:
        from pipeline.classify.models.network import ClassifierNetwork, RecurrentBody
        from pipeline.nets import backend
        from pipeline.training.keras_learner import KerasLearner

        backend.start(seed, self.engine)
        frozen = self.frozen(data)
        network = ClassifierNetwork(self, data, lambda width: RecurrentBody(self, width, frozen))
        return KerasLearner(network, self)
