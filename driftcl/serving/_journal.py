"""The SQLite file beside a checkpoint, which holds the lines that were served."""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from driftcl import checkpoint

LOGGER = logging.getLogger("driftcl.serving")
OWNER_ONLY = 0o600
BLOCKS_AT_A_TIME = 256  # to read or delete, so that neither takes much memory or holds up a writer

# A commit reaches the system at once, and so outlives the process. `sync` takes it to the disk.
SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 16777216;
CREATE TABLE IF NOT EXISTS checkpoint (token TEXT NOT NULL, saved INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS blocks (
    position INTEGER PRIMARY KEY,
    length INTEGER NOT NULL,
    time REAL NOT NULL,
    is_acknowledged INTEGER NOT NULL,
    request_key TEXT,
    entries BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS request_keys ON blocks (request_key) WHERE request_key IS NOT NULL;
"""


class Block(NamedTuple):
    """Entries that came together, as a JSON array. `position` counts the entries before them.

    Those of `driftcl run` are not acknowledged: after a crash, it reads them from its input again.
    """

    position: int
    length: int
    time: float
    is_acknowledged: bool
    request_key: str | None
    entries: bytes


class Journal:
    """It is opened on first use, and may be used from several threads."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def _run(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            try:
                return (self._connection or self._connect()).execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                is_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
                number = errno.ENOSPC if is_full else errno.EIO
                raise OSError(
                    number, f"the journal cannot be used: {error}", str(self.path)
                ) from None
            except sqlite3.DatabaseError as error:
                problem = (
                    f"{self.path} is damaged ({error}); to go on from the last save, remove it"
                )
                raise ValueError(problem) from None

    def _connect(self) -> sqlite3.Connection:
        self.path.touch(OWNER_ONLY)  # SQLite gives its other files the same permissions
        self.path.chmod(OWNER_ONLY)
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript(SET_UP)
        except sqlite3.Error:
            connection.close()
            raise
        self._connection = connection
        return connection

    def follows(self, token: str, position: int) -> bool:
        """Whether it leads up to such a checkpoint, and no later one has been saved."""
        if not self.path.exists():
            return False
        known = self._run("SELECT saved FROM checkpoint WHERE token = ?", [token])
        last = "SELECT position + length FROM blocks ORDER BY position DESC LIMIT 1"
        ((end,),) = self._run(last) or [(0,)]
        return bool(known) and known[0][0] <= position <= max(end, known[0][0])

    def restart(self, token: str) -> None:
        """Lines that were acknowledged may be nowhere else, so they are set aside."""
        if self._run("SELECT 1 FROM blocks WHERE is_acknowledged LIMIT 1"):
            self.close()
            old = self.path.replace(f"{self.path}.old")
            LOGGER.warning("the journal is not this checkpoint's, and is set aside as %s", old)
        self._run("DELETE FROM checkpoint")
        self._run("DELETE FROM blocks")
        self._run("INSERT INTO checkpoint VALUES (?, 0)", [token])

    def append(self, blocks: Sequence[Block]) -> None:
        """Up to `BLOCKS_AT_A_TIME` of them, all or none."""
        rows = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(blocks))
        self._run(f"INSERT INTO blocks VALUES {rows}", [cell for block in blocks for cell in block])

    def sync(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(f"{self.path}-wal", os.O_RDWR)
            try:
                checkpoint._sync(descriptor)
            finally:
                os.close(descriptor)

    def blocks(self, position: int) -> Iterator[Block]:
        """From this position on."""
        query = "SELECT * FROM blocks WHERE position >= ? ORDER BY position LIMIT 16"
        while blocks := [Block(*row) for row in self._run(query, [position])]:
            yield from blocks
            position = blocks[-1].position + 1

    def block_of(self, position: int) -> int:
        """Where the block that holds this position starts."""
        query = "SELECT coalesce(max(position), 0) FROM blocks WHERE position <= ?"
        return self._run(query, [position])[0][0]

    def has_request(self, key: str) -> bool:
        return bool(self._run("SELECT 1 FROM blocks WHERE request_key = ? LIMIT 1", [key]))

    def first_after(self, time: float, comparison: str) -> int | None:
        """The position of the first block whose time is `>` or `>=` this one."""
        query = f"SELECT min(position) FROM blocks WHERE time {comparison} ?"
        return self._run(query, [time])[0][0]

    def mark_saved(self, position: int) -> None:
        self._run("UPDATE checkpoint SET saved = ?", [position])

    def drop_from(self, position: int) -> None:
        self._run("UPDATE checkpoint SET saved = min(saved, ?)", [position])
        self._run("DELETE FROM blocks WHERE position >= ?", [position])

    def drop_before(self, position: int) -> None:
        query = f"SELECT position FROM blocks WHERE position < ? LIMIT {BLOCKS_AT_A_TIME}"
        while found := self._run(query, [position]):
            self._run("DELETE FROM blocks WHERE position BETWEEN ? AND ?", [*found[0], *found[-1]])

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None
