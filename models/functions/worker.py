"""A process that loads a user's function and answers calls until its parent goes."""

import contextlib
import gc
import os
import pickle
import random
import select
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from models.functions.calls import call
from models.functions.loading import load_object
from models.functions.sources import Files

is_loading = False


class Parcel(NamedTuple):
    """What a process needs to have the function."""

    function: str | bytes  # its name, or its pickle
    path: list[str]
    folder: str


def serve() -> None:
    """Requests and replies are pickles on the standard streams, which the function must not see."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _die_with_parent(requests.fileno(), replies.fileno())

    def reply(message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        replies.write(pickle.dumps(message))
        replies.flush()

    with contextlib.suppress(EOFError, BrokenPipeError):
        parcel, files = pickle.load(requests), Files(Path.cwd())
        try:
            function = files.watch(_load, parcel)
        except (Exception, SystemExit) as error:
            return reply(str(error) if isinstance(error, ValueError) else repr(error))
        _part_the_streams()
        reply("")
        while True:
            arguments, rows = pickle.load(requests)
            reply(call(function, arguments, rows, files))


def _die_with_parent(requests: int, replies: int) -> None:
    """A thread could not do it while compiled code holds the interpreter, nor end what the function has started."""
    if sys.platform != "win32" and os.fork() == 0:
        os.close(replies)
        watched = select.poll()
        watched.register(requests, select.POLLHUP)
        watched.poll()
        os.killpg(0, signal.SIGKILL)  # the worker leads a group of its own


def _load(parcel: Parcel) -> Callable[..., Any]:
    global is_loading
    is_loading, sys.path[:] = True, parcel.path
    os.chdir(parcel.folder)
    function = load_object(parcel.function) if isinstance(parcel.function, str) else pickle.loads(parcel.function)
    is_loading = False
    return function


def _part_the_streams() -> None:
    """A generator that was seeded as the function loaded, or came with it, would repeat its draws in each worker."""
    for found in gc.get_objects():
        if issubclass(type(found), np.random.BitGenerator):
            with contextlib.suppress(TypeError):  # another library's, which needs arguments
                found.state = type(found)().state
        elif type(found) is random.Random:
            found.seed()
    np.random.seed()
