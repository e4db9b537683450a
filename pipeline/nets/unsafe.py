"""Everything that leans on what Numba, TensorFlow or CPython do not promise.

Each assumption is checked before it is used, and pyproject.toml caps these libraries at the minor
versions that the tests have seen.

1. Numba generates LLVM code with `numba.core.cgutils`, takes a kernel's cache folder from
   `config.CACHE_DIR` when it is decorated, and leaves out reference counting under `_nrt=False`.
   The kernels' vector types rest on the first, and their speed on the last.
2. A TensorFlow variable on the CPU keeps its buffer while nothing assigns to it, and that buffer
   may be written. The fused optimiser updates weights there, in one pass.
3. A thread that has called `PyGILState_Ensure` keeps its Python state until it releases it.
   Building that state for each callback took a quarter of a small model's step.
"""

import ctypes
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, codegen, cpu

from pipeline.errors import UserError

__all__ = ["cgutils"]
UNCOUNTED = {"_nrt": False}  # for a kernel that allocates nothing
_config: Any = numba.config
_thread = threading.local()


def _require(holds: bool, library: Any) -> None:
    if not holds:
        raise UserError(
            f"{library.__name__} {library.__version__} does not behave as rnnlab's kernels need. "
            "Install rnnlab again in a fresh environment, which gets a tested version."
        )


_require(
    hasattr(cpu.CPUTargetOptions, "_nrt")
    and hasattr(_config, "CACHE_DIR")
    and hasattr(codegen, "get_host_cpu_features")
    and all(hasattr(cgutils, name) for name in ("for_range_slice", "get_item_pointer")),
    numba,
)


def cpu_features() -> str:
    """Those that Numba compiles for."""
    chosen = getattr(_config, "CPU_FEATURES", None)
    return str(codegen.get_host_cpu_features() if chosen is None else chosen)


def compiled(
    function: Callable[..., Any], cache: Path | None, *signature: Any, **options: Any
) -> Any:
    """`numba.njit`, with a cache folder of our choice."""
    usual = _config.CACHE_DIR
    _config.CACHE_DIR = str(cache or usual)
    try:
        return numba.njit(*signature, cache=bool(cache), **options)(function)
    finally:
        _config.CACHE_DIR = usual


def address(tensor: Any) -> int:
    return int(np.asarray(memoryview(tensor)).ctypes.data)


def writable_view(tensor: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A float32 tensor's own memory. Keep the tensor for as long as the view."""
    pointer = ctypes.cast(address(tensor), ctypes.POINTER(ctypes.c_float))
    return np.ctypeslib.as_array(pointer, shape)


def check_variables_are_writable(tf: Any) -> None:
    variable = tf.Variable(tf.ones(4))
    held = variable.value()
    _require("CPU" in variable.device and address(held) == address(variable.value()), tf)
    writable_view(held, (4,))[2] = 7
    _require(variable.numpy().tolist() == [1, 1, 7, 1], tf)


def keep_thread_state() -> None:
    """Call it from one of TensorFlow's threads. It holds one state, until the process ends."""
    if not vars(_thread):
        _thread.state = ctypes.pythonapi.PyGILState_Ensure()
