"""What pricers return, and the interface they share."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from pricing.kernels.status import Status as Status

# A float for scalar inputs, a Series if any input was one, and otherwise an array of the broadcast shape.
Values: TypeAlias = Any

_SHOWN = 4  # entries of an array, in a repr


def brief(value: Any) -> str:
    """A field in a few characters, however many rows it has."""
    if isinstance(value, float):
        return f"{value:.10g}"
    if not np.ndim(value):
        return repr(value.item() if isinstance(value, np.generic) else value)
    array = np.asarray(value)
    if array.ndim == 1 and array.size <= _SHOWN:
        return f"[{', '.join(map(brief, array))}]"
    ends = f": {brief(array.flat[0])} ... {brief(array.flat[-1])}" if array.size else ""
    return f"<{' x '.join(f'{n:,}' for n in array.shape)} rows{ends}>"


class Result:
    """What all results share."""

    __slots__ = ()
    status: Values

    def _columns(self) -> dict[str, Values]:
        columns = {}
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if not isinstance(value, Result):
                columns[field.name] = value
            elif field.name == "std_error":
                columns |= {f"{name}_std_error": v for name, v in value._columns().items() if name != "status"}
            else:
                columns |= {
                    name: v for name, v in value._columns().items() if name not in (*columns, "price_std_error")
                }
        return {name: value for name, value in columns.items() if value is not None}

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each result, and statuses by name. A Series' index is kept."""
        import pandas as pd

        shape, index = np.shape(self.status), getattr(self.status, "index", None)
        if len(shape) > 1:
            index = pd.MultiIndex.from_product([range(length) for length in shape])
        columns = {name: np.ravel(value) for name, value in self._columns().items()}
        columns["status"] = pd.Categorical.from_codes(columns["status"], [status.name for status in Status])
        return pd.DataFrame(columns, index)

    def __repr__(self) -> str:
        codes, counts = np.unique(self.status, return_counts=True)
        tally = [
            f"{count:,} " * bool(np.ndim(self.status)) + Status(code).name
            for code, count in zip(codes, counts, strict=True)
        ]
        columns = [f"{name}={brief(value)}" for name, value in self._columns().items() if name != "status"]
        shown = columns[:_SHOWN] + ["..."] * (len(columns) > _SHOWN)
        return f"{type(self).__name__}({', '.join(shown)}, status={' and '.join(tally) or None})"


class Unsupported(ValueError):
    """The pricer cannot price this kind of trade or market."""


@dataclass(slots=True, eq=False, repr=False)
class Prices(Result):
    """Prices in the currency of spot and strike. Only simulations have a `std_error`."""

    price: Values
    status: Values
    std_error: Values = None


@dataclass(slots=True, eq=False, repr=False)
class Greeks(Result):
    """Derivatives of the price, per unit of each input: vega is per 1.00 of vol, and a rho per 1.00 of its rate.

    Theta is per year that passes, with the row's own vol and zero rates held. A simulation's `std_error`
    is another Greeks.
    """

    price: Values
    delta: Values
    gamma: Values
    vega: Values
    theta: Values
    vanna: Values
    volga: Values
    rho_repo: Values
    rho_collateral: Values
    rho_funding: Values
    rho_dividend: Values
    status: Values
    std_error: "Greeks | None" = None


@dataclass(slots=True, eq=False, repr=False)
class ImpliedVols(Result):
    """Vols are decimal. `bound` is the price bound, in currency, that a quote breaks, and NaN where it breaks none."""

    vol: Values
    status: Values
    bound: Values


class Pricer(Protocol):
    """Anything that prices a trade in a market: an engine, a network, or an object of your own."""

    def price(self, trade: Any, market: Any) -> Prices: ...
