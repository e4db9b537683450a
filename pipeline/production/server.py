"""A saved model behind MLflow's REST protocol, on Starlette and uvicorn."""

import argparse
import asyncio
import socket
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router

from pipeline.errors import reported
from pipeline.production.access import TOKEN, Access
from pipeline.production.monitor import Monitor
from pipeline.production.predictor import Predictor
from pipeline.production.protocol import Reply, Responder, refusal
from pipeline.production.worker import Worker

MOST_BYTES = 32 * 2**20  # of a request
SMALL = 4096  # bytes; answering such a request takes less than handing it to a thread
LARGE = 2**20  # bytes; a larger request goes to the worker, so that it holds up no smaller one
GRACE = 5  # seconds that open requests get after SIGTERM; Docker kills after ten


class Service:
    def __init__(self, model: Predictor, version: str, access: Access) -> None:
        self.access = access
        self.about = {"task": model.bundle.task, "model": model.name, "version": version}
        self.monitor = Monitor(self.about)
        self.respond, self.worker = Responder(model, version), Worker(model, version)
        self.medium, self.large = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def application(self) -> Router:
        routes = [
            Route("/invocations", self.invocations, methods=["POST"]),
            Route("/ping", self.ping),
            Route("/health", self.ping),
            Route("/version", self.version),
            Route("/metrics", self.metrics),
        ]
        return Router(routes=routes, lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        yield
        self.worker.stop()

    async def invocations(self, request: Request) -> Response:
        began = time.perf_counter()
        try:
            reply = self.access.refuse(request.headers) or await self._reply(request)
        except ClientDisconnect:
            reply = refusal("the request broke off.")
        except asyncio.CancelledError:  # the time of grace is over
            reply = refusal("the server is stopping. Send the request again.", 503)
        self.monitor.note(reply, time.perf_counter() - began)
        return _response(reply)

    async def _reply(self, request: Request) -> Reply:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in ("application/json", "text/csv"):
            return refusal("set Content-Type to application/json or text/csv.", 415)
        chunks, size = [], 0
        async for chunk in request.stream():  # to its end, or the client would miss the answer
            size += len(chunk)
            if size <= MOST_BYTES:
                chunks.append(chunk)
        if size > MOST_BYTES:
            return refusal(f"the request is over {MOST_BYTES >> 20} MB, the limit. Split it.", 413)
        arguments = b"".join(chunks), kind == "text/csv"
        if size <= SMALL:
            return self.respond(*arguments)
        if size <= LARGE:
            return await asyncio.wrap_future(self.medium.submit(self.respond, *arguments))
        return await asyncio.wrap_future(self.large.submit(self.worker, *arguments))

    async def ping(self, request: Request) -> Response:
        """A health check has no token to send."""
        refused = self.access.refuse(request.headers, needs_token=False)
        return _response(refused) if refused else PlainTextResponse("\n")

    async def version(self, request: Request) -> Response:
        refused = self.access.refuse(request.headers)
        return _response(refused) if refused else JSONResponse(self.about)

    async def metrics(self, request: Request) -> Response:
        if refused := self.access.refuse(request.headers):
            return _response(refused)
        return Response(self.monitor.text(), media_type="text/plain; version=0.0.4")


def _response(reply: Reply) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if reply.status == 401 else None
    return Response(reply.body, reply.status, headers, "application/json")


def serve(model: Predictor, version: str, access: Access, listening: socket.socket) -> None:
    url = f"http://{access.name}:{listening.getsockname()[1]}/invocations"
    print(f'POST {{"inputs": {{"text": ["..."]}}}} to {url}', flush=True)
    model.answer([""])  # load the kernels now, and not during the first request
    config = uvicorn.Config(
        Service(model, version, access).application(),
        log_level="warning",
        access_log=False,
        ws="none",
        proxy_headers=False,  # nothing here reads the client's address
        timeout_graceful_shutdown=GRACE,
    )
    uvicorn.Server(config).run([listening])


def main(predictor: type[Predictor], folder: Path, version: str) -> None:
    """`rnnlab serve` for an exported folder, where there is no rnnlab."""
    parser = argparse.ArgumentParser(description="Serve this folder's model over REST.")
    parser.add_argument("--host", default=Access.host, help=f"any but loopback needs {TOKEN}")
    parser.add_argument("--port", type=int, default=5001)
    parser.add_argument("--no-token", action="store_true", help="answer everyone")
    options = parser.parse_args()
    with reported():
        access = Access.of(options.host, options.no_token)
        listening = access.listen(options.port)
        serve(predictor.load(folder), version, access, listening)
