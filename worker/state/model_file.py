"""One model as a file: the msgpack list `["prequent-model", version, SHA-256, zlib bytes]`, never pickle (rule 12)."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from schemas.config import Label, Task
from schemas.errors import PrequentError
from schemas.settings import Table
from worker.state.codec import DamagedStateError, pack, unpack

FILE_VERSION = 1
_MAGIC = b"\x94" + msgspec.msgpack.encode("prequent-model")


class ModelFile(Struct):
    """A model with all that gives its numbers meaning. This type is the stored format."""

    source: str
    """Where it was trained, for people to read."""
    task: Task
    positive: str | None
    """The name of a binary task's positive class."""
    settings: Table
    mapping: Table
    """The settings of `[features]` that turn an event into columns."""
    columns: list[tuple[bytes, bool]]
    """Those that the model has learned from, and whether each holds text."""
    classes: list[Label | None]
    class_weights: dict[str, Annotated[float, Meta(gt=0)]]
    threshold: float | None
    model: Table


def read_model_file(path: Path) -> tuple[ModelFile, str]:
    """The file's content, and its checksum."""
    try:
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise PrequentError(
                    f"{path} is not a model file. `prequent model export` and `prequent backtest --save` write them."
                )
            data = _MAGIC + file.read()
    except OSError as error:
        raise PrequentError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        _, version, checksum, body = msgspec.msgpack.decode(data, type=tuple[str, int, bytes, memoryview])
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise damaged(path, "it is cut short, or has been changed") from error
    if version > FILE_VERSION:
        raise PrequentError(
            f"{path} has format version {version}; this release reads up to {FILE_VERSION}. Upgrade prequent."
        )
    if version != FILE_VERSION or checksum != hashlib.sha256(body).digest():
        raise damaged(path, "it fails its checksum")
    try:
        return unpack(zlib.decompress(body), ModelFile), checksum.hex()
    except (DamagedStateError, zlib.error) as error:
        raise damaged(path, str(error)) from error


def damaged(path: Path, sign: str) -> PrequentError:
    return PrequentError(f"{path} is damaged: {sign}. Copy or export it again.")


def encode_model_file(content: ModelFile) -> bytes:
    body = zlib.compress(pack(content), 1)  # Most of a table of hashed weights is zeros.
    return _MAGIC + b"".join(map(msgspec.msgpack.encode, (FILE_VERSION, hashlib.sha256(body).digest(), body)))


@contextmanager
def writing_model_file(path: Path) -> Iterator[Callable[[ModelFile], object]]:
    """Fails at once where it cannot write. What is handed over replaces the file only if the block ends well."""
    with _writing(path):
        _refuse_other_file(path)
        # Readable by its owner alone, since a model holds feature values.
        handle, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.resolve().parent)

    def write(content: ModelFile) -> None:
        with _writing(path), open(handle, "wb", closefd=False) as file:
            file.write(encode_model_file(content))

    try:
        yield write
        with _writing(path):
            os.fsync(handle)
            Path(draft).replace(path.resolve())
    finally:
        os.close(handle)
        Path(draft).unlink(missing_ok=True)


def _refuse_other_file(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if _MAGIC.startswith(file.read(len(_MAGIC))):
                return
    if path.exists():
        raise PrequentError(f"{path} exists and is not a model file, so it is not overwritten. Choose another name.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PrequentError(f"Cannot write {path}: {error.strerror}.") from error
