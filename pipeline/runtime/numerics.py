"""One code path through each library, so that a result does not depend on the processor.

Libraries pick their code for the processor as they load, and each choice rounds in its own way.
Here they are held to AVX2, which costs little since the heavy work is in our kernels. Those use
the widest vectors there are, and sum in one order at any width.

Only processes of our own are pinned, never a program that imports the package.
"""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

PROCESSORS = "x86-64 with AVX2 and FMA"
ENGINES = ("fused", "numpy", "scikit-learn")  # these give the same bytes on all those processors
# NumPy refuses to load if it is asked for a level (x86-64-v3) of which any part is missing.
_FLAGS = {"avx", "avx2", "fma", "f16c", "bmi1", "bmi2", "abm", "movbe"}
PINS = {
    # Naming what stays on also covers the levels that a later NumPy adds.
    "NPY_ENABLE_CPU_FEATURES": "X86_V3",
    "NPY_DISABLE_CPU_FEATURES": "",  # NumPy refuses the two together
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_NUM_THREADS": "1",  # SciPy's copy may load after `cores.dedicate`
    "TF_ENABLE_ONEDNN_OPTS": "0",  # what is left was compiled once, for every processor
}


@cache
def can_pin() -> bool:
    """Whether this is one of `PROCESSORS`, under Linux."""
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
        return platform.machine() == "x86_64" and set(flags.split()) >= _FLAGS
    return False


def pin() -> None:
    """It holds for the libraries that load later, in this process and in those that it starts."""
    if can_pin():
        os.environ.update(PINS)


def is_portable() -> bool:
    """Whether a pinned process here computes what the others do. Numba can be told to drop FMA."""
    chosen = os.environ.keys() & {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"}
    fuses = not chosen or "+fma" in os.environ.get("NUMBA_CPU_FEATURES", "").split(",")
    return can_pin() and fuses and os.environ.get("NUMBA_ENABLE_AVX") != "0"
