"""Lines up a trade and a market as flat columns for the kernels, and gives results their shape back."""

import dataclasses
import math
import sys
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pricing.inputs.fields import NO_ARRAY, SCALAR, Column, Field, as_numbers, check_limits, flat, is_series, read_only
from pricing.kernels.greeks import GREEKS, greeks_of_partials
from pricing.kernels.rows import INPUTS, LIMITS, Floats, forward_terms
from pricing.kernels.threads import Threaded
from pricing.market.market import Market
from pricing.products.option import Csa, Option
from pricing.results import Greeks, Prices, Status, Unsupported, Values

MAX_ROWS = 500_000_000
_POOLED_NUMBERS = 2**22
_POSITIONS = {name: position for position, name in enumerate(INPUTS)}


def require(pricer: str, trade: Any, market: object, *supported: type, nonlinear: bool = False) -> None:
    if type(trade) not in supported:  # a subclass may pay something else
        raise Unsupported(f"{pricer} cannot take a trade of type {type(trade).__name__}")
    if type(trade.csa) is Csa and not nonlinear:
        raise Unsupported(f"{pricer} cannot take a CSA with thresholds; Pde can, for European options")
    if not isinstance(market, Market):
        raise Unsupported(f"{pricer} needs a Market, not {type(market).__name__}")


