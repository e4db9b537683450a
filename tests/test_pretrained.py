"""Pretrained models: a hub on loopback, token tables, and tokenizers."""

import hashlib
import http.server
import pickle
import shutil
import threading
import time
from types import SimpleNamespace

import huggingface_hub.constants
import numpy as np
import pytest
from helpers import free_port
from safetensors.numpy import save_file

from pipeline.errors import UserError
from pipeline.project import choices
from pipeline.text import hub, pretrained
from pipeline.text.pieces import PieceReader
from pipeline.text.pretrained import TokenTable
from pipeline.text.recipe import Padding

MODEL, FIRST, SECOND = "someone/tiny", "1" * 40, "2" * 40


def point_the_client_at(port, monkeypatch):
    endpoint = f"http://127.0.0.1:{port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    assert huggingface_hub.hf_hub_url(MODEL, "a").startswith(endpoint)


@pytest.fixture
def mock(tmp_path, tiny_table, monkeypatch):
    """A hub whose one model has two commits. Its main branch is at the first."""
    files = {name: (tiny_table / name).read_bytes() for name in pretrained.FILES}
    commits = {FIRST: files, SECOND: files | {"tokenizer.json": files["tokenizer.json"] + b"\n"}}
    state = SimpleNamespace(main=FIRST, status=None, asked=[], answering=threading.Event())
    state.cache = tmp_path / "cache"
    state.answering.set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def do_HEAD(self):
            state.asked.append(self.path)
            state.answering.wait()
            revision, name = self.path.removeprefix(f"/{MODEL}/resolve/").split("/", 1)
            commit = state.main if revision == "main" else revision
            body = commits.get(commit, {}).get(name, b"")
            self.send_response(state.status or (200 if body else 404))
            if not body and not state.status:
                lacking = "Entry" if commit in commits else "Revision"
                self.send_header("X-Error-Code", f"{lacking}NotFound")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("RNNLAB_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(state.cache))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        point_the_client_at(server.server_port, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        state.answering.set()
        server.shutdown()


def test_a_fresh_clone_gets_the_recorded_commit_after_an_edit_upstream(mock, tiny_table):
    model = pretrained.pinned(MODEL)
    digest = pretrained.content_digest(model)
    assert model == f"{MODEL}@{FIRST}"
    mock.main = SECOND
    shutil.rmtree(mock.cache)
    assert pretrained.read_tokenizer(model, digest) == (tiny_table / "tokenizer.json").read_bytes()


def test_another_programs_download_does_not_break_an_offline_rerun(mock, monkeypatch):
    digest = pretrained.content_digest(model := pretrained.pinned(MODEL))
    mock.main = SECOND
    huggingface_hub.hf_hub_download(MODEL, "tokenizer.json")
    monkeypatch.setenv("RNNLAB_OFFLINE", "1")
    assert TokenTable.of(model, digest).shape[1] == 8


def test_a_name_without_a_commit_is_held_to_its_digest_where_it_is_read(mock, tiny_table):
    digest = pretrained.content_digest(str(tiny_table))
    assert pretrained.fingerprint(MODEL, digest) == digest
    assert not mock.asked
    assert pretrained.fingerprint(MODEL, None) == digest
    assert pretrained.read_tokenizer(MODEL, digest)
    mock.main = SECOND
    shutil.rmtree(mock.cache)
    for read in (pretrained.read_tokenizer, TokenTable.of):
        with pytest.raises(UserError, match=r"not what it was.*NAME@COMMIT"):
            read(MODEL, digest)


def test_the_mirror_folder_stands_in_for_any_commit(mock, tiny_table, tmp_path, monkeypatch):
    shutil.copytree(tiny_table, tmp_path / MODEL)
    monkeypatch.setenv("RNNLAB_MIRROR", str(tmp_path))
    digest = pretrained.content_digest(str(tiny_table))
    assert pretrained.read_tokenizer(f"{MODEL}@{FIRST}", digest)
    with pytest.raises(UserError, match="not what it was"):
        pretrained.fingerprint(f"{MODEL}@{FIRST}", "another")
    assert not mock.asked


def test_a_missing_file_is_told_from_a_missing_commit_and_remembered(mock):
    with pytest.raises(UserError, match="cannot be downloaded: 404"):
        pretrained.find(f"{MODEL}@{'3' * 40}", "tokenizer.json")
    assert pretrained.find(MODEL, "other.json") is None
    mock.asked.clear()
    with pytest.raises(UserError, match=r"has no other\.json"):
        pretrained.fetch(MODEL, "other.json")
    assert not mock.asked
    mock.status = 404  # as a mirror answers
    assert pretrained.find(MODEL, "a_third.json") is None


@pytest.mark.parametrize("fault", ["silent", "overloaded", "gone"])
def test_a_hub_that_does_not_answer_is_given_up_soon(mock, monkeypatch, capsys, fault):
    assert hub.PATIENCE < 20
    monkeypatch.setattr(hub, "PATIENCE", 1)
    if fault == "silent":
        mock.answering.clear()
    elif fault == "overloaded":
        mock.status = 503
    else:
        point_the_client_at(free_port(), monkeypatch)
    began = time.monotonic()
    with pytest.raises(UserError, match="cannot be downloaded"):
        pretrained.pinned(MODEL)
    assert time.monotonic() - began < 4
    assert "Asking the Hugging Face hub for tokenizer.json" in capsys.readouterr().err


def test_offline_asks_nothing(mock, monkeypatch):
    monkeypatch.setenv("RNNLAB_OFFLINE", "1")
    with pytest.raises(UserError, match="RNNLAB_OFFLINE"):
        pretrained.pinned(MODEL)
    assert not mock.asked


ROWS = np.random.default_rng(0).standard_normal((6, 4), np.float32)
MAPPING, WEIGHTS = np.array([5, 0, 0, 3, 2, 1, 4]), np.linspace(0.5, 2, 7, dtype=np.float32)


@pytest.mark.parametrize(
    ("arrays", "table"),
    [
        ({"decoder.weight": -ROWS, "model.embeddings.tok_embeddings.weight": ROWS}, ROWS),
        ({"embed_out.weight": -ROWS, "gpt_neox.embed_in.weight": ROWS}, ROWS),
        ({"embeddings": ROWS}, ROWS),
        (
            {"embeddings": ROWS, "mapping": MAPPING, "weights": WEIGHTS},
            np.array([ROWS[row] * weight for row, weight in zip(MAPPING, WEIGHTS, strict=True)]),
        ),
    ],
    ids=["ModernBERT", "GPT-NeoX", "model2vec", "model2vec with shared rows"],
)
def test_a_table_is_found_under_each_familys_name(tmp_path, arrays, table):
    save_file(arrays, tmp_path / "model.safetensors")
    centred = table - table.mean(axis=0)
    np.testing.assert_allclose(TokenTable.of(str(tmp_path))[:], centred / centred.std(), atol=0.02)


@pytest.mark.parametrize("arrays", [{"a": ROWS, "b": ROWS.copy()}, {"bias": WEIGHTS}])
def test_a_model_without_a_table_is_refused(tmp_path, arrays):
    save_file(arrays, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="no token table"):
        TokenTable.of(str(tmp_path))


def test_a_reader_cuts_keeps_its_marks_and_can_be_pickled(tiny_table):
    reader = PieceReader((tiny_table / "tokenizer.json").read_bytes(), Padding(length=4))
    reader = pickle.loads(pickle.dumps(reader))
    texts = ["w1 w2 GOOD novel", "bad"]
    assert [reader.decode(ids) for ids in reader(texts)] == [
        ["[CLS]", "good", "[UNK]", "[SEP]"],
        ["[CLS]", "bad", "[SEP]"],
    ]
    uncut = [reader.decode(ids) for ids in reader.uncut(texts)]
    assert uncut == [["w1", "w2", "good", "[UNK]"], ["bad"]]


@pytest.mark.parametrize("described", [b"<html>", b"{}", b"[1]"])
def test_a_damaged_tokenizer_is_refused(described):
    with pytest.raises(UserError, match="cannot be read"):
        PieceReader(described, Padding())


def test_init_records_the_commit_or_does_without_a_silent_hub(mock, monkeypatch, capsys):
    monkeypatch.setattr(pretrained, "DEFAULT_MODEL", MODEL)
    texts = ["good great dull okay"] * 20
    assert choices.table_for(texts)["model"] == f"{MODEL}@{FIRST}"
    shutil.rmtree(mock.cache)
    mock.answering.clear()
    monkeypatch.setattr(hub, "PATIENCE", 0.2)
    assert choices.table_for(texts) is None
    assert "did not answer" in capsys.readouterr().out
