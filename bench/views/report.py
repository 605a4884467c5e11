"""Writes a report: versioned JSON, Markdown drawn from that JSON alone, and figures."""

import datetime
import json
import math
import os
import platform
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import llvmlite.binding
import msgspec
import numba
import numpy as np

from bench.views import terminal
from bench.views.document import Document, Heading, Note, as_markdown
from models.atomic import write_files
from models.records import Record
from models.store import library_versions

FORMAT = "piterbarg-bench report"
VERSION = 2

View = Callable[[Record], Document]


def prepare(folder: Path) -> None:
    """Finds out before a long run that its report could not be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ValueError(f"cannot write in the folder {folder}: {cause}") from None


def publish(
    folder: Path,
    name: str,
    record: Record,
    view: View,
    files: Mapping[str, bytes] | None = None,
    also: Mapping[Path, bytes] | None = None,
) -> None:
    """Each of `files` is written as NAME-FILE, and the view finds the name of the report under "report"."""
    stored = plain({"format": FORMAT, "version": VERSION, "report": name, **record, "environment": environment()})
    document = list(view(stored))
    contents = {folder / f"{name}-{file}": data for file, data in (files or {}).items()}
    contents[folder / f"{name}.json"] = (json.dumps(stored, indent=1, allow_nan=False) + "\n").encode()
    contents[folder / f"{name}.md"] = as_markdown([*document, *_provenance(stored["environment"])]).encode()
    write_files({**(also or {}), **contents})
    terminal.show(document)
    terminal.say(f"\nWrote {folder / name}.md and .json" + (f", with {len(files)} more beside them" if files else ""))


def plain(value: Any) -> Any:
    """As JSON will hold it: no arrays, and null for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, msgspec.Struct):
        value = msgspec.to_builtins(value)
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def environment() -> Record:
    features = numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten()
    vectors = [
        name for flag, name in (("+avx512f", "AVX-512"), ("+avx2", "AVX2"), ("+neon", "NEON")) if flag in features
    ]
    return {
        "date": datetime.date.today().isoformat(),
        "processor": llvmlite.binding.get_host_cpu_name(),
        "vectors": vectors[0] if vectors else "no wide vectors",
        "cores": os.cpu_count(),
        "threads": numba.config.NUMBA_NUM_THREADS,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": library_versions("scipy", "pandas", "tensorflow", "keras"),
    }


def _provenance(run: Record) -> Document:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    machine = f"{run['system']}, {run['processor']} with {run['vectors']}, {run['threads']} threads"
    yield Heading("This run")
    yield Note(f"{run['date']}; {machine}; {versions}.")
