"""One model of a report, drawn as Rich and as Markdown. Every string in it is plain text."""

import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import rich.box
import rich.console
import rich.table
import rich.text


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Note:
    """Method and background, which the terminal leaves out."""

    text: str


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # the leading columns that hold words, and are aligned left


@dataclass(frozen=True)
class Figure:
    file: str
    caption: str


@dataclass(frozen=True)
class Commands:
    lines: Sequence[str]


Block: TypeAlias = str | Heading | Note | Table | Figure | Commands
Document: TypeAlias = Iterable[Block]

_MARKUP = re.compile(r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<!\w)_|_(?!\w)|__|^[#>+=-]|(?<=\w):(?=//)|(?<=www)\.|@")


def printable(text: str) -> str:
    """Control characters in a user's text could otherwise steer the terminal."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def as_rich(document: Document, room: int) -> Iterator[rich.console.RenderableType]:
    for block in document:
        if isinstance(block, str):
            yield rich.text.Text(printable(block))
        elif isinstance(block, Heading):
            yield rich.text.Text("\n" * (block.level > 1) + printable(block.text), "bold underline")
        elif isinstance(block, Table):
            yield rich.text.Text("\n" + printable(block.title), "bold")
            yield _rich_table(block, room)


def _rich_table(block: Table, room: int) -> rich.table.Table:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    is_tight = sum(max(map(len, column)) + 2 for column in zip(block.headers, *block.rows, strict=True)) > room
    for position, header in enumerate(block.headers):
        is_label = position < block.labels
        # Words may wrap, and figures never do.
        width = (
            None
            if is_label or not is_tight
            else max(map(len, [*header.split(), *(row[position] for row in block.rows)]))
        )
        title = rich.text.Text(printable(header))
        table.add_column(title, justify="left" if is_label else "right", overflow="fold", width=width)
    for row in block.rows:
        table.add_row(*(rich.text.Text(printable(cell)) for cell in row))
    return table


def as_markdown(document: Document) -> str:
    return "\n\n".join(map(_markdown_block, document)) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: "".join("\\" + c for c in found[0]), printable(text))


def _markdown_block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_escaped(block.text)}"
    if isinstance(block, Figure):
        return f"![{_escaped(block.caption)}]({urllib.parse.quote(block.file)})\n\n*{_escaped(block.caption)}*"
    if isinstance(block, Commands):
        return "\n".join(f"    {printable(line)}" for line in block.lines)
    if isinstance(block, Table):
        rule = ["---" if position < block.labels else "---:" for position in range(len(block.headers))]
        # A leading minus is markup only at the start of a line.
        header, *rows = ([_escaped(f" {cell}")[1:] for cell in row] for row in (block.headers, *block.rows))
        return "\n".join(
            [f"**{_escaped(block.title)}**\n", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
        )
    return _escaped(block if isinstance(block, str) else block.text)
