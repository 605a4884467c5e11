"""Finds the models that users name, and asks them for prices without trusting them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models import network
from models.functions.loading import load_object, names_an_object
from models.recipes import Recipe
from models.validation.fingerprint import Sources
from models.validation.products import EUROPEAN, PRODUCTS, Product
from models.validation.report import About
from pricing import Market, Status, Unsupported
from pricing.engines.batch import Batch
from pricing.kernels.rows import Floats

DEFAULT_MODELS = ("ann", "ensemble", "paper-ann")
DECIDING_BY_DEFAULT = "ensemble"

_OF_A_FUNCTION = "; to sign off a function, give a reference"


class ModelFault(ValueError):
    """A model raised, or answered with something other than one price for each row."""


@dataclass(frozen=True)
class Answer:
    price: Floats
    status: NDArray[np.int8]
    std_error: Floats | None = None

    def __getitem__(self, rows: Any) -> "Answer":
        return Answer(self.price[rows], self.status[rows], None if self.std_error is None else self.std_error[rows])

    @property
    def by_model(self) -> NDArray[np.bool_]:
        """The rows that the model did not hand to its fallback."""
        return self.status != Status.FALLBACK


@dataclass(frozen=True)
class Candidate:
    """A model under test."""

    name: str
    pricer: Any
    about: About = field(default_factory=About)
    decides: bool = True
    settings: dict[str, Any] = field(default_factory=dict)  # passed to one of our own pricers
    sources: Sources | None = None  # of a user's own model

    def described(self) -> About:
        """`about`, with a hash of all that the model has read so far: it may load its weights as it first prices."""
        return self.sources.record() if self.sources else self.about

    def call(self, method: str, trade: Any, market: Market) -> Any:
        if not hasattr(self.pricer, method):
            raise Unsupported(f"{self.name} has no method {method}(trade, market)")
        bound = getattr(self.pricer, method)
        if not self.is_foreign:  # our own errors are about the inputs, and already say so
            return bound(trade, market, **self.settings)
        try:
            return self.sources.watch(bound, trade, market) if self.sources else bound(trade, market)
        except (Exception, SystemExit) as error:
            raise ModelFault(f"{self.name} raised {type(error).__name__}: {error}") from None

    @property
    def is_foreign(self) -> bool:
        return type(self.pricer).__module__.partition(".")[0] not in ("pricing", "models")

    def ask(self, trade: Any, market: Market) -> Answer:
        shape, result = Batch(trade, market).shape, self.call("price", trade, market)
        if not hasattr(result, "price"):
            raise ModelFault(f"{self.name} returned a {type(result).__name__}, which has no .price")
        status, std_error = (getattr(result, name, None) for name in ("status", "std_error"))
        codes = np.zeros(shape) if status is None else status if np.ndim(status) else np.full(shape, status)
        return Answer(
            self.checked("price", result.price, shape),
            np.nan_to_num(self.checked("status", codes, shape), nan=-1).clip(-1, 127).astype(np.int8),
            None if std_error is None else self.checked("std_error", std_error, shape),
        )

    def checked(self, what: str, values: Any, shape: tuple[int, ...]) -> Floats:
        try:
            array = np.asarray(values).astype(float, casting="same_kind", copy=False)
        except (TypeError, ValueError):
            raise ModelFault(f"{self.name} returned a .{what} that is not an array of real numbers") from None
        if np.ma.isMaskedArray(values):  # what lies under a mask is no answer
            array = np.where(np.ma.getmaskarray(values), np.nan, array)
        if array.shape != shape:
            raise ModelFault(f"{self.name} returned a .{what} of shape {array.shape} for trades of shape {shape}")
        return array


def candidates(names: Sequence[str] | None, product: str | None = None) -> list[Candidate]:
    """With no names, the shipped networks for the product."""
    if names:
        return [load(name) for name in dict.fromkeys(names)]
    if (tested := product_of([], product)) is not EUROPEAN:
        return [load(tested.name)]
    return [load(name, decides=name == DECIDING_BY_DEFAULT) for name in DEFAULT_MODELS]


def product_of(chosen: Sequence[Candidate], name: str | None) -> Product:
    """A network knows its product. For other models it is `name`, or by default European."""
    known = {c.pricer.feature_map.product for c in chosen if isinstance(c.pricer, network.Network)} | ({name} - {None})
    if len(known) > 1:
        raise ValueError(f"one run tests one product, but these are for {' and '.join(sorted(map(str, known)))}")
    if name is not None and name not in PRODUCTS:
        raise ValueError(f"product must be one of {', '.join(PRODUCTS)}, not {name!r}")
    return PRODUCTS[str(known.pop())] if known else EUROPEAN


def load(model: Any, decides: bool = True) -> Candidate:
    """A shipped name, a model folder, `file.py:object`, `package.module:object`, or a pricer itself."""
    if not isinstance(model, str | os.PathLike):
        if isinstance(model, type) or not callable(getattr(model, "price", None)):
            wanted = "a model is a name, a folder or an object with price(trade, market)"
            raise ValueError(f"{wanted}, not {model!r}{_OF_A_FUNCTION * callable(model)}")
        return _candidate(type(model).__name__, model, decides)
    name = os.fspath(model)
    if names_an_object(name):
        sources = Sources.of(name)
        pricer = sources.watch(_user_object, name)
        return Candidate(name, pricer, sources.record(), decides, sources=sources)
    if name.endswith(".py"):
        raise ValueError(f"name the object in the file too, as in {name}:model")
    from models import folders  # which pricing a book with our engines need not wait for

    if folders.is_network_file(name):
        raise _no_pricer(name, "is a bare network")
    if folders.is_surrogate(model):
        raise _no_pricer(name, "holds a learnt function")
    return _candidate(name, network.load(model), decides)


def _no_pricer(model: str, what: str) -> ValueError:
    return ValueError(
        f"{model} {what}, and no pricer of our products. To sign it off, give a reference to validate; to price trades "
        "with it, wrap it in an object with price(trade, market), and name that as file.py:object"
    )


def _candidate(name: str, pricer: Any, decides: bool) -> Candidate:
    about = describe(pricer.model.recipe, pricer.model.hash) if isinstance(pricer, network.Network) else About()
    return Candidate(name, pricer, about, decides)


def describe(recipe: Recipe, weights_hash: str | None) -> About:
    sizes = recipe.members, recipe.samples, recipe.epochs, recipe.seed
    return About(recipe.name, recipe.architecture.hidden, *sizes, weights_hash)


def _user_object(name: str) -> Any:
    found, (place, _, attribute) = load_object(name), name.rpartition(":")
    try:
        found = found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise ValueError(f"{place} raised {type(error).__name__} as it loaded: {error}") from None
    if not callable(getattr(found, "price", None)):
        hint = _OF_A_FUNCTION * callable(found)
        raise ValueError(f"{place} has no object {attribute!r} with a method price(trade, market){hint}")
    return found
