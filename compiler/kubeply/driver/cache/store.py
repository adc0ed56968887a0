"""Entries on disk, in one SQLite file. Whatever goes wrong with it is a miss."""

from __future__ import annotations

import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import TypeVar

from msgspec import DecodeError
from msgspec.msgpack import Decoder, encode

from kubeply.core.reads import digest_of
from kubeply.driver.cache.code import code_digest, code_stamp

_Value = TypeVar("_Value")
_FILE = "kubeply-cache.sqlite"
_MOST_BYTES = 512 << 20
_WORTH_WRITING = 1 << 20  # bytes
_BATCH = 900  # older SQLite takes no more than 999 parameters
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, day INTEGER, crc INTEGER, value BLOB);
"""


def open_store(is_wanted: bool = True, *, is_read_only: bool = False) -> Store | None:
    if not is_wanted or os.environ.get("KUBEPLY_NO_CACHE", "").lower() not in ("", "0", "false"):
        return None
    if not (folder := os.environ.get("KUBEPLY_CACHE_DIR")):
        usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("LOCALAPPDATA") or "~/.cache"
        folder = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual), "kubeply")
    return None if folder.startswith("~") and "KUBEPLY_CACHE_DIR" not in os.environ else Store(folder, is_read_only)


class Store:
    """Values are MessagePack. Keys hold for this very code. No connection outlives a call, so processes can fork."""

    def __init__(self, folder: str, is_read_only: bool) -> None:
        self.is_read_only = is_read_only
        self.path = os.path.join(os.path.abspath(os.path.expanduser(folder)), _FILE)
        self._today = int(time.time()) // 86400
        self._added: list[tuple[str, int, int, bytes]] = []
        self._added_bytes = 0

    @cached_property
    def _code(self) -> str:
        stamp = code_stamp()
        if not (code := self._found({stamp: stamp}, Decoder(str)).get(stamp)):
            self._add(stamp, encode(code := code_digest()))
            self.flush()
        return code

    def get(self, keys: Collection[str], decoder: Decoder[_Value]) -> dict[str, _Value]:
        is_worth_asking = keys and os.path.exists(self.path)
        return self._found({self._name(key): key for key in keys}, decoder) if is_worth_asking else {}

    def _found(self, names: Mapping[str, str], decoder: Decoder[_Value]) -> dict[str, _Value]:
        found: dict[str, _Value] = {}
        aged = []
        if not os.path.exists(self.path):
            return found
        with suppress(sqlite3.Error, OSError, DecodeError), self._connected() as database:
            wanted = list(names)
            for start in range(0, len(wanted), _BATCH):
                batch = wanted[start : start + _BATCH]
                # By rowid, so that each page of the file is read once.
                rows = f"SELECT rowid FROM entries WHERE key IN ({','.join('?' * len(batch))})"
                query = f"SELECT key, day, crc, value FROM entries WHERE rowid IN ({rows})"
                for name, day, crc, value in database.execute(query, batch):
                    if name in names and type(value) is bytes and _crc(name, value) == crc:
                        found[names[name]] = decoder.decode(value)
                        if day != self._today:
                            aged.append((self._today, name))
            if aged:
                database.executemany("UPDATE entries SET day = ? WHERE key = ?", aged)
        return found

    def add(self, key: str, value: bytes) -> None:
        """It is written at the latest by `flush`."""
        self._add(self._name(key), value)
        if self._added_bytes > _WORTH_WRITING:
            self.flush()

    def _add(self, name: str, value: bytes) -> None:
        self._added.append((name, self._today, _crc(name, value), value))
        self._added_bytes += len(value)

    def flush(self) -> None:
        rows, self._added, self._added_bytes = self._added, [], 0
        if not rows or self.is_read_only:
            return
        with suppress(sqlite3.Error, OSError):
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT, 0o600))
            with self._connected() as database:
                database.executescript(_SCHEMA)
                database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
                if os.path.getsize(self.path) > _MOST_BYTES:
                    oldest = "SELECT rowid FROM entries ORDER BY day, rowid LIMIT (SELECT count(*) / 2 FROM entries)"
                    database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})")

    def _name(self, key: str) -> str:
        return digest_of(f"{self._code} {key}")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=2)) as database, database:
                database.execute("PRAGMA synchronous = OFF")  # each entry has a checksum
                yield database
        except sqlite3.DatabaseError as error:
            if type(error) is sqlite3.DatabaseError:  # the file is damaged, and not merely busy or read-only
                os.unlink(self.path)
            raise


def encoded(value: object) -> bytes | None:
    """None if it holds text that is not Unicode, or a number of more than 64 bits."""
    try:
        return encode(value)
    except (ValueError, OverflowError):
        return None


def _crc(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
