"""Tokens, ids, padding, batches and word vectors."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classify.data import bulk_reader, imdb
from pipeline.errors import UserError
from pipeline.nets.backend import keras
from pipeline.tagging.features import count_vocabularies
from pipeline.text import tokenizer, vectors
from pipeline.text.recipe import Filtering, Padding, WordReader
from pipeline.text.sequences import Sequences, shuffled_batches, sorted_batches
from pipeline.text.vocabulary import START, Vocabulary, count, countable

ROWS = st.lists(st.lists(st.integers(1, 99), max_size=12), min_size=1, max_size=40)
SIDES = st.sampled_from(["front", "back"])


def test_the_ids_of_the_book():
    reviews = [row.text for row in imdb.load(["train"])["train"]]
    counts = count(map(tokenizer.words, reviews))
    words = Vocabulary.rank(counts)
    assert [words.index(word) + 1 for word in ("the", "br", "movie")] == [1, 7, 17]
    opening = ["this", "film", "was", "just", "brilliant", "casting"]
    tokens = tokenizer.words(next(t for t in reviews if tokenizer.words(t[:60])[:6] == opening))
    ids = [START, *Vocabulary(words).encode(tokens)]
    assert (len(ids), ids[:6]) == (218, [1, 14, 22, 16, 43, 530])
    ids = Vocabulary(Vocabulary.rank(counts, 100), skip_top=20, drop_unknown=True).encode(tokens)
    assert (len(ids), ids[:5]) == (59, [22, 43, 65, 66, 36])


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don\u2019t STOP!", ["don't", "stop", "!"]),
        ("좋은 movie야", ["좋", "은", "movie", "야"]),
        ("\u1112\u1161\u11ab \uff21\uff22", ["한", "ab"]),
        ("映画はgood🙂", ["映", "画", "は", "good", "🙂"]),
        ("हिन्दी फिल्म", ["हिन्दी", "फिल्म"]),
    ],
)
def test_mixed_tokens(text, tokens):
    assert tokenizer.mixed(text) == tokens


def test_words_rank_by_count_and_then_spelling():
    words = Vocabulary.rank(Counter(b=2, a=2, c=5, d=1), min_count=2)
    assert Vocabulary(words).encode("cabd") == [4, 6, 5, 2]


@given(ROWS, st.integers(1, 10), SIDES, SIDES)
def test_padding_equals_keras(rows, length, side, cut):
    padding, names = Padding(length=length, side=side, cut=cut), {"front": "pre", "back": "post"}
    ours = padding.batch(
        Sequences.of(map(padding.shorten, rows)), np.arange(len(rows)), masked=False
    )
    assert (
        ours.tolist()
        == keras.utils.pad_sequences(
            rows, length, padding=names[side], truncating=names[cut]
        ).tolist()
    )


@given(ROWS, st.integers(1, 9))
def test_batches_hold_every_row_once(rows, size):
    lengths = Sequences.of(rows).lengths
    for batches in (
        shuffled_batches(lengths, size, np.random.default_rng(0)),
        list(sorted_batches(lengths, size, 20)),
    ):
        assert sorted(np.concatenate(batches)) == list(range(len(rows)))
        assert max(map(len, batches)) <= size


@given(ROWS)
def test_word_dropout_keeps_tokens_in_their_own_text_and_order(rows):
    for kept, row in zip(Sequences.of(rows).drop(0.5, np.random.default_rng(0)), rows, strict=True):
        remaining = iter(row)
        assert all(token in remaining for token in kept)


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_vectors_are_read_from_glove_and_word2vec_text(tmp_path, header):
    (path := tmp_path / "v.txt").write_text(f"{header}Cat 9 9\ncat 1 2\n\nDog 3 4 \ncat flap 5 6\n")
    found = vectors.read(path, Vocabulary(["cat", "dog", "emu"]), 2)
    assert {token: row.tolist() for token, row in found.items()} == {4: [1, 2], 5: [3, 4]}
    with pytest.raises(UserError, match="dimension to 2"):
        vectors.read(path, Vocabulary(["cat"]), 3)


@given(st.text(st.characters(codec="ascii")) | st.text("aZ9_' \x1c"))
def test_ascii_text_is_cut_as_it_is_beside_another_script(text):
    assert [*tokenizer.mixed(text), "é"] == tokenizer.mixed(f"{text} é")


def test_no_vocabulary_keeps_a_long_number():
    counts = Counter(["4111111111111111", "555-123-4567", "a1b2c3d4e5f6g7", "123456", "word"] * 2)
    assert Vocabulary.rank(counts) == ["word", "123456"]


@pytest.mark.parametrize(
    "secret",
    [
        *("4111 1111 1111 1111", "4111-1111-1111-1111", "4111\xa01111\xa01111", "415.555.0172"),
        *(
            "+1 (415) 555\u20130172",
            "030 / 123 45 67",
            "123 - 45 - 6789",
            "\uff10\uff19\uff10\uff0d\uff11\uff12\uff13\uff14",
        ),
        *("zelda.quibble@example.org", "o'hara+shop@mail.example.co.uk", "józef_k@example.pl"),
        "zelda . quibble @ example . org",
    ],
)
def test_no_vocabulary_keeps_a_piece_of_a_number_or_an_address(secret):
    texts, public = [f"order 42 for {secret} today"] * 2, {"order", "42", "for", "today"}
    for tokens in ("mixed", "words", "spaces"):
        counts = bulk_reader.BulkReader(Filtering(tokens=tokens), Padding(), []).count(texts)
        assert {word for word in counts if len(word) > 1} == public
    sentences = list(map(str.split, texts))
    for words in (count_vocabularies(sentences)["word"], Vocabulary.of(sentences).words):
        assert {word for word in words if len(word) > 1} == public


def test_a_vocabulary_of_characters_keeps_its_digits():
    assert set(Vocabulary.of([list("12345678")]).words) == set("12345678")
    reader = bulk_reader.BulkReader(Filtering(tokens="characters"), Padding(), [])
    assert set(reader.count(["12345678"])) == set("12345678")


@given(
    st.lists(
        st.text("abAB1 '.-_\n\x00\x1c", max_size=30)
        | st.lists(st.sampled_from("aAéΣ.<\u0338\u0301\xa0\ud800 '"), max_size=9).map("".join),
        max_size=12,
    ),
    st.sampled_from(list(tokenizer.TOKENIZERS)),
    st.sampled_from(["drop", "mark"]),
    SIDES,
)
def test_reading_in_bulk_gives_the_same_ids_and_counts(texts, tokens, unknown, cut):
    words = Vocabulary.of(map(tokenizer.TOKENIZERS[tokens], texts[::2])).words
    recipe = (
        Filtering(tokens=tokens, unknown=unknown, skip_top=5),
        Padding(length=6, cut=cut),
        words,
    )
    texts = [*texts, " ".join(f"w{n}" for n in range(700))]  # enough runs for the table to grow
    with mock.patch.multiple(bulk_reader, WORTH_IT=0):
        ours = bulk_reader.BulkReader(*recipe)(texts)
        counts = bulk_reader.BulkReader(*recipe).count(texts)
    assert counts == count(map(tokenizer.TOKENIZERS[tokens], countable(texts, tokens)))
    assert list(map(list, ours)) == list(map(list, WordReader(*recipe)(texts)))
