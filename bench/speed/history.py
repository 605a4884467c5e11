"""A file of past runs of the gate."""

import datetime
from pathlib import Path
from typing import Literal

import msgspec

from bench.files.records import as_json
from bench.speed.comparison import Gate, typical


class Run(msgspec.Struct, kw_only=True, omit_defaults=True):
    date: str | None = None
    commit: str
    base: str | None = None
    seconds: dict[str, float]

    @classmethod
    def of(cls, gate: Gate) -> "Run":
        seconds = {name: typical(row.head) for name, row in gate.benchmarks.items() if row.head}
        return cls(date=datetime.date.today().isoformat(), commit=gate.head, base=gate.base, seconds=seconds)


class History(msgspec.Struct):
    format: Literal["piterbarg-bench history"]
    version: Literal[1]
    runs: list[Run]


def read(path: Path) -> list[Run]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=History).runs if path.exists() else []
    except msgspec.DecodeError:
        raise ValueError(f"{path} is not a history that this release can read; it is left as it is") from None


def as_bytes(runs: list[Run]) -> bytes:
    return as_json(History("piterbarg-bench history", 1, runs))
