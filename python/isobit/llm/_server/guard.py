"""What stands before the routes: checks of each request, and a watch for its client leaving."""

import asyncio
import contextlib
import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from isobit.llm._server.errors import ApiError

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


class Guard:
    """ASGI middleware. It cancels the route of a client that leaves, and in every case then closes
    `scope["resources"]`, an `ExitStack` for what the route and its streamed response hold."""

    def __init__(self, app: Any, hosts: Iterable[str], api_key: str | None, max_body: int) -> None:
        self._app, self._api_key, self._max_body = app, api_key, max_body
        self._hosts = {"localhost", *(it.lower() for it in hosts)}

    def _knows(self, header: bytes) -> bool:
        """A web page can reach a local server by pointing a name of its own at it. It cannot do so
        with an address, so those all pass."""
        host = _HOST.fullmatch(header.decode("latin-1").lower())
        if not host:
            return False
        try:
            ipaddress.ip_address(host[1] or host[2])
        except ValueError:
            return host[2] in self._hosts
        return True

    def _check(self, method: str, headers: dict[bytes, bytes]) -> None:
        if not self._knows(headers.get(b"host", b"")):
            message = "the Host header is no name of this server: add it with --allow-host"
            raise ApiError(403, message, "host_not_allowed")
        if self._api_key is not None:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(key, self._api_key.encode()):
                raise ApiError(401, "the API key is missing or wrong", "invalid_api_key")
        # A web page can send the other types to any server, without asking it first.
        kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if method == "POST" and kind != b"application/json":
            raise ApiError(415, "the Content-Type must be application/json")
        self._check_size(int(headers.get(b"content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"the body is over the limit of {self._max_body:,} bytes (--max-body)"
            raise ApiError(413, message, "request_too_large")

    async def _read_body(self, receive: Receive) -> bytes | None:
        """None if the client leaves first."""
        body = bytearray()
        while (event := await receive())["type"] == "http.request":
            body += event.get("body", b"")
            self._check_size(len(body))
            if not event.get("more_body"):
                return bytes(body)
        return None

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        try:
            self._check(scope["method"], dict(scope["headers"]))
            body = await self._read_body(receive)
        except ApiError as error:
            await error.response()(scope, receive, send)
            return
        if body is None:
            return
        replay: asyncio.Queue[Event] = asyncio.Queue()
        replay.put_nowait({"type": "http.request", "body": body})
        with contextlib.ExitStack() as resources:
            route = asyncio.ensure_future(
                self._app(scope | {"resources": resources}, replay.get, send)
            )
            leaving = asyncio.ensure_future(receive())  # all that can follow the body
            leaving.add_done_callback(lambda _: route.cancel())
            resources.callback(leaving.cancel)
            with contextlib.suppress(asyncio.CancelledError):
                await route