class Batch:
    """The rows of a trade and a market, broadcast together. Scalars are never spread into arrays."""

    __slots__ = ("arrays", "columns", "count", "extras", "index", "market", "scalars", "shape", "trade")

    def __init__(self, trade: Option, market: Market, **extras: Field) -> None:
        """`extras` are further numbers for each row."""
        self.trade, self.market = trade, market
        rows = market.rows if trade.rows == SCALAR else trade.rows
        if 0 <= rows <= MAX_ROWS and market.rows in (rows, SCALAR) and not (extras or trade.indexes or market.indexes):
            self.columns, self.extras, self.index = trade.columns + market.columns, trade.extras, None
            self.scalars, self.arrays = trade.scalars + market.scalars, trade.arrays + market.arrays
            self.shape: tuple[int, ...] = (rows,)
            self.count = rows
        else:
            self._broadcast(extras)

    def _broadcast(self, extras: dict[str, Field]) -> None:
        trade, market = self.trade, self.market
        self.columns = columns = trade.columns + market.columns_at(*trade.columns[:2])
        self.extras = {**trade.extras, **{name: as_numbers(name, value) for name, value in extras.items()}}
        self.shape = shape = self._common_shape()
        self.count = math.prod(shape)
        if self.count > MAX_ROWS:
            raise ValueError(f"the fields broadcast to {shape}, past the limit of {MAX_ROWS:,} rows in a call")
        indexes = {**trade.indexes, **market.indexes, **{name: v.index for name, v in extras.items() if is_series(v)}}
        self.index = _common_index(indexes, shape) if indexes else None
        self.scalars = tuple([column if type(column) is float else 0.0 for column in columns])
        self.arrays = tuple([NO_ARRAY if type(column) is float else flat(column, shape) for column in columns])

    def _common_shape(self) -> tuple[int, ...]:
        columns: tuple[Any, ...] = (*self.columns, *self.extras.values())
        shapes = {column.shape for column in columns if type(column) is not float}
        if len(shapes) <= 1:
            return shapes.pop() if shapes else ()
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            named = zip((*self.trade.FIELDS, *self.market.FIELDS, *self.extras), columns, strict=True)
            listed = ", ".join(f"{name} {np.shape(column)}" for name, column in named if np.ndim(column))
            raise ValueError(f"these shapes do not broadcast together: {listed}") from None

    def run(self, kernel: Threaded, outputs: int, operand: Floats | None = None) -> Floats:
        """Runs a kernel that reads these rows, and any operand of its own. Each output is a row of the result."""
        shape = (outputs, self.count)
        out = np.empty(shape) if outputs * self.count < _POOLED_NUMBERS else _pooled(shape)
        arrays = self.arrays if operand is None else (*self.arrays, read_only(operand.reshape(-1)))
        if not kernel(self.scalars, arrays, out):
            self.raise_fault()
        return out

    def terms(self) -> Floats:
        """ln(F/K), total vol, the larger of forward and strike discounted, and the sign, for each row."""
        return self.run(forward_terms, 4)

    def column(self, name: str) -> Floats:
        """One of the kernels' inputs, with an entry for each row."""
        position = INPUTS.index(name)
        array = self.arrays[position]
        return array if array.size else np.broadcast_to(self.scalars[position], self.count)

    def compact(self, name: str, rows: Any = slice(None)) -> Column:
        """Any column, on some rows; but one number, if that is how it was given."""
        if name in self.extras:
            return self.extras[name] if type(self.extras[name]) is float else self.extra(name)[rows]
        position = _POSITIONS[name]
        return self.scalars[position] if type(self.columns[position]) is float else self.arrays[position][rows]

    def extra(self, name: str) -> Floats:
        return flat(read_only(np.asarray(self.extras[name])), self.shape or (1,))

    def all_columns(self) -> list[Floats]:
        return [self.column(name) for name in INPUTS]

    def subset(self, chosen: NDArray[np.bool_]) -> tuple[Any, Market]:
        """The chosen rows, as a trade and a market of their own. Curves and surfaces stay whole."""

        shared = self.trade.SHARED_LISTS

        def picked(owner: Any) -> Any:
            given = {field.name: getattr(owner, field.name) for field in dataclasses.fields(owner)}
            rows = {name: value for name, value in given.items() if np.ndim(value) and name not in shared}
            changes = {name: np.broadcast_to(np.asarray(v), self.shape).reshape(-1)[chosen] for name, v in rows.items()}
            return dataclasses.replace(owner, **changes, **{n: picked(v) for n, v in given.items() if type(v) is Csa})

        return picked(self.trade), picked(self.market)

    def raise_fault(self) -> NoReturn:
        """Names what a kernel found wrong."""
        fields = [(owner, name) for owner in (self.trade, self.market) for name in owner.FIELDS]
        for (owner, name), column, limits in zip(fields, self.columns, LIMITS.values(), strict=True):
            is_numeric_series = name in owner.indexes and getattr(owner, name).dtype.kind in "fiu"
            check_limits(name, getattr(owner, name).astype(float) if is_numeric_series else column, limits)
        terms = np.empty((4, self.count))
        forward_terms(self.scalars, self.arrays, terms)
        row = int(np.argmin(np.isfinite(terms[2])))
        raise ValueError(
            f"the rates overflow the discounted forward or strike in row {row}, where expiry is "
            f"{self.column('expiry')[row]:g}; rates are decimals and expiries are years"
        )

    def shaped(self, values: NDArray[Any]) -> Values:
        if not self.shape:
            return values.item()
        if self.index is not None:
            return sys.modules["pandas"].Series(values, index=self.index, copy=False)
        return values if len(self.shape) == 1 else values.reshape(self.shape)

    def statuses(self, codes: NDArray[np.int8] | None = None) -> Values:
        shaped = self.shaped(np.zeros(self.count, np.int8) if codes is None else codes)
        return shaped if self.shape else Status(shaped)

    def prices(self, price: Floats, codes: NDArray[np.int8] | None = None, std_error: Floats | None = None) -> Prices:
        return Prices(self.shaped(price), self.statuses(codes), None if std_error is None else self.shaped(std_error))

    def chain_rule(self, partials: Floats) -> Floats:
        """The price and the Greeks, from a pricer's six PARTIALS."""
        return self.run(greeks_of_partials, 1 + len(GREEKS), partials)

    def greeks(self, lines: Floats, codes: NDArray[np.int8] | None = None, std_error: Greeks | None = None) -> Greeks:
        return Greeks(*map(self.shaped, lines), status=self.statuses(codes), std_error=std_error)  # type: ignore[misc]


def _pooled(shape: tuple[int, int]) -> Floats:
    """malloc gives a large block back to the system, which must then clear it again. Arrow's pool reuses it."""
    import pyarrow

    return np.frombuffer(pyarrow.allocate_buffer(8 * math.prod(shape))).reshape(shape)


def _common_index(indexes: dict[str, Any], shape: tuple[int, ...]) -> Any:
    (first, index), *others = indexes.items()
    for name, other in others:
        if not other.equals(index):
            raise ValueError(f"{first} and {name} are Series on different indexes; align them first")
    if shape != (len(index),):
        raise ValueError(f"{first} is a Series of {len(index)} rows, but the fields broadcast to {shape}")
    return index
