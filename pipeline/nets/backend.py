"""TensorFlow and Keras, imported quietly and set up to give the same bits on every run."""

import os
import warnings
from contextlib import suppress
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
# Whatever the user's keras.json says.
keras.config.set_floatx("float32")
keras.config.set_dtype_policy("float32")
keras.config.set_epsilon(1e-7)
keras.config.set_image_data_format("channels_last")


def set_up(engine: str = "fused") -> None:
    """A process's first call settles its threads and device. Only the `keras` engine sees a GPU."""
    if tf.config.threading.get_intra_op_parallelism_threads() != 1:
        with suppress(RuntimeError):  # a program that has used TensorFlow keeps its own set-up
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(1)
            if engine != "keras":
                tf.config.set_visible_devices([], "GPU")
            for device in tf.config.get_visible_devices("GPU"):
                tf.config.experimental.set_memory_growth(device, True)  # seeds share a card
                tf.config.experimental.enable_op_determinism()


def start(seed: int, engine: str = "fused") -> None:
    """Begin a training: its first weights and its dropout depend on `seed` alone."""
    set_up(engine)
    keras.utils.set_random_seed(seed)


def device() -> str:
    for found in tf.config.get_visible_devices("GPU"):
        return str(tf.config.experimental.get_device_details(found).get("device_name", "GPU"))
    return "CPU"
