"""Where tasks run: here, in a process for each core, or on a cluster."""

import contextlib
import os
import queue
import shutil
import sys
import tempfile
import threading
import uuid
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from models.functions.calls import Outcome, Task, run
from models.functions.hosts import OtherProcess, ThisProcess
from models.functions.pace import Patience
from models.functions.worker import Parcel

_IDLE_SECONDS = 30  # after which a cluster's worker ends the process that it started for us


class Cluster(Protocol):
    """Such as `models.training.workers.Workers`."""

    @property
    def executor(self) -> Executor: ...

    @property
    def count(self) -> int: ...


class Pool(Protocol):
    count: int  # of the tasks that it runs at once
    spare: int  # and of those that it can add while the first ones may be hanging

    def submit(self, task: Task, patience: Patience) -> Future[list[Outcome]]: ...

    def close(self) -> None: ...


class Here:
    count, spare = 1, 0

    def __init__(self, host: ThisProcess) -> None:
        self._host = host

    def submit(self, task: Task, patience: Patience) -> Future[list[Outcome]]:
        future: Future[list[Outcome]] = Future()
        future.set_result(run(task, self._host, patience))
        return future

    def close(self) -> None:
        """It holds nothing."""


class Processes:
    def __init__(self, parcel: Parcel, count: int) -> None:
        self.count, self.spare = count, 2
        self._hosts = [OtherProcess(parcel) for _ in range(count + self.spare)]
        self._threads = ThreadPoolExecutor(len(self._hosts))
        self._idle: queue.LifoQueue[OtherProcess] = queue.LifoQueue()  # so that a spare starts only if it is needed
        for host in self._hosts:
            self._idle.put(host)

    def submit(self, task: Task, patience: Patience) -> Future[list[Outcome]]:
        return self._threads.submit(self._run, task, patience)

    def close(self) -> None:
        for host in self._hosts:
            host.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, task: Task, patience: Patience) -> list[Outcome]:
        host = self._idle.get()
        try:
            return run(task, host, patience)
        finally:
            self._idle.put(host)


@dataclass(frozen=True)
class Shipment:
    """A parcel, with the files of a named function for a machine that does not have them."""

    parcel: Parcel
    files: dict[str, bytes]  # by their full paths here
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


class Remote:
    """A cluster's worker runs the function in a process of its own, so a hang or a crash does not cost the worker."""

    def __init__(self, shipment: Shipment, cluster: Cluster) -> None:
        self._shipment, self._executor = shipment, cluster.executor
        self.count, self.spare = cluster.count, 0

    def submit(self, task: Task, patience: Patience) -> Future[list[Outcome]]:
        return self._executor.submit(_run_as_guest, self._shipment, task, patience)

    def close(self) -> None:
        """The cluster is its owner's to close."""


class _Guest:
    def __init__(self, shipment: Shipment) -> None:
        self.token, self._copy = shipment.token, ""
        self.host = OtherProcess(self._unpacked(shipment))

    def rest(self) -> None:
        self._timer = threading.Timer(_IDLE_SECONDS, self._leave)
        self._timer.daemon = True
        with _guest_list:
            _resting.append(self)
            self._timer.start()

    def wake(self) -> "_Guest":
        _resting.remove(self)
        self._timer.cancel()
        return self

    def _leave(self) -> None:
        with _guest_list:
            if self in _resting:
                self.wake().host.close()
                shutil.rmtree(self._copy, ignore_errors=True)

    def _unpacked(self, shipment: Shipment) -> Parcel:
        function, path, folder = shipment.parcel
        if all(_holds(Path(name), data) for name, data in shipment.files.items()):
            return Parcel(function, [*sys.path, *path], folder if Path(folder).is_dir() else str(Path.cwd()))
        self._copy = tempfile.mkdtemp(prefix="piterbarg-bench-")
        for name, data in shipment.files.items():
            self._copied(name).parent.mkdir(parents=True, exist_ok=True)
            self._copied(name).write_bytes(data)
        self._copied(folder).mkdir(parents=True, exist_ok=True)
        named = str(self._copied(str(function))) if os.sep in str(function) else function
        return Parcel(named, [*sys.path, *(str(self._copied(entry)) for entry in path)], str(self._copied(folder)))

    def _copied(self, name: str) -> Path:
        return Path(self._copy, Path(name).relative_to(Path(name).anchor))


_guest_list = threading.Lock()
_resting: list[_Guest] = []


def _holds(path: Path, data: bytes) -> bool:
    with contextlib.suppress(OSError):
        return path.read_bytes() == data
    return False


def _run_as_guest(shipment: Shipment, task: Task, patience: Patience) -> list[Outcome]:
    with _guest_list:
        guest = next((guest.wake() for guest in _resting if guest.token == shipment.token), None) or _Guest(shipment)
    try:
        return run(task, guest.host, patience)
    finally:
        guest.rest()
