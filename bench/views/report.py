"""Writes a report: versioned JSON, Markdown drawn from that JSON alone, and figures."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from bench.files.records import Environment, as_json
from bench.views import terminal
from bench.views.document import Document, Figure, Heading, Note, as_markdown
from models.atomic import write_files

FORMAT = "piterbarg-bench report"
VERSION = 2

Record = TypeVar("Record", bound=msgspec.Struct)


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
    view: Callable[[Record], Document],
    files: Mapping[str, bytes] | None = None,
    also: Mapping[Path, bytes] | None = None,
) -> None:
    """Each of `files` is written as NAME-FILE, and the view calls it FILE."""
    machine, stored = Environment.here(), as_json(record)
    whole = {
        "format": FORMAT,
        "version": VERSION,
        "report": name,
        **msgspec.json.decode(stored),
        "environment": machine,
    }
    document = [
        Figure(f"{name}-{block.file}", block.caption) if isinstance(block, Figure) else block
        for block in view(msgspec.json.decode(stored, type=type(record)))
    ]
    contents = {folder / f"{name}-{file}": data for file, data in (files or {}).items()}
    contents[folder / f"{name}.json"] = as_json(whole)
    contents[folder / f"{name}.md"] = as_markdown([*document, *_provenance(machine)]).encode()
    write_files({**(also or {}), **contents})
    terminal.show(document)
    terminal.say(f"\nWrote {folder / name}.md and .json" + (f", with {len(files)} more beside them" if files else ""))


def _provenance(run: Environment) -> Document:
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    machine = f"{run.system}, {run.processor} with {run.vectors}, {run.threads} threads"
    yield Heading("This run")
    yield Note(f"{run.date}; {machine}; {versions}.")
