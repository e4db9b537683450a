"""How kernels are compiled, and where the compiled code is kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

# Numba notices an edit only in the file that defines a kernel, not in the files that it inlines.
# So the cache folder is named after all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("rnnlab"))
_CACHE /= "kernels-" + hashlib.sha256(_SOURCES).hexdigest()[:16]


def kernel(function: Callable[..., Any], *signature: Any, **options: Any) -> Any:
    """Compile (on first use, unless given a signature), free of the GIL and cached on disk."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
    try:
        return numba.njit(*signature, cache=True, nogil=True, error_model="numpy", **options)(
            function
        )
    finally:
        config.CACHE_DIR = usual


def inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel. It allocates nothing, so it needs no reference counting."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, forceinline=True, error_model="numpy", **options)
