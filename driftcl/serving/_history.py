"""How a checkpoint came about: a few snapshots, and the journal since the oldest."""

from __future__ import annotations

import copy
import dataclasses
import glob
import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from driftcl import checkpoint
from driftcl._native.serving import encode_entries
from driftcl.serving._journal import BLOCKS_AT_A_TIME, OWNER_ONLY, Block, Journal
from driftcl.serving._served import ServedModel, Span
from driftcl.state.schema import serving as schema

N_SNAPSHOTS = 4
BLOCK_OVERHEAD = 40  # bytes
MAX_UNWRITTEN = 2**20  # bytes


class Entries(NamedTuple):
    """So many entries as JSON, with the key of their request."""

    length: int
    text: bytes
    key: str | None = None


class Snapshot(NamedTuple):
    """A copy of a checkpoint, with the journal's position and size and the rows learnt by then."""

    number: int
    position: int
    size: int
    rows: int
    time: float

    def path(self, checkpoint: Path) -> Path:
        return Path(f"{checkpoint.resolve()}.snapshot-{self.number}")


@dataclasses.dataclass
class JournalState:
    """It is saved in the checkpoint, so replacing that one file is all that a rollback changes.

    The `token` is also in the journal. `position` and `size` count its entries and bytes ever, and
    `rows` are those learnt. `undone` has the spans that have been rolled back.
    """

    token: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
    position: int = 0
    size: int = 0
    rows: int = 0
    n_snapshots: int = 0
    snapshots: list[Snapshot] = dataclasses.field(default_factory=list)
    undone: list[Span] = dataclasses.field(default_factory=list)

    @property
    def saved_snapshots(self) -> list[list[Any]]:
        return list(map(list, self.snapshots))

    @saved_snapshots.setter
    def saved_snapshots(self, saved: list[list[Any]]) -> None:
        self.snapshots = [Snapshot._make([*map(int, it[:4]), float(it[4])]) for it in saved]

    @property
    def saved_undone(self) -> list[list[int]]:
        return [list(span) for span in self.undone if span.stop > self.snapshots[0].position]

    @saved_undone.setter
    def saved_undone(self, saved: list[list[int]]) -> None:
        self.undone = [Span(int(start), int(stop), bool(flag)) for start, stop, flag in saved]

    def add_snapshot(self) -> Snapshot:
        self.n_snapshots += 1
        new = Snapshot(self.n_snapshots, self.position, self.size, self.rows, time.time())
        self.snapshots = [*self.snapshots, new]
        return new


def saved_state(path: Path, extra: dict[str, Any], rows: int) -> JournalState | None:
    """With the snapshots that exist. None if the model has learnt outside its journal."""
    state = JournalState()
    if not schema.load(schema.JOURNAL, state, extra) or state.rows != rows:
        return None
    state.snapshots = [snapshot for snapshot in state.snapshots if snapshot.path(path).exists()]
    return state


