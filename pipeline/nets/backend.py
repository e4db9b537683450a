"""TensorFlow and Keras, imported quietly and set up to give the same bits on every run."""

import os
import warnings
from pathlib import Path

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def _import_quietly() -> None:
    """TensorFlow's libraries write banners while they load, before any log level applies."""
    stderr = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        import keras  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


_import_quietly()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

__all__ = ["keras", "tf"]
# Keras says this of its own recurrent layers when they are handed a mask, which they do use.
warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")
tf.get_logger().setLevel("ERROR")


def start(seed: int) -> None:
    """Begin a training: its first weights and its dropout depend on `seed` alone."""
    if tf.config.threading.get_intra_op_parallelism_threads() != 1:
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        for device in tf.config.list_physical_devices("GPU"):  # seeds share a card
            tf.config.experimental.set_memory_growth(device, True)
    keras.utils.set_random_seed(seed)


def choose_engine(setting: str) -> str:
    if setting != "auto":
        return setting
    return "keras" if tf.config.list_physical_devices("GPU") else "fused"
