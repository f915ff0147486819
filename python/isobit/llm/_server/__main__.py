"""`isobit serve`."""

import argparse
import asyncio
import contextlib
import ipaddress
import os
import socket
import sys
from pathlib import Path

import uvicorn

from isobit.llm._command import exit_status, load_model, new_parser, say
from isobit.llm._model import Model
from isobit.llm._server.guard import Guard
from isobit.llm._server.routes import Service

_SHUTDOWN_SECONDS = 2  # for the answers that are under way


def _parse(words: list[str]) -> argparse.Namespace:
    parser = new_parser("serve")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--api-key", default=os.environ.get("ISOBIT_API_KEY"))
    parser.add_argument("--allow-host", action="append", default=[])
    parser.add_argument("--name")
    parser.add_argument("--cache-tokens", type=int)
    parser.add_argument("--max-queue", type=int, default=256)
    parser.add_argument("--max-body", type=int, default=4 * 2**20)
    options = parser.parse_args(words)
    if not 0 <= options.port < 2**16:
        parser.error("--port must be from 0 to 65535")
    if min(options.max_queue, options.max_body) < 1:
        parser.error("--max-queue and --max-body must be positive")
    if "" in (options.api_key, options.host):  # as from a variable that is not set
        parser.error(f"the {'API key' if options.host else 'host'} is empty")
    return options


def _names(options: argparse.Namespace) -> list[str]:
    """A local model is listed without its folder."""
    path = Path(options.model).expanduser().absolute()
    own = path.name if path.exists() else options.model
    return [options.name or own, own, own.removesuffix(".gguf"), options.model]


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None


async def _serve(model: Model, listener: socket.socket, options: argparse.Namespace) -> None:
    names, (address, port, *_) = _names(options), listener.getsockname()
    with contextlib.closing(Service(model, names, options.max_queue)) as service:
        hosts = [options.host, *options.allow_host]
        config = uvicorn.Config(
            Guard(service.app, hosts, options.api_key, options.max_body),
            lifespan="off",
            ws="none",
            log_level="warning",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        if options.api_key is None and not ipaddress.ip_address(address).is_loopback:
            say("warning: other machines can use this server, and it has no --api-key")
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}/v1"
        say(f"serving {names[0]} at {url} with the fingerprint {model.fingerprint}")
        await uvicorn.Server(config).serve([listener])


def _run(options: argparse.Namespace) -> None:
    with _listen(options.host, options.port) as listener:  # first, as loading can take long
        # Connections inherit this. Without it, a response's body waits for its head's receipt.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        model = load_model(options, cache_tokens=options.cache_tokens)
        asyncio.run(_serve(model, listener, options))


def main(words: list[str]) -> int:
    options = _parse(words)
    return exit_status(lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
