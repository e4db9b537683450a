"""Dynamic evaluation: the model goes on learning from held-out text, after it has scored it."""

import numpy as np
from tqdm import trange

from pipeline.language_model.network import LanguageNetwork, shift_biases
from pipeline.language_model.predictor import LanguageModel
from pipeline.language_model.stream import previous
from pipeline.nets import backend
from pipeline.training.keras_learner import KerasLearner

STEPS = 32  # tokens scored between updates
# After every AT_ONCE tokens the weights go this share of the way back to the trained ones, so that
# old topics and the steps' noise fade (Krause et al., 2018).
AT_ONCE, FADE = 8 * STEPS, 0.15


def dynamic_loss(model: LanguageModel, stream: np.ndarray, rate: float) -> float:
    """The mean negative log-probability. A step returns the loss from before its update."""
    plain = {"optimizer": "sgd", "dropout": 0.0, "weight_decay": 0.0, "clip": 1.0, "batch_size": 1}
    settings = model.settings.model_copy(update=plain)
    backend.start(0, settings.engine)
    network = LanguageNetwork(settings, np.zeros(len(model.table)))
    trained = {name: np.asarray(w) for name, w in shift_biases(settings, model.weights, +1).items()}
    network.set_named_weights(trained)
    learner = KerasLearner(network, settings)
    total = -model.log_shares(stream).sum()
    words = model.outputs(previous(stream))[None]
    targets = model.outputs(stream)[None]
    for first in trange(0, len(stream), AT_ONCE, desc="dynamic", disable=None, leave=False):
        starts = range(first, min(first + AT_ONCE, len(stream)), STEPS)
        pieces = [(words[:, at : at + STEPS], targets[:, at : at + STEPS]) for at in starts]
        total += learner.train(pieces, np.full(len(pieces), rate, np.float32), first == 0)[0]
        network.set_named_weights(
            {name: w + FADE * (trained[name] - w) for name, w in learner.weights().items()}
        )
    return float(total / len(stream))
