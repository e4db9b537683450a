"""A classifier behind `/invocations`, `/ping` and `/health`, on Starlette and uvicorn."""

import asyncio
import csv
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.production import protocol

MOST_BYTES = 32 * 2**20  # of a request
MOST_CELLS = 5_000_000  # its texts times the model's classes
SMALL = 4096  # bytes; answering such a request takes less than handing it to a thread


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")


def _refusal(message: str, status: int = 400) -> Response:
    return _json({"error_code": "BAD_REQUEST", "message": message}, status)


def _respond(model: Classifier, body: bytes, is_csv: bool) -> Response:
    try:
        if is_csv:
            rows = csv.DictReader(io.StringIO(body.decode("utf-8-sig"), newline=""))
            columns = protocol.columns_of({"inputs": list(rows)})
        else:
            columns = protocol.columns_of(json.loads(body))
    except UserError as error:
        return _refusal(str(error))
    except (ValueError, RecursionError, csv.Error) as error:
        return _refusal(f"the body cannot be read: {error}")
    if max(map(len, columns.values()), default=0) > (most := MOST_CELLS // len(model.classes)):
        return _refusal(f"the request has over {most:,} texts, the limit. Send fewer.", 413)
    try:
        return _json({"predictions": protocol.answer(model, columns)})
    except UserError as error:
        return _refusal(str(error))


def application(model: Classifier) -> Starlette:
    worker = ThreadPoolExecutor(1)  # for large requests, so that small ones and pings get through

    async def invocations(request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in ("application/json", "text/csv"):
            return _refusal("set Content-Type to application/json or text/csv.", 415)
        chunks, size = [], 0
        try:
            async for chunk in request.stream():  # to its end, or the client would miss the answer
                size += len(chunk)
                chunks += [chunk] * (size <= MOST_BYTES)
        except ClientDisconnect:
            return _refusal("the request broke off.")
        if size > MOST_BYTES:
            return _refusal(f"the request is over {MOST_BYTES >> 20} MB, the limit. Split it.", 413)
        arguments = model, b"".join(chunks), kind == "text/csv"
        if size <= SMALL:
            return _respond(*arguments)
        return await asyncio.wrap_future(worker.submit(_respond, *arguments))

    async def ping(request: Request) -> Response:
        return PlainTextResponse("\n")

    pings = [Route(path, ping) for path in ("/ping", "/health")]
    return Starlette(routes=[Route("/invocations", invocations, methods=["POST"]), *pings])


def serve(model: Classifier, listening: socket.socket) -> None:
    model.predict([""])  # load the kernels now, and not during the first request
    config = uvicorn.Config(application(model), log_level="warning", access_log=False, ws="none")
    uvicorn.Server(config).run([listening])
