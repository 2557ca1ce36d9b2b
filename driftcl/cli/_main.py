"""Parse the command line, and turn users' mistakes into messages."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import driftcl
from driftcl.cli import _demo, _evaluate, _inspect, _predict, _rollback, _run, _serve
from driftcl.core._text import printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 0, or 2 for input that cannot be used."""
    parser = argparse.ArgumentParser(prog="driftcl", description=driftcl.__doc__)
    parser.add_argument("--version", action="version", version=driftcl.__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (_demo, _evaluate, _run, _serve, _predict, _inspect, _rollback):
        module.add_parser(commands)
    options = parser.parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            status = options.command(options) or 0
            sys.stdout.flush()
            return status
        except BrokenPipeError:
            # Python flushes once more on its way out, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except KeyboardInterrupt:
            return 130
        except (ValueError, OSError, ImportError) as error:
            named = isinstance(error, OSError) and error.filename
            message = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
            print(f"driftcl: error: {printable(message)}", file=sys.stderr)
            return 2


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"driftcl: warning: {printable(message)}", file=sys.stderr)
