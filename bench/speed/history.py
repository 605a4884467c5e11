"""A file of past runs of the gate."""

import datetime
import json
from pathlib import Path

from bench.speed.comparison import typical
from models.records import Record

FORMAT = "piterbarg-bench history"
VERSION = 1


def read(path: Path) -> list[Record]:
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT and stored["version"] <= VERSION:
            return [run | {"commit": str(run["commit"]), "seconds": dict(run["seconds"])} for run in stored["runs"]]
    except (ValueError, KeyError, TypeError):
        pass
    raise ValueError(f"{path} is not a history that this release can read; it is left as it is")


def entry(record: Record) -> Record:
    seconds = {name: typical(row["head"]) for name, row in record["benchmarks"].items() if row["head"]}
    return {
        "date": datetime.date.today().isoformat(),
        "commit": record["head"],
        "base": record["base"],
        "seconds": seconds,
    }


def as_bytes(runs: list[Record]) -> bytes:
    return (json.dumps({"format": FORMAT, "version": VERSION, "runs": runs}, indent=1) + "\n").encode()
