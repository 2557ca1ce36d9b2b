"""Save a model to a file that survives a crash, and load it without running code from the file."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import struct
import sys
import time
import uuid
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from driftcl.core._learner import Learner
from driftcl.core._state import FORMAT

__all__ = ["CheckpointError", "load", "save"]

_MAGIC = b"\x89DRIFTCL"
_PREFIX = struct.Struct("<8sIQQ")  # magic, format, the JSON's length, the data's length
_DIGEST_SIZE = 32
_MAX_BYTES = 2**32
_REPLACE_TRIES = 50 if sys.platform == "win32" else 1  # there it fails while the file is read
# By model: the file that it was loaded from, and what was saved beside it there.
_EXTRAS: weakref.WeakKeyDictionary[Any, dict[Path, Any]] = weakref.WeakKeyDictionary()


class CheckpointError(ValueError):
    """A file is not a whole checkpoint that this version can read, or a model cannot be saved."""


class _Snapshot(NamedTuple):
    """A learner as it was, to be packed in its place."""

    content: dict[str, Any]


def save(
    model: Any,
    path: str | os.PathLike[str],
    *,
    allow_pickle: bool = False,
    max_bytes: int = _MAX_BYTES,
) -> None:
    """Write a model to `path`, atomically and durably. If that fails, the old file stays whole.

    A model that is saved over the checkpoint that it was loaded from keeps that file's waiting
    rows, place in the input and running loss.

    Parameters
    ----------
    model
        A driftcl learner or `Forecaster` or, with `allow_pickle`, a River model or pipeline.
    path
        The file to write or replace.
    allow_pickle
        Allow parts that are not plain data: a River model or detector, a PyTorch module, or a
        function or class of your own.
    max_bytes
        Refuse to write a larger file, since `load` would refuse to read it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import driftcl
    >>> model = driftcl.AdaptiveRegressor()
    >>> model.learn_one({"x": 1.0}, 5.0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     driftcl.save(model, pathlib.Path(folder, "model.driftcl"))
    ...     loaded = driftcl.load(pathlib.Path(folder, "model.driftcl"))
    >>> loaded.predict_one({"x": 1.0})
    5.0
    """
    sources = _EXTRAS.get(model, {}) if issubclass(type(model), Learner) else {}
    extra = sources.get(Path(path).resolve())
    _write(Path(path), _pack(model, extra, allow_pickle, max_bytes))


def load(
    path: str | os.PathLike[str], *, allow_pickle: bool = False, max_bytes: int = _MAX_BYTES
) -> Any:
    """Read a model that `save` wrote. A cut, altered or newer file raises `CheckpointError`.

    Parameters
    ----------
    path
        The file to read.
    allow_pickle
        Also load pickled parts. That can run code from the file, so it must be one that you trust.
    max_bytes
        Refuse a larger file without reading it. The default is 4 GiB.
    """
    model, extra = _read(Path(path), allow_pickle, max_bytes)
    if extra is not None and issubclass(type(model), Learner):
        _EXTRAS[model] = {Path(path).resolve(): extra}
    return model


def _pack(model: Any, extra: Any, allow_pickle: bool, max_bytes: int = _MAX_BYTES) -> list[bytes]:
    """The pieces of a checkpoint. `extra` is plain data that is saved along with the model."""
    from driftcl.state._codec import Encoder  # late, so that `import driftcl` is quick

    if not (hasattr(model, "learn_one") or type(model) is _Snapshot):
        raise TypeError(f"expected a model to save, not {type(model).__name__}")
    encoder = Encoder(allow_pickle)
    try:
        tree = {"model": _encode_model(encoder, model), "extra": encoder.encode(extra)}
    except ValueError as error:
        raise CheckpointError(str(error)) from None
    header = json.dumps(tree, separators=(",", ":"), allow_nan=False).encode("ascii")
    pieces = [_PREFIX.pack(_MAGIC, FORMAT, len(header), encoder.size), header, *encoder.blocks]
    if (size := sum(map(len, pieces)) + _DIGEST_SIZE) > max_bytes:
        raise CheckpointError(f"the model takes {size:,} bytes, more than max_bytes={max_bytes:,}")
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return [*pieces, digest.digest()]


def _encode_model(encoder: Any, model: Any) -> Any:
    if type(model) is _Snapshot:
        return {"learner": encoder.encode(model.content)}
    if type(model).__module__ == "driftcl.forecaster":  # by name, since it is slow to import
        return {"forecaster": encoder.encode(model._snapshot())}
    return encoder.encode(model)


def _decode_model(decoder: Any, encoded: Any) -> Any:
    if isinstance(encoded, dict) and "forecaster" in encoded:
        from driftcl.forecaster import Forecaster

        return Forecaster._restore(decoder.decode(encoded["forecaster"]))
    return decoder.decode(encoded)


def _header_size(prefix: bytes, size: int, name: object) -> int:
    """Check a checkpoint's first bytes against its size."""
    if not prefix or not _MAGIC.startswith(prefix[:8]):
        raise CheckpointError(
            f"{name} is not a driftcl checkpoint" + ("" if size else ": it is empty")
        )
    if len(prefix) < _PREFIX.size:
        raise CheckpointError(f"{name} is cut short: it has only {size} bytes")
    _, version, header_size, data_size = _PREFIX.unpack(prefix)
    if version > FORMAT:
        raise CheckpointError(
            f"{name} has format {version}, newer than this driftcl's {FORMAT}; upgrade driftcl"
        )
    if size != (expected := _PREFIX.size + header_size + data_size + _DIGEST_SIZE):
        problem = "cut short" if size < expected else "too long"
        raise CheckpointError(f"{name} is {problem} or damaged: {size:,} bytes, not {expected:,}")
    return header_size


def _unpack(content: bytes, allow_pickle: bool, name: object) -> tuple[Any, Any]:
    from driftcl.state._codec import Decoder

    header_end = _PREFIX.size + _header_size(content[: _PREFIX.size], len(content), name)
    body = memoryview(content)[:-_DIGEST_SIZE]
    if hashlib.sha256(body).digest() != content[-_DIGEST_SIZE:]:
        raise CheckpointError(f"{name} is damaged: its checksum does not match")
    try:
        tree = json.loads(content[_PREFIX.size : header_end])
        decoder = Decoder(body[header_end:], allow_pickle)
        model, extra = _decode_model(decoder, tree["model"]), decoder.decode(tree["extra"])
    except Exception as error:  # the file is whole, so its content is wrong, in any of many ways
        reason = error if type(error) is ValueError else repr(error)
        raise CheckpointError(f"{name} cannot be loaded: {reason}") from error
    if not hasattr(model, "learn_one"):
        raise CheckpointError(f"{name} holds no model")
    return model, extra


def _read(path: Path, allow_pickle: bool = False, max_bytes: int = _MAX_BYTES) -> tuple[Any, Any]:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > max_bytes:
            raise CheckpointError(
                f"{path} is too large: {size:,} bytes, over max_bytes={max_bytes:,}"
            )
        _header_size(file.read(_PREFIX.size), size, path)
        file.seek(0)
        return _unpack(file.read(size), allow_pickle, path)


def _write(path: Path, pieces: list[bytes], mode: int = 0o666) -> None:
    """A file that exists keeps its permissions. A new one has at most `mode`."""
    target = path.resolve()  # a link keeps pointing to the checkpoint
    if target.exists() and not target.is_file():
        raise CheckpointError(f"{path} is not a regular file")
    partial = target.with_name(f"{_partial_prefix(target)}{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.writelines(pieces)
            file.flush()
            _sync(file.fileno())
        _replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
    # The rename lasts only once the folder is written too. Not every system can be asked to.
    with contextlib.suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where that leaves the data in the drive's cache
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _replace(source: Path, target: Path) -> None:
    for _ in range(_REPLACE_TRIES - 1):
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.1)
    return os.replace(source, target)


def _partial_prefix(target: Path) -> str:
    """Of a fixed length, since the file's own name may be as long as names can be."""
    return f".driftcl-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}."


def _remove_partial_files(path: Path) -> None:
    """Clear up after writers that were killed. Only for a caller that is the sole writer."""
    target = path.resolve()
    for partial in target.parent.glob(f"{_partial_prefix(target)}*.partial"):
        partial.unlink(missing_ok=True)
