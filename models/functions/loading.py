"""Finds the object that a user names, and lets its file import its neighbours as a script would."""

import builtins
import contextlib
import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_ordinary_import = builtins.__import__
# For each user's folder, the neighbours whose names mean another module here, such as a models.py of their own.
_hidden: dict[Path, set[str]] = {}


def names_an_object(name: str) -> bool:
    """Whether text is `file.py:name` or `package.module:name`, and so not a path such as C:/runs/mine."""
    place, _, attribute = name.rpartition(":")
    return place.endswith(".py") or (_is_dotted(place) and _is_dotted(attribute) and not Path(name).exists())


def load_object(name: str) -> Any:
    """`file.py:name`, or `package.module:name` from the current folder or installed. The name may have dots."""
    place, attribute = _parts(name)
    with _loading(place):
        module = _run_file(Path(place).resolve()) if place.endswith(".py") else _module(Path.cwd(), place)
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise ValueError(
            f"{place} has no object {attribute!r}" + f"; it has {', '.join(own[:12])}" * bool(own)
        ) from None


def source_of(name: str) -> Path:
    """The file that holds a named object. The packages above a module are imported to find it."""
    place, _ = _parts(name)
    if place.endswith(".py"):
        return Path(place).resolve()
    with _loading(place):
        _admit(Path.cwd())
        spec = importlib.util.find_spec(_alias(Path.cwd(), place))
    if not (spec and spec.origin):
        raise ValueError(f"there is no module {place}, installed or in the current folder")
    return Path(spec.origin).resolve()


def _is_dotted(name: str) -> bool:
    return all(map(str.isidentifier, name.split(".")))


def _parts(name: str) -> tuple[str, str]:
    place, _, attribute = name.rpartition(":")
    if name.endswith((".py", ".py:")):
        raise ValueError(f"name the object in the file too, as in {name.removesuffix(':')}:price")
    if not (_is_dotted(attribute) and (place.endswith(".py") or _is_dotted(place))):
        raise ValueError(f"{name!r} is neither file.py:name nor package.module:name")
    if place.endswith(".py"):
        Path(place).stat()  # a missing file is no fault of its code
    return place, attribute


@contextlib.contextmanager
def _loading(place: str) -> Iterator[None]:
    arguments, sys.argv = sys.argv, [place]  # a script may parse its own
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise ValueError(f"there is no module {error.name}, installed or in the current folder") from None
        raise ValueError(f"{place} raised {type(error).__name__} as it loaded: {error}") from None
    finally:
        sys.argv = arguments


def _run_file(path: Path) -> ModuleType:
    """Afresh and under a name of its own, so that it hides no other module; within its package, if it has one."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    name = f"_user_model_{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
    _admit(path.parent)
    if _is_dotted(package := ".".join(path.parent.relative_to(root).parts)):
        name = f"{_module(root, package).__name__}.{name}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _module(folder: Path, name: str) -> ModuleType:
    _admit(folder)
    return importlib.import_module(_alias(folder, name))


def _admit(folder: Path) -> None:
    """The folder goes last on the path, where it hides nothing of ours. What is hidden there gets an alias."""
    importlib.invalidate_caches()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    neighbours = {found.name for found in pkgutil.iter_modules([str(folder)])}
    neighbours |= {name for name in ("bench", "models", "pricing") if any((folder / name).glob("*.py"))}
    if hidden := {name for name in neighbours - {"__main__"} if _lies_elsewhere(name, folder)}:
        _hidden[folder] = hidden
        spec = importlib.machinery.ModuleSpec(_package(folder), None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
        builtins.__import__ = _import  # type: ignore[assignment]


def _lies_elsewhere(name: str, folder: Path) -> bool:
    with contextlib.suppress(ValueError):  # a module with no spec
        spec = importlib.util.find_spec(name)
        places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
        return not any(Path(place).parent.resolve() == folder for place in places)
    return True


def _package(folder: Path) -> str:
    return f"_user_folder_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"


def _alias(folder: Path, name: str) -> str:
    top, _, rest = name.partition(".")
    is_theirs = top in _hidden.get(folder, ()) and (not rest or (folder / top).is_dir())
    return f"{_package(folder)}.{name}" if is_theirs else name


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    """In a user's own files, a neighbour comes before another module of its name."""
    top = name.partition(".")[0]
    folders = [folder for folder, hidden in _hidden.items() if top in hidden]
    if not level and folders and (file := (globals or {}).get("__file__")):
        for folder in sorted(folders, reverse=True):
            if _is_users(Path(file), folder, top) and (alias := _alias(folder, name)) != name:
                module = importlib.import_module(alias)
                if fromlist:
                    module = _ordinary_import(alias, globals, locals, fromlist)
                # A models.py beside them must not stop them from asking for our `models.load`.
                theirs = sys.modules[_alias(folder, top)]
                vars(theirs).setdefault("__getattr__", functools.partial(_from_the_other, top))
                return module if fromlist else theirs
    return _ordinary_import(name, globals, locals, fromlist, level)


def _is_users(file: Path, folder: Path, wanted: str) -> bool:
    """Not so for a library that is installed under the folder, nor for a file that imports its own name."""
    nearest = max((Path(entry) for entry in sys.path if file.is_relative_to(entry)), default=folder)
    is_ours = file.is_relative_to(Path(__file__).parents[1])
    return file.is_relative_to(folder) and folder.is_relative_to(nearest) and not is_ours and file.stem != wanted


def _from_the_other(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module(module), name)