class History:
    """The journal of a checkpoint. `entries` are those not yet in a block.

    A new history touches no file before it has something to keep, so that a run whose options are
    wrong leaves all as it was.
    """

    def __init__(self, path: Path, max_bytes: int, state: JournalState | None) -> None:
        self.path, self.max_bytes = path, max_bytes
        self.journal = Journal(Path(f"{path.resolve()}.journal"))
        self.is_new = state is None or not self.journal.follows(state.token, state.position)
        self.state = JournalState() if state is None or self.is_new else state
        self.entries: list[Any] = []
        self._unwritten: list[Block] = []
        self._written_size, self._written = self.state.size, self.state.position
        self._first: tuple[Snapshot, list[bytes]] | None = None
        self._is_open, self._writer = False, ThreadPoolExecutor(1, "driftcl journal")
        self._flushed: list[Block] = []
        self._writing: Future[None] | None = None

    def begin(self, served: ServedModel) -> None:
        """Take the first snapshot, if there is none."""
        if not self.state.snapshots:
            self.state.rows = served.model.n_rows_learnt()
            self._first = self.state.add_snapshot(), served.copied({})()

    def _open(self) -> None:
        if self.is_new:
            self.journal.restart(self.state.token)
        else:
            self.journal.drop_from(self._written)
        self._is_open, self.is_new = True, False

    def _block(self, entries: Entries, now: float, is_acknowledged: bool) -> Block:
        length, text, key = entries
        block = Block(self.state.position, length, now, is_acknowledged, key, text)
        self.state.position += block.length
        self.state.size += len(block.entries) + BLOCK_OVERHEAD
        return block

    def end_block(self, now: float) -> None:
        """Give the `entries` their time. They are written once there are many."""
        if self.entries:
            entries = Entries(len(self.entries), encode_entries(self.entries))
            self._unwritten.append(self._block(entries, now, False))
            self.entries.clear()
        if self.state.size > self._written_size + MAX_UNWRITTEN:
            self._start_flush()

    def _start_flush(self) -> None:
        """On another thread, since it would slow `driftcl run` by a fifth."""
        self._wait()
        if not self._is_open:
            self._open()
        self._flushed, self._unwritten = self._flushed + self._unwritten, []
        self._writing = self._writer.submit(self._append_flushed)
        self._written_size, self._written = self.state.size, self.state.position

    def _append_flushed(self) -> None:
        """What cannot be written stays, for the next flush."""
        while self._flushed:
            self.journal.append(self._flushed[:BLOCKS_AT_A_TIME])
            del self._flushed[:BLOCKS_AT_A_TIME]

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _flush(self) -> None:
        if self._unwritten or self._flushed or not self._is_open:
            self._start_flush()
        self._wait()

    def close(self) -> None:
        self._writer.shutdown()
        self.journal.close()

    def acknowledge(self, requests: list[Entries], now: float) -> None:
        """Write the entries of up to `BLOCKS_AT_A_TIME` requests, with their keys: all or none."""
        self._flush()
        before = self.state.position, self.state.size
        try:
            self.journal.append([self._block(entries, now, True) for entries in requests])
        except BaseException:
            self.state.position, self.state.size = before
            raise

    def go_back_to(self, position: int) -> None:
        """Forget the last entries, as if they had not come."""
        self.state.position = self._written = position
        self.state.snapshots = [it for it in self.state.snapshots if it.position <= position]

    def needs_save(self) -> bool:
        """Only a save can trim the journal."""
        return self.state.size - self.state.snapshots[-1].size > self.max_bytes / N_SNAPSHOTS

    def next_state(self, rows: int) -> JournalState:
        """The state to save now, which may have a new snapshot in place of old ones."""
        self.end_block(time.time())
        self._flush()
        self.state.rows = rows
        state = copy.copy(self.state)
        if self.needs_save():
            state.add_snapshot()
        room = self.max_bytes * (1 - 1 / N_SNAPSHOTS) * 1.1
        kept = [
            it
            for it in state.snapshots[-N_SNAPSHOTS:-1]
            if state.snapshots[-1].size - it.size <= room
        ]
        state.snapshots = kept + state.snapshots[-1:]
        return state

    def write(self, state: JournalState, pieces: list[bytes]) -> None:
        """Save a checkpoint that holds `state`. Lines may be served meanwhile."""
        self.journal.sync()
        if self._first is not None:
            self._write_snapshot(*self._first)
            self._first = None
        if state.n_snapshots > self.state.n_snapshots:
            self._write_snapshot(state.snapshots[-1], pieces)
        checkpoint._write(self.path, pieces)
        self.state.snapshots, self.state.n_snapshots = state.snapshots, state.n_snapshots
        self.state.undone = state.undone

    def _write_snapshot(self, snapshot: Snapshot, pieces: list[bytes]) -> None:
        checkpoint._remove_partial_files(snapshot.path(self.path))
        checkpoint._write(snapshot.path(self.path), pieces, OWNER_ONLY)

    def trim(self, state: JournalState) -> None:
        """After `write`, remove what that checkpoint has no use for."""
        kept = {snapshot.path(self.path) for snapshot in state.snapshots}
        target = self.path.resolve()
        for file in target.parent.glob(f"{glob.escape(target.name)}.snapshot-*"):
            if file not in kept and file.name.rpartition("-")[2].isdigit():
                file.unlink()
        self.journal.mark_saved(state.position)
        self.journal.drop_before(state.snapshots[0].position)

    def replay(
        self,
        served: ServedModel,
        start: int,
        undone: list[Span],
        only_acknowledged: bool = False,
    ) -> Iterator[tuple[int, Any]]:
        """Serve the entries from a position on, and yield each with the position after it."""
        ahead = sorted(undone, reverse=True)
        with warnings.catch_warnings(action="ignore"):  # they were given the first time
            for block in self.journal.blocks(start):
                is_covered = block.position < self.state.position
                if not (block.is_acknowledged if only_acknowledged else is_covered):
                    return
                for position, entry in enumerate(orjson.loads(block.entries), block.position):
                    while ahead and ahead[-1].stop <= position:
                        ahead.pop()
                    is_undone = ahead and ahead[-1].start <= position
                    served.replay(entry, ahead[-1] if is_undone else None)
                    yield position + 1, entry
                served.note_alarms(block.time)
                if only_acknowledged:
                    self.state.position = self._written = block.position + block.length
                    self.state.size += len(block.entries) + BLOCK_OVERHEAD
