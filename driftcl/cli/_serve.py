"""`driftcl serve`: serve a learner over HTTP."""

from __future__ import annotations

import argparse
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import warnings
from pathlib import Path
from typing import Any

from driftcl.cli._options import add_reading_options, add_service_options, role_settings
from driftcl.core._checks import check_count
from driftcl.serving._guard import TOKEN_VARIABLE, Guard

DESCRIPTION = f"""\
Serve a learner over HTTP. POST a row or a list of rows to /predict, and labels to /learn. GET
/status, /metrics and /healthz; /docs describes them all. Each row and label is in a journal before
the reply, so a crash loses nothing. SIGTERM finishes the open requests and saves.

Options that are left out are those that the checkpoint was made with. Any address but the
machine's own needs a token, from {TOKEN_VARIABLE} or --token-file. It needs the serve extra."""
EXAMPLES = """\
examples:
  driftcl serve --checkpoint late.driftcl --target late --id flight --classify
  curl -d '{"flight": 7, "carrier": "UA", "time": "2024-01-31T09:00"}' localhost:8000/predict
  curl -d '{"flight": 7, "late": true}' localhost:8000/learn"""
DRAIN_SECONDS = 10
SWITCH_SECONDS = 0.0005  # for which the thread that saves or syncs waits for the GIL at each step
PASSED_ON = "interval delay max_waiting default_label save_rows save_seconds max_journal_mb"


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "serve",
        help="predict and learn over HTTP",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or --token SECRET would pass for --token-file
    )
    add_service_options(parser, is_target_required=False)
    add = parser.add_argument_group("the server").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    add("--token-file", type=Path, metavar="FILE", help="holds the token that requests must bear")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name by which clients reach the server; may be repeated",
    )
    add("--follow", action="store_true", help="only predict, from each new checkpoint")
    add_reading_options(parser)
    parser.set_defaults(command=serve)


def serve(options: argparse.Namespace) -> None:
    token = _token(options.token_file)
    guard = Guard(options.host, token, options.allow_host)
    from driftcl.serving._http import Application, uvicorn
    from driftcl.serving._log import say, warning_text

    logging.basicConfig(format="driftcl: %(message)s")
    warnings.showwarning = lambda warning, *_, **__: say(f"warning: {warning_text(warning)}")
    address = options.host, check_count("--port", options.port, 0, 65535)
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    with (
        socket.create_server(address, family=family, backlog=2048) as listener,
        contextlib.closing(_open(options)) as service,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            Application(service, guard, token is not None),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        server = uvicorn.Server(config)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn sends them on once it has drained
            signal.signal(number, server.handle_exit)
        host = f"[{options.host}]" if ":" in options.host else options.host
        say(f"serving {options.checkpoint} on http://{host}:{listener.getsockname()[1]}")
        gc.freeze()  # or each full collection would walk all the libraries
        sys.setswitchinterval(SWITCH_SECONDS)
        server.run([listener])


def _token(path: Path | None) -> str | None:
    if path is None:
        return os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not (token := path.read_text("utf-8-sig").strip()):
        raise ValueError(f"--token-file: {path} is empty")
    return token


def _open(options: argparse.Namespace) -> Any:
    from driftcl.serving._replica import Replica
    from driftcl.serving._service import Service
    from driftcl.streams._options import reading_options

    given = reading_options(options) | {"id": options.id}
    if options.follow:
        return Replica(options.checkpoint, given, options.interval)
    given |= {name: getattr(options, name) for name in PASSED_ON.split()}
    given["_roles"] = role_settings(options)
    return Service(options.checkpoint, options.model, classify=options.classify or None, **given)
