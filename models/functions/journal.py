"""Every label that a function has given, and how many rows it has been asked for: in memory, and in a file."""

import collections
import os
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from models.atomic import write_files
from models.box import Box
from models.domain import Fields
from models.functions.labels import Labels

FILE = "labels.journal"
VERSION = 1

_TITLE = b"piterbarg-bench labels "
_FRAME = struct.Struct("<III")  # a record's length, a checksum of that, and one of the record
_SYNC_SECONDS = 2.0


class Row(msgspec.Struct, array_like=True, gc=False):
    key: bytes  # its inputs as little-endian doubles, with a choice's position; then how often the run had had them
    numbers: bytes  # likewise its values, then their standard errors; none if it has a fault
    fault: str
    seconds: float


class Entry(msgspec.Struct, omit_defaults=True):
    """What is added at one time."""

    spent: int = 0  # written before the rows are asked for, so that those which a kill loses count too
    rows: list[Row] = []
    outputs: tuple[str, ...] = ()
    box: bytes = b""  # as JSON
    parts: dict[str, str] = {}  # digests of the function's code and variables; "" for one that calls change
    files: dict[str, str] = {}  # and of the files that it has read
    requests: dict[str, tuple[int, int]] = {}  # for each that was finished: the rows given, and all spent by then


class Journal:
    """The file is only ever added to. A record that a kill cut short is dropped, so each is whole or absent."""

    def __init__(self, box: Box, folder: Path | None) -> None:
        self._box, self._path, self._synced = box, folder and folder / FILE, 0.0
        self._file: BinaryIO | None = None
        self._times: collections.Counter[bytes] = collections.Counter()
        self._clear()

    def open(self) -> None:
        if not self._path:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._length = 0
        for entry in self._entries(self._path) if self._path.exists() else ():
            self._apply(entry)
        if not self.total.outputs:  # no row ever worked, so the function may have been mended since
            self._clear()
            write_files({self._path: (title := b"%s%d\n" % (_TITLE, VERSION))})
            self._length = len(title)

    def close(self) -> None:
        if self._file:
            with self._file as file:
                self._file = None
                os.fsync(file.fileno())

    def add(self, entry: Entry) -> None:
        if self._path:
            self._write(self._path, msgspec.msgpack.encode(entry))
        self._apply(entry)

    def next_keys(self, fields: Fields) -> list[bytes]:
        """A row that comes again in one run gets a label of its own, by which noise can be measured."""
        box = self._box
        if missing := [name for name in box.inputs if name not in fields]:
            raise ValueError(f"these rows have no {missing[0]}")
        lines = {name: box.position(name, fields[name]) if name in box.choices else fields[name] for name in box.inputs}
        for name in (*box.choices, *box.whole):
            if np.any(lines[name] < 0 if name in box.choices else np.floor(lines[name]) != lines[name]):
                raise ValueError(f"these rows have a value of {name} that it cannot take")
        matrix = (np.column_stack([*lines.values()]) + 0.0).astype("<f8", order="C")  # the sum makes -0.0 into 0.0
        keys = []
        for inputs in matrix.view(f"V{8 * len(lines)}").ravel().tolist():
            keys.append(inputs + struct.pack("<d", self._times[inputs]))
            self._times[inputs] += 1
        return keys

    def fields(self, keys: Sequence[bytes]) -> Fields:
        box, fields = self._box, {}
        for name, line in zip(box.inputs, _matrix(keys, len(box.inputs) + 1)[:-1], strict=True):
            line = line.astype(np.int64) if name in box.choices or name in box.whole else line
            fields[name] = np.array(box.choices[name])[line] if name in box.choices else line
        return fields

    def labels(self, keys: Sequence[bytes]) -> Labels:
        rows, outputs = [self.rows[key] for key in keys], self.total.outputs or ("value",)
        nothing = np.repeat([np.nan, 0.0], len(outputs)).astype("<f8").tobytes()
        values, std_error = np.split(_matrix([row.numbers or nothing for row in rows], 2 * len(outputs)), 2)
        fault, seconds = np.array([row.fault for row in rows], object), np.array([row.seconds for row in rows])
        return Labels(self.fields(keys), outputs, values, std_error, fault, seconds)

    def _clear(self) -> None:
        self.total = Entry()  # of all entries, but for their rows
        self.rows: dict[bytes, Row] = {}

    def _apply(self, entry: Entry) -> None:
        total = self.total
        total.spent += entry.spent
        total.outputs, total.box = entry.outputs or total.outputs, entry.box or total.box
        total.parts |= entry.parts
        total.files |= entry.files
        total.requests |= entry.requests
        self.rows.update((row.key, row) for row in entry.rows)

    def _write(self, path: Path, record: bytes) -> None:
        self._file = self._file or path.open("r+b")
        if self._file.tell() != self._length:
            self._file.seek(self._file.truncate(self._length))
        self._file.write(_FRAME.pack(len(record), _check(len(record)), zlib.crc32(record)) + record)
        self._file.flush()
        self._length = self._file.tell()
        if time.monotonic() > self._synced + _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def _entries(self, path: Path) -> Iterator[Entry]:
        with path.open("rb") as file:
            title = file.readline(100)
            if title != b"%s%d\n" % (_TITLE, VERSION):
                trouble = "is from a later release" if title.startswith(_TITLE) else "is not a file of our labels"
                raise ValueError(f"{path} {trouble}; choose another folder")
            self._length = file.tell()
            while len(frame := file.read(_FRAME.size)) == _FRAME.size:
                length, of_length, of_record = _FRAME.unpack(frame)
                record = file.read(length) if of_length == _check(length) else None
                if record is None or zlib.crc32(record) != of_record:
                    if file.read().strip(b"\0"):  # a power cut may leave zeros at the end, but nothing else
                        raise ValueError(f"{path} is damaged at byte {self._length:,}; restore it, or remove it")
                    return
                self._length = file.tell()
                yield msgspec.msgpack.decode(record, type=Entry)


def _check(length: int) -> int:
    return zlib.crc32(length.to_bytes(4, "little"))


def _matrix(rows: Sequence[bytes], lines: int) -> Any:
    return np.frombuffer(b"".join(rows), "<f8").reshape(len(rows), lines).T.astype(float, order="C")
