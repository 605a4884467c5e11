"""The command that is running, as a line that a shell reads back."""

import contextlib
import contextvars
import os
import shlex
from collections.abc import Iterator, Sequence

_SCHEDULER = "--scheduler"
_running: contextvars.ContextVar[Sequence[str] | None] = contextvars.ContextVar("arguments", default=None)


@contextlib.contextmanager
def of(arguments: Sequence[str]) -> Iterator[None]:
    token = _running.set(tuple(arguments))
    try:
        yield
    finally:
        _running.reset(token)


def command() -> str | None:
    """None outside a command. A scheduler's address is left out, as any part of it may be secret."""
    if (arguments := _running.get()) is None:
        return None
    words = ["bench"]
    for argument in arguments:
        if argument.startswith(f"{_SCHEDULER}="):
            words += [_SCHEDULER, "ADDRESS"]
        else:
            words.append("ADDRESS" if words[-1] == _SCHEDULER else _quoted(argument))
    return " ".join(words)


def _quoted(word: str) -> str:
    """What a page cannot show is spelt as bytes, in the quotes of Bash and Zsh."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in os.fsencode(word)) + "'"
