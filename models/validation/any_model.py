"""Makes a function of named inputs out of whatever a user gives as a model, or as its reference."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from models import folders
from models.box import Box
from models.domain import Fields
from models.features.trades import trade_and_market
from models.functions.calls import raised
from models.functions.loading import load_object, names_an_object
from models.functions.sources import digest_of
from models.functions.subject import Subject
from models.network import Network
from models.surrogates.surrogate import Surrogate
from models.validation import pricers
from models.validation.fingerprint import Sources
from models.validation.function.examinee import Given
from models.validation.function.tensors import Port, TensorModel
from models.validation.products import PRODUCTS
from models.validation.report import About
from pricing.engines.batch import Batch
from pricing.kernels.rows import Floats


def load_pair(model: Any, reference: Any, product: str | None) -> tuple[Given, Given]:
    """The reference is hashed before the model loads, so that its hash does not change with the model."""
    exact = load(reference, product)
    if exact.files:
        about = exact.about()
        exact = dataclasses.replace(exact, about=lambda: about)
    candidate = load(model, product)
    if candidate.files and exact.files:  # the model may use any module that the reference imported, with no sign of it
        shared = exact.files.digests.keys() - {exact.files.wrapper}
        candidate.files.opened.update(str(path) for path in shared if path.suffix == ".py")
    return candidate, exact


def load(given: Any, product: str | None = None) -> Given:
    """A function, a surrogate or a pricer, itself or by its name; a model folder; or an .onnx or .keras file."""
    if not isinstance(given, str | os.PathLike):
        return _of_object(given, getattr(given, "__name__", type(given).__name__), given, product)
    name = os.fspath(given)
    if names_an_object(name) or name.endswith(".py"):
        sources = Sources.of(name)
        named = sources.watch(load_object, name)
        found = sources.watch(_built, named, name)
        return _of_object(found, name, name, product, sources, is_built=found is not named)
    if folders.is_network_file(name):
        return _of_file(name)
    return _of_object(folders.load(name), name, name, product)


def _built(found: Any, name: str) -> Any:
    """A class of pricers or of functions is called with no arguments."""
    if not (isinstance(found, type) and any({"price", "__call__"} & vars(base).keys() for base in found.__mro__)):
        return found
    try:
        return found()
    except (Exception, SystemExit) as error:
        raise ValueError(f"{name} {raised(error)} as it loaded") from None


def _of_object(
    found: Any, name: str, original: Any, product: str | None, sources: Sources | None = None, is_built: bool = False
) -> Given:
    for_workers = functools.partial(_Reloaded, original, product)
    about: Callable[[], About] = sources.record if sources else About
    if isinstance(found, Surrogate | Network):
        digest = found.hash if isinstance(found, Surrogate) else found.model.hash
        about = functools.partial(pricers.describe, found.model.recipe, digest)
    if isinstance(found, Surrogate):
        values, spread = functools.partial(_learnt, found), functools.partial(_spread, found)
        return Given(name, lambda _: values, for_workers, about, box=found.box, spread=spread, is_ours=True)
    if callable(getattr(found, "price", None)):
        candidate = pricers.Candidate(name, found)
        over = functools.partial(_priced_over, candidate, pricers.product_of([candidate], product).name)
        return Given(name, over, for_workers, about, sources, is_ours=not candidate.is_foreign)
    if not callable(found):
        raise ValueError(f"{name} is neither a function nor an object with price(trade, market)")
    fingerprints: list[str] = []

    def checked(box: Box) -> Callable[..., Any]:
        fingerprints.append(Subject(found, box).fingerprint)  # which also checks its arguments
        return found

    if sources is None:
        return Given(name, checked, checked, lambda: About(hash=fingerprints[0]))
    return Given(name, checked, for_workers if is_built else lambda _: name, about, sources)


def _of_file(name: str) -> Given:
    path, box = Path(name), None
    path.stat()  # before a slow import
    files = {str(path)}
    if path.suffix.lower() == ".onnx":
        from models.validation.function import onnx_model

        model, box, weights = onnx_model.load(path)
        files |= weights
    else:
        from models.tf import saved

        ports, run = saved.load(path)
        model = TensorModel(path.name, [Port(*port) for port in ports], run)
    digests = {Path(file).name: digest_of(Path(file)) for file in sorted(files)}
    combined = hashlib.sha256("".join(digests.values()).encode()).hexdigest()
    about = About(hash=combined if len(digests) > 1 else digests[path.name], files=digests)
    return Given(name, model.over, functools.partial(_Reloaded, name, None), lambda: about, box=box)


class _Reloaded:
    """A function that loads what it stands for in whichever process first calls it."""

    def __init__(self, given: Any, product: str | None, box: Box) -> None:
        self._arguments = given, product, box
        self.__name__ = str(given) if isinstance(given, str) else type(given).__name__

    @functools.cached_property
    def _function(self) -> Callable[..., Any]:
        given, product, box = self._arguments
        return load(given, product).over(box)

    def __call__(self, /, **fields: Any) -> Any:
        return self._function(**{name: np.atleast_1d(value) for name, value in fields.items()})


class _Outputs(dict[str, Any]):
    status: Any = None


def _learnt(surrogate: Surrogate, /, **fields: Any) -> _Outputs:
    result = surrogate(**fields)
    found = _Outputs(zip(surrogate.outputs, np.reshape(result.value, (-1, len(surrogate.outputs))).T, strict=True))
    found.status = result.status
    return found


def _spread(surrogate: Surrogate, fields: Fields) -> Floats:
    return np.reshape(surrogate(**fields).spread, (-1, len(surrogate.outputs))).T


def _priced_over(candidate: pricers.Candidate, product: str, box: Box) -> Callable[..., Any]:
    """The inputs must be the fields of the product's trade, and of a market."""
    build = functools.partial(trade_and_market, make=PRODUCTS[product].make, dynamics=PRODUCTS[product].dynamics)
    try:
        Batch(*build(box.at(box.cover(64, 0)).fields)).terms()
    except (KeyError, TypeError, ValueError) as error:
        fields = ", ".join(dict.fromkeys(["kind", "csa", *PRODUCTS[product].ranges, "dividend"]))
        raise ValueError(
            f"{candidate.name} prices trades, so the inputs must describe one, with the names {fields}: {error}"
        ) from None

    def priced(**fields: Any) -> Any:
        result = candidate.pricer.price(*build(fields))
        return SimpleNamespace(price=result.price, **{x: getattr(result, x, None) for x in ("std_error", "status")})

    return priced
