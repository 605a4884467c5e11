"""The function that is asked for labels: what it is, how another process gets it, and whether it has changed."""

import contextlib
import hashlib
import inspect
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cloudpickle
import msgspec

from models.box import Box
from models.functions.identity import parts_of
from models.functions.journal import Entry
from models.functions.loading import load_object
from models.functions.pools import Shipment
from models.functions.sources import Files, digest_of
from models.functions.worker import Parcel

_MOST_BYTES_SHIPPED = 2**23  # they go with every task


class Subject:
    def __init__(self, given: Any, box: Box) -> None:
        self._box, self._start = box, time.time()
        self.is_named = isinstance(given, str)
        if self.is_named:
            self.name, self.files = given, Files.of(given)
            self.function = self.files.watch(load_object, given)
            self._home = self.files.wrapper.parent
        else:
            self.name, self.files = getattr(given, "__name__", type(given).__name__), Files(Path.cwd())
            self.function, self._home = given, Path.cwd()
        self._check_signature()
        self._parts = self._parts_now()
        whole = [sorted(self._parts.items()), self.files.hashes()[0] if self.is_named else ""]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(whole)).hexdigest()

    def parcel(self) -> Parcel | None:
        """None if it cannot be pickled."""
        path = [str(Path(entry).absolute()) for entry in sys.path]
        if self.is_named:
            place, _, attribute = self.name.rpartition(":")
            return Parcel(
                f"{self.files.wrapper if place.endswith('.py') else place}:{attribute}", path, str(Path.cwd())
            )
        with contextlib.suppress(Exception):  # whatever an object raises to say so
            return Parcel(cloudpickle.dumps(self.function), path, str(Path.cwd()))
        return None

    def shipment(self) -> Shipment:
        if not (parcel := self.parcel()):
            raise ValueError(f"{self.name} cannot be pickled for a cluster; put it in a file, and give file.py:name")
        files, room = {}, _MOST_BYTES_SHIPPED
        for path in sorted(self.files.digests, key=lambda path: (path.suffix != ".py", path.stat().st_size)):
            if (room := room - path.stat().st_size) >= 0:
                files[str(path)] = path.read_bytes()
        return Shipment(parcel, files)

    def first_entry(self) -> Entry:
        return Entry(box=msgspec.json.encode(self._box.stored()), parts=self._parts)

    def last_entry(self) -> Entry:
        """What calls change, such as a counter or a cache, does not tell one function from another."""
        now = self._parts if self.is_named else self._parts_now()
        return Entry(parts={name: "" for name in now | self._parts if now.get(name) != self._parts.get(name)})

    def difference(self, saved: Entry) -> str:
        """Why saved labels are not this function's, or ""."""
        if saved.box != self.first_entry().box:
            before, now = msgspec.json.decode(saved.box), self._box.stored()
            changed = [name for name in before | now if repr(before.get(name)) != repr(now.get(name))]
            return f"other inputs: {f'the range of {changed[0]}' if changed else 'their order'} has changed"
        passing = tuple(f"{name}." for name, digest in saved.parts.items() if not digest)
        for name in saved.parts | self._parts:
            if saved.parts.get(name) != self._parts.get(name) and not f"{name}.".startswith(passing):
                return f"another function: {name or 'its code'} has changed"
        for name, digest in saved.files.items():
            if (path := self._home / name).is_file() and digest_of(path) != digest:
                return f"another function: {name} has changed"
        return ""

    def read_files(self, names: Iterable[str], saved: Entry) -> dict[str, str]:
        """The digests that are not yet saved. A file that the function writes to is its output, and is left out."""
        found = {}
        for path in map(Path, names):
            with contextlib.suppress(OSError):  # it was temporary, or is on another machine
                if path.suffix == ".py" or path.stat().st_mtime < self._start:
                    name = str(path.relative_to(self._home) if path.is_relative_to(self._home) else path)
                    found[name] = self.files.digests.setdefault(path, digest := digest_of(path))
                    if digest != found[name]:
                        raise ValueError(f"{name} was changed while {self.name} ran; undo that, and run again")
        return {name: digest for name, digest in found.items() if name not in saved.files}

    def _parts_now(self) -> dict[str, str]:
        if not self.is_named:
            return parts_of(self.function)
        return {"its name": self.name.rpartition(":")[2], "its file": digest_of(self.files.wrapper)}

    def _check_signature(self) -> None:
        if not callable(self.function):
            raise ValueError(f"{self.name} is not a function, but a {type(self.function).__name__}")
        try:  # a decorator may supply some arguments itself
            signature = inspect.signature(self.function, follow_wrapped=not inspect.isfunction(self.function))
        except (TypeError, ValueError):  # compiled code may not say
            return
        try:
            signature.bind(**dict.fromkeys(self._box.inputs))
        except TypeError as error:
            takes, inputs = ", ".join(signature.parameters) or "nothing", ", ".join(self._box.inputs)
            raise ValueError(f"{self.name} takes {takes}, but the inputs are {inputs}: {error}") from None
