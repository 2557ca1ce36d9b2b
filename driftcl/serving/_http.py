"""A service or a replica as a Starlette application."""

from __future__ import annotations

import asyncio
import json
import time
from typing import Any

import orjson

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.exceptions import HTTPException
    from starlette.requests import ClientDisconnect
    from starlette.requests import Request as HttpRequest
    from starlette.responses import HTMLResponse, Response
    from starlette.routing import Route

    from driftcl.serving._metrics import Metrics
except ImportError as error:
    raise ImportError(
        "driftcl serve needs a web server: install driftcl's 'serve' extra"
    ) from error

from driftcl._native.serving import parse_flat
from driftcl.core._checks import shown
from driftcl.serving import _openapi
from driftcl.serving._guard import Guard
from driftcl.serving._journal import BLOCKS_AT_A_TIME
from driftcl.serving._openapi import MAX_BODY_BYTES, MAX_REASONS, MAX_ROWS
from driftcl.serving._replica import Replica
from driftcl.serving._requests import Request
from driftcl.serving._service import Service
from driftcl.streams._records import parse_json

__all__ = ["Application", "uvicorn"]

JSON = "application/json"


class Application:
    """Requests that arrive together are served together, and so share a commit and a sync."""

    def __init__(self, service: Service | Replica, guard: Guard, has_token: bool) -> None:
        self._service, self._guard, self._metrics = service, guard, Metrics(service)
        self._queue: list[tuple[Request, asyncio.Future[Any]]] = []
        self._next_sync: asyncio.Task[None] | None = None
        self._syncing = asyncio.Lock()
        spec = _openapi.document(service.job.flags, has_token)
        self._posts = {"/predict": self._predict, "/learn": self._learn}
        routes = [
            *(Route(path, post, methods=["POST"]) for path, post in self._posts.items()),
            Route("/status", lambda _: _json(service.status())),
            Route("/metrics", lambda _: Response(self._metrics.text(), media_type="text/plain")),
            Route("/healthz", self._health),
            Route("/openapi.json", lambda _: _json(spec)),
            Route("/docs", lambda _: HTMLResponse(_openapi.page(spec))),
        ]
        self._app = Starlette(routes=routes, exception_handlers={HTTPException: self._on_error})

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return
        path, start = scope["path"], time.perf_counter()
        if refusal := self._guard.refusal(dict(scope["headers"]), path != "/healthz"):
            headers = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
            await self._error(*refusal, headers)(scope, receive, send)
            return
        if path not in self._posts or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        try:  # Starlette's router would take a fifth of the time
            response = await self._posts[path](HttpRequest(scope, receive))
        except HTTPException as error:
            response = self._error(error.status_code, error.detail)
        await response(scope, receive, send)
        self._metrics.latency[path].observe(time.perf_counter() - start)

    def _error(self, status: int, message: str, headers: Any = None) -> Response:
        self._metrics.refused.labels(status).inc()
        return Response(json.dumps({"error": message}), status, headers, JSON)

    async def _on_error(self, _: HttpRequest, error: Any) -> Response:
        return self._error(error.status_code, error.detail, error.headers)

    async def _health(self, _: HttpRequest) -> Response:
        return _json({"status": "ok"})

    async def _predict(self, http: HttpRequest) -> Response:
        text = http.query_params.get("explain", "0") if http.scope["query_string"] else "0"
        if not (text.isdecimal() and len(text) < 9 and int(text) <= MAX_REASONS):
            raise HTTPException(422, f"explain must be from 0 to {MAX_REASONS}, not {shown(text)}")
        rows, is_list = await _rows(http)
        answers = await self._submit(Request(rows, False, None, int(text)))
        return Response(b"[%b]" % b",".join(answers) if is_list else answers[0], media_type=JSON)

    async def _learn(self, http: HttpRequest) -> Response:
        if isinstance(self._service, Replica):
            raise HTTPException(403, "this is a read-only replica; send labels to the main server")
        rows, is_list = await _rows(http)
        statuses = await self._submit(
            Request(rows, True, http.headers.get("idempotency-key") or None)
        )
        self._next_sync = self._next_sync or asyncio.create_task(self._sync())
        await asyncio.shield(self._next_sync)
        replies = [{"status": status} for status in statuses]
        return Response(orjson.dumps(replies if is_list else replies[0]), media_type=JSON)

    async def _sync(self) -> None:
        """For all labels that were written before it starts. Predictions go on meanwhile."""
        async with self._syncing:
            self._next_sync = None
            try:
                await asyncio.to_thread(self._service.job.history.journal.sync)
            except OSError as error:
                problem = f"the labels are learnt, but may not be on the disk: {error.strerror}"
                raise HTTPException(507, problem) from None

    async def _submit(self, request: Request) -> list[Any]:
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self._serve_queue)
        self._queue.append((request, future := loop.create_future()))
        found = await future
        if isinstance(found, OSError):
            raise HTTPException(507, found.strerror)
        if isinstance(found, Exception):
            raise HTTPException(422, str(found))
        return found

    def _serve_queue(self) -> None:
        while self._queue:
            requests, futures = zip(*self._queue[:BLOCKS_AT_A_TIME], strict=True)
            del self._queue[:BLOCKS_AT_A_TIME]
            try:
                results, failure = self._service._serve(list(requests)), None
            except Exception as error:  # or its requests would wait for ever
                results, failure = [None] * len(futures), error
            for future, result in zip(futures, results, strict=True):
                if future.done():
                    continue
                if failure:
                    future.set_exception(failure)
                else:
                    future.set_result(result)


def _json(value: Any) -> Response:
    return Response(json.dumps(value), media_type=JSON)


def _check_length(length: int) -> None:
    if length > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")


async def _rows(http: HttpRequest) -> tuple[list[Any], bool]:
    """The rows in a body, and whether they came as a list."""
    body = bytearray()
    try:
        _check_length(int(http.headers.get("content-length", 0)))
        async for chunk in http.stream():
            body += chunk
            _check_length(len(body))
        if (value := parse_flat(text := body.decode().removeprefix("\ufeff"))) is None:
            # Half of a surrogate pair could never be written back.
            json.dumps(value := parse_json(text), ensure_ascii=False).encode()
    except (ValueError, ClientDisconnect) as error:
        raise HTTPException(400, f"the body cannot be read: {error}") from None
    if type(value) is list and len(value) > MAX_ROWS:
        raise HTTPException(413, f"the list is over the limit of {MAX_ROWS:,} rows")
    return (value, True) if type(value) is list else ([value], False)
