"""How kernels are compiled, and where the compiled code is kept."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

from pipeline.nets import unsafe


def _cache_folder() -> Path | None:
    """Numba notices an edit only in the file that defines a kernel, not in the files that it
    inlines. So the folder is named after all of them. Without one, every process compiles."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("rnnlab"))
    folder /= "kernels-" + hashlib.sha256(sources).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else None


_CACHE = _cache_folder()


def kernel(function: Callable[..., Any], *signature: Any, **options: Any) -> Any:
    """Compile (on first use, unless given a signature), free of the GIL and cached on disk."""
    return unsafe.compiled(function, _CACHE, *signature, nogil=True, error_model="numpy", **options)


def inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel. It allocates nothing, so it needs no reference counting."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **unsafe.UNCOUNTED}
    return numba.njit(function, forceinline=True, error_model="numpy", **options)
