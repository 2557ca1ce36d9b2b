"""The `driftcl` command."""

from driftcl.cli._main import main

__all__ = ["main"]
