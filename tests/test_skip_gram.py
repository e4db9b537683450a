import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline.nets.kernels.skip_gram import BLOCK, LIMIT, NEGATIVES, NOISE, learn_text, skip_gram
from pipeline.text.sequences import Sequences


def topics(count: int) -> Sequences:
    """Texts of 0 to 99 words. Each keeps to one of ten topics, which have 100 words apiece."""
    rng = np.random.default_rng(0)
    return Sequences.of(
        (100 * (row % 10) + rng.integers(100, size=rng.integers(100))).tolist()
        for row in range(count)
    )


def digest() -> str:
    found = [skip_gram(topics(1000), *shape, 2, 0) for shape in ((5, 2), (64, 8), (75, 40))]
    return hashlib.sha256(b"".join(row.tobytes() for f in found for row in f.values())).hexdigest()


def test_words_that_share_contexts_end_up_closer():
    found = skip_gram(topics(3000), 24, 5, 5, 0)
    rows = np.array([found[word] for word in range(1000)])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    cosines, topic = rows @ rows.T, np.arange(1000) // 100
    same = topic[:, None] == topic
    assert cosines[same].min() > cosines[~same].max()


@pytest.mark.parametrize(
    ("length", "dimension", "window", "rate"),
    [(2, 1, 1, 0.05), (11, 7, 3, 0.05), (41, 70, 5, 0.05), (41, 16, 100, 0.01), (16, 8, 4, 1.0)],
)
def test_updates_equal_plain_numpy(length, dimension, window, rate):
    rng = np.random.default_rng(0)
    words, contexts = 0.3 * rng.standard_normal((2, 30, dimension), np.float32)
    text, noise = rng.integers(30, size=length, dtype=np.int32), np.empty((3, NOISE), np.int32)
    noise[:] = rng.integers(30, size=noise.shape)
    w, c = words.astype(float), contexts.astype(float)
    for block, first in enumerate(range(0, length, BLOCK)):
        places = np.arange(first, min(first + BLOCK, length))
        gaps = abs(np.arange(length)[:, None] - places)
        true = (gaps > 0) * np.maximum(window + 1 - gaps, 0) / window
        false = np.tile(true.sum(0) * NEGATIVES / NOISE, (NOISE, 1))
        others = np.r_[text, noise[block]]
        x, y = w[text[places]], c[others]
        chances = 1 / (1 + np.exp(-y @ x.T))
        errors = rate * np.r_[true * (1 - chances[:length]), -false * chances[length:]]
        np.add.at(c, others, np.clip(errors @ x, -LIMIT, LIMIT))
        np.add.at(w, text[places], np.clip(errors.T @ y, -LIMIT, LIMIT))
    learn_text(words, contexts, text, noise, window, rate)
    np.testing.assert_allclose(words, w, atol=1e-5)
    np.testing.assert_allclose(contexts, c, atol=1e-5)


@pytest.mark.parametrize(
    "rows",
    [[], [[], []], [[7]], [[], [999_999, 3], [3, 0, 5]] * 100, [[1] * 200_000], [[1, 2] * 100_000]],
)
def test_any_corpus_gives_a_finite_vector_for_each_id(rows):
    found = skip_gram(Sequences.of(rows), 10, 8, 20, 0)
    assert set(found) == {word for row in rows for word in row}
    assert all(row.shape == (10,) and abs(row).max() < 100 for row in found.values())


def test_the_seed_decides_the_vectors():
    first, again, other = (skip_gram(topics(100), 8, 3, 1, seed)[5] for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the promise is for x86-64")
def test_an_older_processor_gives_the_same_bytes():
    older = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+64bit,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[:2])),
    }
    code = (
        "from pipeline.nets.kernels.simd import LANES; from test_skip_gram import digest;"
        "print(LANES, digest())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | older,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.split() == ["8", digest()], done.stderr
