"""How far back in time a gradient reaches."""

import numpy as np

from pipeline.classify.data.encoded import table_of
from pipeline.nets.inference import own_rows
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.settings import Network
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import Bundle

TEXTS, DISTANCE = 32, 100


def gradient_flow(settings: Network, model: Bundle, texts: Sequences) -> list[float]:
    """The mean norm of d(last state) / d(input k steps earlier), for the first forward layer.

    The last state is reduced to a number by a fixed random unit vector.
    """
    longest = np.argsort(-texts.lengths, kind="stable")[:TEXTS]
    steps = int(np.clip(texts.lengths[longest].min(), 1, DISTANCE))
    ids = texts.padded(longest, "front", fill=0)[:, -steps:]
    kernel, *rest = (model.weights[name] for name in settings.weight_names("recurrent", 0)[:3])
    if (table := table_of(model)) is not None:
        rows = table[ids.ravel()]
    else:  # give each position its own row of the kernel, and measure there
        rows, kernel = None, kernel[ids.ravel()]
    layer = Layer(settings.kernel_cell, [kernel, *rest])
    last, state, trace = layer.forward(rows, own_rows(ids >= 0), None, "last")
    probe = np.random.default_rng(0).standard_normal(last.shape, np.float32)
    probe /= np.linalg.norm(probe, axis=1, keepdims=True)
    d_rows, _, d_weights = layer.backward(trace, probe, np.zeros_like(state))
    d_inputs = (d_weights[0] if d_rows is None else d_rows).astype(np.float64)
    norms = np.linalg.norm(d_inputs, axis=1).reshape(ids.shape).mean(axis=0)[::-1]
    return [float(f"{norm:.4g}") for norm in np.nan_to_num(norms, posinf=1e38)]
