"""A partition's rows past the memory budget, in SQLite. It is only a cache: Kafka has the truth."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from schemas.errors import PrequentError
from worker.engine.shelf import DamagedDiskError

ABANDONED_AFTER_S = 86_400
_LAYOUT = 2
_SHELF_SPAN = 2**56
_SCAN_PAGES = 4096


class Stamp(NamedTuple):
    """What a disk holds: rows from `first` up to `end` of one history, as they were at a commit."""

    history: str
    commit: int
    first: int
    end: int


class SqliteDisk:
    """The file appears with the first page. With no path, or while another process holds it, it is temporary."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    @property
    def _exists(self) -> bool:
        """False too in a folder that we may not enter, which matters only once there is something to write."""
        return self._path is not None and os.access(self._path, os.F_OK)

    def stamp(self) -> Stamp | None:
        if not self._exists:
            return None
        with self._open() as db:
            stamped = db.execute("SELECT history, last_commit FROM stamp WHERE layout = ?", (_LAYOUT,)).fetchone()
            extent = _extent(db)
        if not stamped or not extent[1]:
            return None
        history, commit = str(stamped[0]).partition(" ")[0], stamped[1]
        return Stamp(history, commit, *extent[:2]) if stamped[0] == _seal(history, commit, extent) else None

    def commit(self, history: str, commit: int) -> None:
        """Call once Kafka has committed. Until then a crash undoes all that was written."""
        if self._connection and self._connection.in_transaction:
            with self._open() as db:
                db.execute(
                    "REPLACE INTO stamp VALUES (?, ?, ?)", (_LAYOUT, _seal(history, commit, _extent(db)), commit)
                )
                db.commit()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def wipe(self) -> None:
        with suppress(DamagedDiskError):
            self.stamp()  # Finds out whether the file is another process's.
        self.close()
        if self._path and self._exists:
            try:
                self._path.with_name(f"{self._path.name}-journal").unlink(missing_ok=True)
                self._path.unlink()
            except OSError as error:
                raise self._unusable(error) from error

    def put(self, shelf: int, pages: Iterable[tuple[int, int, memoryview]]) -> None:
        with self._open() as db:
            db.executemany(f"INSERT INTO pages VALUES (? + {shelf * _SHELF_SPAN}, ?, ?)", pages)

    def get(self, shelf: int, firsts: Sequence[int]) -> list[bytes]:
        with self._open() as db:
            query = (
                "SELECT data FROM json_each(?) CROSS JOIN pages ON pages.key = value + ? WHERE typeof(data) = 'blob'"
            )
            return [data for (data,) in db.execute(query, (json.dumps(firsts), shelf * _SHELF_SPAN))]

    def scan(self, shelf: int) -> Iterator[list[tuple[int, int, bytes]]]:
        query = "SELECT key - ?1, count, data FROM pages WHERE key BETWEEN ?1 + ?2 AND ?3"
        start, base = 0, shelf * _SHELF_SPAN
        while self._connection:
            with self._open() as db:
                block = db.execute(
                    f"{query} ORDER BY key LIMIT {_SCAN_PAGES}", (base, start, base + _SHELF_SPAN - 1)
                ).fetchall()
            if not block:
                return
            if {tuple(map(type, page)) for page in block} != {(int, int, bytes)}:
                raise DamagedDiskError("a cell has changed its type")
            yield block
            start = block[-1][0] + 1

    def drop_before(self, shelf: int, first: int) -> None:
        with self._open() as db:
            db.execute("DELETE FROM pages WHERE key >= ?1 AND key < ?1 + ?2", (shelf * _SHELF_SPAN, first))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._connection = self._connect()
            yield self._connection
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if isinstance(error, OSError) or name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
                raise self._unusable(error) from error
            raise DamagedDiskError(str(error)) from error

    def _unusable(self, error: Exception) -> PrequentError:
        return PrequentError(
            f"Cannot keep waiting rows in {self._path or 'a temporary file'}: {error}. "
            "Make room there, set storage.directory, or raise storage.memory_megabytes."
        )

    def _connect(self) -> sqlite3.Connection:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
        db = sqlite3.connect(self._path or "", timeout=0)
        try:
            # No fsync: after a power cut, checksums tell. The journal is there for a process that is killed.
            db.executescript("""
                PRAGMA page_size = 8192;
                PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = OFF;
                PRAGMA secure_delete = OFF; PRAGMA cache_size = -4096;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS pages (key INTEGER PRIMARY KEY, count INTEGER, data BLOB);
                CREATE TABLE IF NOT EXISTS stamp (layout INTEGER PRIMARY KEY, history TEXT, last_commit INTEGER);
                COMMIT;
            """)
        except sqlite3.Error as error:
            db.close()
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            self._path = None
            return self._connect()
        return db


def _extent(db: sqlite3.Connection) -> list[int]:
    """Where the rows begin and end, and then their steps."""
    pages = "FROM pages WHERE key BETWEEN ?1 AND ?2 ORDER BY key"
    query = f"SELECT (SELECT key {pages} LIMIT 1), (SELECT key + count {pages} DESC LIMIT 1)"
    return [end for base in (0, _SHELF_SPAN) for end in db.execute(query, (base, base + _SHELF_SPAN - 1)).fetchone()]


def _seal(history: str, commit: int, extent: list[int]) -> str:
    """Says again what the records' checksums do not cover."""
    return f"{history} {commit!r} {extent}"


def remove_abandoned(directory: Path, in_use: Iterable[Path]) -> None:
    """The files of partitions that moved to other workers long ago."""
    for path in {*directory.glob("*.sqlite")} - {*in_use}:
        with suppress(OSError, PrequentError):
            if time.time() - path.stat().st_mtime > ABANDONED_AFTER_S:
                SqliteDisk(path).wipe()
