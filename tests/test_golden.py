"""Results stay what they were, on every x86-64 processor with AVX2 and FMA.

After a change that is meant to alter them, run `make golden`, and say why in the commit.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.runtime import numerics

pytestmark = pytest.mark.skipif(not numerics.can_pin(), reason=f"needs {numerics.PROCESSORS}")
TESTS = Path(__file__).parent
HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+64bit,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


def python(variables, *arguments):
    # A machine may set OpenBLAS's core for reasons of its own, and the pins override it anyway.
    chosen = (HASWELL | numerics.PINS).keys() - {"OPENBLAS_CORETYPE"}
    own = {key: x for key, x in os.environ.items() if key not in chosen}
    done = subprocess.run(
        [sys.executable, *arguments], env=own | variables, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done.stdout


@pytest.mark.parametrize("processor", [{}, HASWELL], ids=["native", "haswell"])
def test_results_are_the_committed_ones(processor):
    expected = json.loads((TESTS / "golden.json").read_bytes())
    for entry in expected.values():
        if "probabilities" in entry:
            entry["probabilities"] = pytest.approx(entry["probabilities"], abs=1e-3)
    assert json.loads(python(processor, TESTS / "golden.py")) == expected


def test_the_played_processor_has_eight_lanes():
    assert (
        python(HASWELL, "-c", "from pipeline.nets.kernels.simd import LANES; print(LANES)") == "8\n"
    )


def test_only_portable_work_is_recorded_under_the_class(monkeypatch):
    from pipeline.project.verify import _changes
    from pipeline.runtime.fingerprint import environment

    for name in HASWELL:
        monkeypatch.delenv(name, raising=False)
    portable, exact = environment(), environment(portable=False)
    assert portable["processor"] == numerics.PROCESSORS != exact["processor"]
    assert not _changes(portable) | _changes(exact)
    assert _changes(exact | {"processor": "x86_64 another"}) == {"processor"}
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")  # which has no FMA
    assert _changes(portable) == {"processor", "NUMBA_CPU_NAME"}


def test_a_program_that_imports_the_package_is_not_pinned():
    code = "import os, pipeline.stage, pipeline.classify.serving.predictor; print(*os.environ)"
    assert not (numerics.PINS.keys() - {"OPENBLAS_CORETYPE"}) & set(python({}, "-c", code).split())
