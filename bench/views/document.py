"""One model of a report, drawn here as Rich and as Markdown. Every string in it is plain text."""

import re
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


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]  # a label of a word or two, and its text


@dataclass(frozen=True)
class Opening:
    """The verdict that a report opens with. On paper, such a report has room for a signature."""

    word: str  # "pass", "fail" or "inconclusive"; any other is drawn without colour
    sentence: str
    facts: Sequence[tuple[str, str]] = ()  # scope, tolerance, worst case


Plain: TypeAlias = str | Heading | Note | Table | Figure | Commands | Facts | Opening


@dataclass(frozen=True)
class ReportOnly:
    """Blocks that the terminal leaves out."""

    blocks: "Document"


@dataclass(frozen=True)
class TerminalOnly:
    """A short form of what the report says at length."""

    blocks: "Document"


Block: TypeAlias = Plain | ReportOnly | TerminalOnly
Document: TypeAlias = Iterable[Block]

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<!\w)_|_(?!\w)|__|^[#>+=-]|(?<=\w):(?=//)|(?<=www)\.|@")


def printable(text: str) -> str:
    """Control characters in a user's text could otherwise steer the terminal, or turn the figures after it round."""
    return _STEERING.sub(" ", text)


def flattened(document: Document, keep: type[ReportOnly | TerminalOnly] = ReportOnly) -> Iterator[Plain]:
    for block in document:
        if not isinstance(block, ReportOnly | TerminalOnly):
            yield block
        elif isinstance(block, keep):
            yield from flattened(block.blocks, keep)


def as_rich(document: Document, room: int) -> Iterator[rich.console.RenderableType]:
    for block in flattened(document, TerminalOnly):
        if isinstance(block, str):
            yield rich.text.Text(printable(block))
        elif isinstance(block, Heading):
            yield rich.text.Text("\n" * (block.level > 1) + printable(block.text), "bold underline")
        elif isinstance(block, Table):
            yield rich.text.Text("\n" + printable(block.title), "bold")
            yield _rich_table(block, room)
        elif isinstance(block, Facts):
            yield _rich_facts(block.pairs)
        elif isinstance(block, Opening):
            word = printable(block.word.upper()) + ":", f"bold {_COLOURS.get(block.word, '')}"
            yield rich.text.Text.assemble(word, " ", printable(block.sentence))
            yield _rich_facts(block.facts)


def _rich_facts(pairs: Sequence[tuple[str, str]]) -> rich.table.Table:
    grid = rich.table.Table.grid(rich.table.Column(style="bold"), rich.table.Column(overflow="fold"), padding=(0, 2))
    for pair in pairs:
        grid.add_row(*(rich.text.Text(printable(text)) for text in pair))
    return grid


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
    return "\n\n".join(map(_markdown_block, flattened(document))) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: "".join("\\" + c for c in found[0]), printable(text))


def _markdown_facts(pairs: Sequence[tuple[str, str]]) -> list[str]:
    return [f"**{_escaped(label).strip()}:** {_escaped(text)}" for label, text in pairs]


def _markdown_block(block: Plain) -> str:
    if isinstance(block, Opening):
        lines = [f"**{_escaped(f'{block.word.upper()}: {block.sentence}').strip()}**", *_markdown_facts(block.facts)]
        return "\n>\n".join(f"> {line}" for line in lines)
    if isinstance(block, Facts):
        return "\n\n".join(_markdown_facts(block.pairs))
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
