import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bench.views import terminal
from bench.views.document import Facts, Opening, Table, as_markdown

HOSTILE = [
    "[red]x[/]",
    "a|b",
    "<img src=x>",
    "*a* _b_ `c`",
    "[a](b)",
    "# 1",
    "&amp;",
    ":smile:",
    "a\\",
    "__x__",
    "~~x~~",
]


def rendered_texts(document):
    inlines = [
        token for token in MarkdownIt("js-default", {"html": True}).parse(as_markdown(document)) if token.children
    ]
    assert {child.type for token in inlines[1:] for child in token.children} == {"text"}
    return ["".join(child.content for child in token.children) for token in inlines]


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text(text, capsys):
    document = [Table("Title", ["Name", "N"], [[text, "1"]]), text]
    assert rendered_texts(document) == ["Title", "Name", "N", text, "1", text]
    terminal.show(document)
    assert capsys.readouterr().out.count(text) == 2


@pytest.mark.parametrize("text", HOSTILE)
def test_a_verdict_and_its_facts_stay_text(text, capsys):
    document = [Opening("pass", text, [(text, text)]), Facts([(text, text)])]
    parts = [
        child
        for token in MarkdownIt("js-default", {"html": True}).parse(as_markdown(document))
        for child in token.children or ()
    ]
    assert {part.type for part in parts} == {"text", "strong_open", "strong_close"}
    assert [part.content for part in parts if part.content] == [f"PASS: {text}", *[f"{text}:", f" {text}"] * 2]
    terminal.show(document)
    assert capsys.readouterr().out.count(text) == 5


@given(st.text("ab1_*`[]()<>|\\&;#!~.:/-", min_size=1, max_size=12))
def test_any_cell_survives_markdown(text):
    assert rendered_texts([Table("Title", ["Name"], [[text]])])[-1] == text


def test_control_characters_never_reach_the_terminal(capsys):
    terminal.show(["a\x1b[2Jb"])
    assert "\x1b" not in capsys.readouterr().out
