"""The `driftcl` command: arguments and printing.

Each command imports what it needs only when it runs, so that `--help` and the others start quickly.
"""

from driftcl.cli._main import main

__all__ = ["main"]
