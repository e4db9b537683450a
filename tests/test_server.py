"""The REST server, the service folder, and what Python callers may pass as texts."""

import http.client
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pandas
import psutil
import pytest
import uvicorn
from helpers import SECRET, Project, free_port, post, serving
from isolation import alone
from toy_models import set_up, train

from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.production import protocol, server
from pipeline.production.access import TOKEN, Access
from pipeline.production.packaging import Package, save_service

TEXTS = ["good great", "bad dull"]


@pytest.fixture(scope="module")
def model():
    return Classifier.of(train(*set_up(cell="handrolled")).bundle)


def reading(model, *columns):
    config = model.bundle.config | {"layout": {"text_column": list(columns)}}
    return Classifier.of(replace(model.bundle, config=config))


@contextmanager
def running(model, access):
    """Always on loopback, whatever `access` says."""
    listening = socket.create_server(("127.0.0.1", 0))
    app = server.Service(model, "7", access).application()
    started = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
    thread = threading.Thread(target=started.run, args=([listening],))
    thread.start()
    try:
        yield f"http://127.0.0.1:{listening.getsockname()[1]}"
    finally:
        started.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def url(model):
    with running(model, Access()) as url:
        yield url


def ask(url, path, body=None, **headers):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        headers["Content-Type"] = "application/json"
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


@pytest.mark.parametrize(
    "body",
    [
        {"inputs": {"text": TEXTS}},
        {"inputs": TEXTS},
        {"instances": [{"text": text} for text in TEXTS]},
        {"dataframe_split": {"columns": ["id", "text"], "data": list(enumerate(TEXTS))}},
        b"text\ngood great\nbad dull\n",
    ],
)
def test_every_form_of_the_protocol(url, body):
    _, answer = post(url, body, "text/csv" if isinstance(body, bytes) else "application/json")
    assert [row["prediction"] for row in answer["predictions"]] == ["good", "bad"]
    assert answer["version"] == "7"


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"inputs": {"text": ["a", None]}}, 400, "text[1] is no string"),
        ({"inputs": {"body": ["a"]}}, 400, "no texts"),
        ({"rows": []}, 400, "known forms"),
        (b"{", 400, "cannot be read"),
        ({"inputs": ["x" * 2**21]}, 413, "the limit"),
    ],
)
def test_a_bad_request_is_refused(url, monkeypatch, body, status, message):
    monkeypatch.setattr(server, "MOST_BYTES", 2**20)
    found, answer = post(url, body)
    assert found == status
    assert message in answer["message"]


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ("text\nIn 1990, who was president?\n", ["In 1990, who was president?"]),
        ('text\n""\nNA\n\nnull', ["", "NA", "", "null"]),
        ('\ufeffid;Text\r\n1;"a;\r\nb"\r\n\r\n2\r\n', ["a;\nb", ""]),
        ("text\n" + "x" * 200_000, ["x" * 200_000]),
        ("text\n", []),
    ],
    ids=["comma", "missing", "spreadsheet", "long", "no row"],
)
def test_csv_is_read_as_a_file_is(body, texts):
    assert list(protocol.csv_columns(body, ["review"]).values()) == [texts]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'text\n"a\nb\nc\n', "line 2: a quote is not closed"),
        (b"id,text\n1,In 1990, who was president?\n", "line 2: 3 fields"),
        (b"good great\nbad dull\n", "no texts"),
        (b"text,Text\na,b\n", "two columns"),
        (b"text\ncaf\xe9\n", "cannot be read"),
    ],
)
def test_ambiguous_csv_is_refused(url, body, message):
    status, answer = post(url, body, "text/csv")
    assert status == 400
    assert message in answer["message"]


def test_loopback_refuses_a_foreign_host(url):
    for path, body in (("/ping", None), ("/metrics", None), ("/invocations", {"inputs": "a"})):
        assert ask(url, path, body, Host="example.org:5001")[0] == 403
        assert ask(url, path, body, Host="localhost:5001")[0] == 200


def test_another_address_needs_a_token_or_the_users_word(model, monkeypatch):
    with pytest.raises(UserError, match=f"{TOKEN}.*--no-token"):
        Access.of("0.0.0.0", no_token=False)
    assert Access.of("0.0.0.0", no_token=True).refuse({"host": "example.org"}) is None
    monkeypatch.setenv(TOKEN, "secret")
    with running(model, Access.of("0.0.0.0", no_token=False)) as url:
        assert ask(url, "/ping", Host="example.org")[0] == 200
        for request in (("/version",), ("/metrics",), ("/invocations", {"inputs": "a"})):
            assert ask(url, *request)[0] == 401
            assert ask(url, *request, Authorization="Bearer secreé")[0] == 401
            assert ask(url, *request, Authorization="Bearer secret", Host="example.org")[0] == 200


