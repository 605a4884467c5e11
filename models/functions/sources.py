"""Finds the files that a user's model reads, as it loads and as it prices, and hashes them together."""

import contextlib
import functools
import hashlib
import importlib.util
import itertools
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from models.functions.loading import source_of

T = TypeVar("T")

_OPENING_EVENTS = frozenset({"open", "ctypes.dlopen", "sqlite3.connect"})
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib")
# Libraries write these on a first run and read them on the next, which would change the hash.
_CACHES = ("*.nbi", "*.nbc", "keras.json", "fontlist-*.json")
_ROOT = Path(__file__).resolve().parents[2]

_watching: list[set[str]] = []


@dataclass(frozen=True)
class Files:
    """`wrapper` is the file that the user named."""

    wrapper: Path
    opened: set[str] = field(default_factory=set)
    digests: dict[Path, str] = field(default_factory=dict)  # as first seen: training may overwrite weights meanwhile
    told: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, name: str) -> Self:
        """Finding a module runs the packages above it, and what they read counts too."""
        finding = Files(Path.cwd())
        return cls(finding.watch(source_of, name), finding.opened)

    def watch(self, call: Callable[..., T], *arguments: Any) -> T:
        _listen()
        _watching.append(self.opened)
        try:
            return call(*arguments)
        finally:
            _watching.pop()

    def hashes(self) -> tuple[str, dict[str, str]]:
        """One hash, and each file's. A file's folder is no part of it, so a copy of the model has the same one."""
        self.digests.update({path: digest_of(path) for path in {self.wrapper, *self._files()} - set(self.digests)})
        digests = dict(sorted(self.digests.items()))
        lines = sorted(f"{digest}  {path.name}\n" for path, digest in digests.items())
        files = {self._name(path): digest for path, digest in digests.items()}
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest(), files

    def news(self) -> tuple[str, ...]:
        """The user's files that were first opened since this was last asked."""
        fresh = self.opened - self.told
        self.told.update(fresh)
        self.opened.clear()
        return tuple(map(str, _users_own(fresh)))

    def _files(self) -> Iterator[Path]:
        # A module that an earlier model imported is not opened again, and a compiled one is not opened by Python.
        modules = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys))
        packages = [*itertools.takewhile(lambda folder: (folder / "__init__.py").exists(), self.wrapper.parents)]
        beside = (name for name in modules if name and self._is_importable_beside(Path(name), packages))
        return _users_own((*self.opened, *self.told, *beside))

    def _is_importable_beside(self, path: Path, packages: list[Path]) -> bool:
        if packages and path.is_relative_to(packages[-1]):
            return True
        if not path.is_relative_to(self.wrapper.parent):
            return False
        package = path.relative_to(self.wrapper.parent).parts[0].partition(".")[0]
        return package in sys.modules

    def _name(self, path: Path) -> str:
        home = next((folder for folder in (self.wrapper.parent, _ROOT) if path.is_relative_to(folder)), None)
        return str(path.relative_to(home) if home else path)


def _users_own(names: Iterable[str]) -> Iterator[Path]:
    for name in names:
        path = Path(name)
        with contextlib.suppress(ValueError):  # unless it is a module's cache, wherever Python keeps those
            path = Path(importlib.util.source_from_cache(name)) if path.suffix == ".pyc" else path
        if not is_left_out(path := path.resolve()) and path.is_file() and os.access(path, os.R_OK):
            yield path


@functools.cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _watching and event in _OPENING_EVENTS and isinstance(arguments[0], str | bytes | os.PathLike):
        is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT)
        if not is_written:
            _watching[-1].add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100


@functools.cache
def _library_folders() -> list[Path]:
    installed = [
        *map(sysconfig.get_path, ("stdlib", "platstdlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    ours = [_ROOT / package for package in ("bench", "models", "pricing")]
    return [Path(str(folder)).resolve() for folder in (*installed, *ours, *_SYSTEM)]


@functools.lru_cache(maxsize=4096)
def is_left_out(path: Path) -> bool:
    if path.is_relative_to(_ROOT / "models" / "shipped"):
        return False
    is_metadata = path.parent.suffix in (".egg-info", ".dist-info")
    return is_metadata or any(map(path.match, _CACHES)) or any(map(path.is_relative_to, _library_folders()))


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
