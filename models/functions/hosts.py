"""Makes calls in this process or in another, and gives up on one that hangs."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from models.functions.calls import Outcome, call, hung
from models.functions.pace import BLIND_SECONDS
from models.functions.sources import Files
from models.functions.worker import Parcel

_TICK_SECONDS = 0.1  # waits are counted in ticks, so that a laptop's sleep is no hang
_BOOT = "import sys; sys.path.insert(0, sys.argv.pop()); from models.functions.worker import serve; serve()"
_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM", "TF_NUM_INTRAOP")


class NotLoaded(ValueError):
    """Another process could not load the function, so it was asked nothing."""


class _Overdue(BaseException):
    """No Exception, which the function might catch."""


class ThisProcess:
    """It can end a hang only in Python code on the main thread, and a crash not at all."""

    def __init__(self, function: Callable[..., Any], files: Files) -> None:
        self._function, self._files = function, files
        self.warm: set[bool] = set()

    def call(self, arguments: dict[str, Any], rows: int, limit: Callable[[], float]) -> Outcome:
        try:
            with _alarm(limit()):
                return call(self._function, arguments, rows, self._files)
        except _Overdue:
            return hung(limit())


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: Any) -> None:
        raise _Overdue

    is_main = threading.current_thread() is threading.main_thread()
    if sys.platform == "win32" or not is_main or any(signal.getitimer(signal.ITIMER_REAL)):
        yield
        return
    before = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


class OtherProcess:
    """It starts when it is first called, and again after a hang or a crash."""

    def __init__(self, parcel: Parcel) -> None:
        self._parcel, self._lock, self._is_closed = parcel, threading.Lock(), False
        self._child: _Child | None = None
        self.warm: set[bool] = set()

    def call(self, arguments: dict[str, Any], rows: int, limit: Callable[[], float]) -> Outcome:
        child = self._child if self._child and self._child.is_alive else self._start()
        start = time.monotonic()
        if (outcome := child.exchange((arguments, rows), limit)) is not None:
            return outcome
        self.warm.clear()
        seconds = time.monotonic() - start
        return hung(seconds) if child.is_overdue else Outcome(None, f"ended its process ({child.cause()})", seconds)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._child:
                self._child.kill()

    def _start(self) -> "_Child":
        with self._lock:
            if self._is_closed:
                raise NotLoaded("its process was closed")
            child = self._child = _Child()
        if (trouble := child.exchange(self._parcel, lambda: BLIND_SECONDS)) != "":
            child.kill()
            raise NotLoaded(trouble or ("it hung" if child.is_overdue else f"it ended its process ({child.cause()})"))
        return child


class _Child:
    """A new interpreter, which unlike multiprocessing's does not run the user's script again."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {f"{name}_THREADS": "1" for name in _THREADS},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        self._lock, self._is_killed = threading.RLock(), False
        self._limit: Callable[[], float] | None = None
        self._waited, self.is_overdue = 0.0, False
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._is_killed and self._process.poll() is None

    def exchange(self, request: Any, limit: Callable[[], float]) -> Any:
        """None if the process ends first."""
        assert self._process.stdin
        assert self._process.stdout
        self._waited, self._limit = -_TICK_SECONDS, limit
        try:
            self._process.stdin.write(pickle.dumps(request))
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # for its own exit code
            self.kill()
            return None
        finally:
            with self._lock:
                self._limit = None

    def cause(self) -> str:
        code = self._process.wait()
        return f"exit code {code}" if code >= 0 else signal.strsignal(-code) or f"signal {-code}"

    def kill(self) -> None:
        with self._lock:
            if not self._is_killed:
                self._is_killed = True
                with contextlib.suppress(OSError):
                    self._process.kill() if sys.platform == "win32" else os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _watch(self) -> None:
        while self.is_alive:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                self._waited += _TICK_SECONDS
                if self._limit and self._waited > self._limit():
                    self.is_overdue = True
                    self.kill()
        self.kill()  # and so whatever it started
        with contextlib.suppress(OSError), self._process:  # which closes its pipes
            pass