def test_the_metrics_count_classes_and_hold_no_text(model):
    words = model.bundle.vocabularies | {"classes": ['"bad"\n', "fine", "good"]}
    with running(Classifier.of(replace(model.bundle, vocabularies=words)), Access()) as url:
        post(url, {"inputs": [*TEXTS, TEXTS[0]], "note": SECRET})
        post(url, {"inputs": {SECRET: None}})
        text, about = ask(url, "/metrics")[1], json.loads(ask(url, "/version")[1])
    assert about == {"task": "classify", "model": "handrolled", "version": "7"}
    assert SECRET not in text
    assert {
        'rnnlab_requests_total{status="200"} 1',
        'rnnlab_requests_total{status="400"} 1',
        'rnnlab_request_seconds_bucket{le="+Inf"} 2',
        "rnnlab_texts_total 3",
        'rnnlab_predictions_total{label="good"} 2',
        r'rnnlab_predictions_total{label="\"bad\"\n"} 1',
    } <= set(text.splitlines())


def test_a_large_request_holds_up_no_other(url, model):
    texts = [f"{text} {'w1 ' * 300}{text}" for text in TEXTS] * 1000
    with ThreadPoolExecutor(1) as client:
        large = client.submit(post, url, {"inputs": texts})
        time.sleep(0.1)
        assert post(url, {"inputs": texts[:10]})[0] == 200
        assert not large.done()  # its process is still starting
        assert large.result()[1]["predictions"] == model.answer(texts)


@pytest.mark.parametrize("options", [{"cell": "baseline"}, {"cell": "gru", "pretrained": True}])
def test_the_service_folder_needs_only_its_requirements(options, tmp_path, tiny_table):
    options = options | {"pretrained": options.get("pretrained") and tiny_table}
    model, folder = Classifier.of(train(*set_up(**options)).bundle), tmp_path / "service"
    save_service(model, "3", folder)
    pinned = (folder / "requirements.txt").read_text()
    assert not [name for name in ("dvc", "mlflow", "tensorflow", "keras") if name in pinned]
    code = [path.read_text("utf-8") for path in folder.rglob("*.py")]
    assert not [text for text in code if "\nimport keras" in text or "\nimport tensorflow" in text]
    with pytest.raises(UserError, match="exists already"):
        save_service(model, "3", folder)

    url = f"http://127.0.0.1:{(port := free_port())}"
    process = Project(tmp_path).start(*alone(folder), "--port", str(port))
    with serving(process, f"{url}/ping"), socket.create_connection(("127.0.0.1", port)) as stalled:
        assert post(url, {"inputs": TEXTS})[1]["predictions"] == model.answer(TEXTS)
        if options["cell"] == "baseline":
            assert post(url, {"inputs": ["good " * 300_000]})[0] == 200
            children = psutil.Process(process.pid).children()
            head = "POST /invocations HTTP/1.1\r\nContent-Type: text/csv\r\nContent-Length: 99"
            stalled.sendall(f"{head}\r\nHost: localhost\r\n\r\ntext".encode())
            ask(url, "/ping")
            process.send_signal(signal.SIGTERM)
            assert "Traceback" not in process.communicate(timeout=server.GRACE + 20)[0]
            assert b" 503 " in stalled.recv(99)
            assert children
            assert not [x for x in psutil.wait_procs(children, 1)[1] if x.status() != "zombie"]


def test_what_only_trains_stays_out_of_a_package(model):
    settings, _ = set_up(cell="gru")
    bundle = replace(model.bundle, config=model.bundle.config | {"model": settings.model_dump()})
    modules = Package(Classifier, bundle).modules
    assert type(settings).__module__ in modules
    assert settings.trains_in not in modules


def test_a_frame_gives_an_answer_for_each_row(model):
    frame = pandas.DataFrame({"id": [1, 2], "Title": ["good", "bad"], "body": ["great", "dull"]})
    expected = model.predict(TEXTS)
    assert reading(model, "title", "body").predict(frame) == expected
    assert reading(model, "review").predict(pandas.DataFrame({"text": TEXTS})) == expected
    for texts in (pandas.Series(TEXTS), np.array(TEXTS), iter(TEXTS), tuple(TEXTS)):
        assert model.predict(texts) == expected
    with pytest.raises(UserError, match="column named 'text'"):
        model.predict(frame)
    with pytest.raises(UserError, match=r"text\[1\] is no string"):
        model.predict(pandas.DataFrame({"text": ["a", None]}))


@pytest.mark.parametrize(
    "given", [{"text": TEXTS}, set(TEXTS), b"good", 3, None, [TEXTS], np.array([TEXTS]), ["a", 1.0]]
)
def test_anything_else_is_an_error(model, given):
    with pytest.raises(TypeError, match="texts must be"):
        model.predict(given)
