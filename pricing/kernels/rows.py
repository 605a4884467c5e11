"""Reads trades and market a block at a time, checks them, and turns rates into forward terms.

Every pricer starts here, so growth and discounting are written once.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pricing.kernels import rates
from pricing.kernels.compiler import inline, made_of, stage
from pricing.kernels.elementary import TINY, at_least, exp_or_overflow, log_ratio
from pricing.kernels.intrinsics import fma, on_stack, prefetch
from pricing.kernels.threads import Threaded, threaded

Floats: TypeAlias = NDArray[np.float64]
Block: TypeAlias = Any  # a record with one short array per field
Record: TypeAlias = Any  # one entry of a structured array, whose fields a kernel reads by name
# An input is either one number for all rows, with an empty array, or one array entry per row.
# A kernel's own operand may follow the inputs' arrays.
Scalars: TypeAlias = tuple[float, ...]
Arrays: TypeAlias = tuple[Floats, ...]
# task(start, count, rows, arrays, out) fills `count` columns of `out`, from `start` on.
BlockTask: TypeAlias = Callable[[int, int, Block, Arrays, Floats], None]

BLOCK = 128  # rows; a block and its working space fit in a 32 KB level-1 cache

_CACHE_LINE = 8  # numbers
_CACHED_ROWS = 50_000  # fewer than this are likely to be in a cache already

_RATE = (-100.0, 100.0)
LIMITS = {
    "strike": (0.0, 1e300),
    "expiry": (0.0, 1e4),
    "sign": (-1.0, 1.0),
    "share": (0.0, 1.0),
    "spot": (1e-300, 1e300),
    "vol": (0.0, 1e4),
    "repo": _RATE,
    "collateral": _RATE,
    "funding": _RATE,
    "dividend": _RATE,
}
INPUTS = tuple(LIMITS)
# ln(F/K), vol x sqrt(expiry), and the larger of forward and strike, discounted.
TERMS = ("log_moneyness", "total_vol", "larger_leg")

_LOWEST, _HIGHEST = (np.array(ends) for ends in zip(*LIMITS.values(), strict=True))


def lanes(*names: str, length: int = BLOCK, dtype: type = np.float64) -> np.dtype[np.void]:
    """The layout of a block with the given fields. `all` overlays them, so that one loop can visit each."""
    size = length * np.dtype(dtype).itemsize
    layout: Any = {
        "names": ["all", *names],
        "formats": [(dtype, (len(names), length)), *[(dtype, (length,))] * len(names)],
        "offsets": [0, *range(0, len(names) * size, size)],
    }
    return np.dtype(layout, align=True)


@functools.cache
def record_layout(names: tuple[str, ...]) -> np.dtype[np.void]:
    return np.dtype([(name, np.float64) for name in names], align=True)


def records(shape: int | tuple[int, ...], fields: Mapping[str, Any]) -> NDArray[np.void]:
    """A structured array for a kernel to read by name. Each field is broadcast to the shape."""
    table = np.empty(shape, record_layout(tuple(fields)))
    for name, values in fields.items():
        table[name] = values
    return table


ROWS = lanes(*INPUTS, *TERMS)


_growth_rate, _discount_rate = inline(rates.growth_rate), inline(rates.discount_rate)


@inline
def growth_rate(rows: Block, i: int) -> float:
    return _growth_rate(rows.repo[i], rows.dividend[i])


@inline
def discount_rate(rows: Block, i: int) -> float:
    return _discount_rate(rows.share[i], rows.collateral[i], rows.funding[i])


@stage
def start_rows(scalars: Scalars, count: int, rows: Block) -> None:
    """Spreads the inputs that all rows share; later blocks leave them in place."""
    for column in range(len(scalars)):
        for i in range(min(count, BLOCK)):
            rows.all[column, i] = scalars[column]


@inline
def _fetch_ahead(values: Floats) -> None:
    """Asks for the block after next, so that memory works while the arithmetic does."""
    for offset in range(2 * BLOCK, 3 * BLOCK, _CACHE_LINE):
        prefetch(values.ctypes.data + np.uintp(8 * offset))


@stage
def _copy_within(values: Floats, count: int, lowest: float, highest: float, lane: Floats) -> bool:
    inside = 0
    for i in range(count):
        value = lane[i] = values[i]
        inside += (value >= lowest) & (value <= highest)
    return inside == count


@stage
def load_rows(arrays: Arrays, start: int, count: int, rows: Block) -> bool:
    """Fills a block and its terms. False if an input is past its limits or a term overflows."""
    valid = True
    for column in range(len(_LOWEST)):
        values = arrays[column]
        if values.size:
            if values.size > _CACHED_ROWS:
                _fetch_ahead(values[start:])
            valid &= _copy_within(values[start:], count, _LOWEST[column], _HIGHEST[column], rows.all[column])
    return derive_terms(count, rows) & valid


@stage
def derive_terms(count: int, rows: Block) -> bool:
    for i in range(count):
        spot_moneyness = log_ratio(rows.spot[i], at_least(rows.strike[i], TINY))
        moneyness = fma(growth_rate(rows, i), rows.expiry[i], spot_moneyness)
        rows.log_moneyness[i] = moneyness if rows.strike[i] > 0.0 else math.inf
        rows.total_vol[i] = rows.vol[i] * math.sqrt(rows.expiry[i])
    finite = 0
    for i in range(count):
        spot, strike, growth = rows.spot[i], rows.strike[i], growth_rate(rows, i)
        forward_is_larger = rows.log_moneyness[i] > 0.0
        rate = (growth if forward_is_larger else 0.0) - discount_rate(rows, i)
        rows.larger_leg[i] = (spot if forward_is_larger else strike) * exp_or_overflow(rate * rows.expiry[i])
        finite += rows.larger_leg[i] < math.inf
    return finite == count


@stage
def store(lane: Floats, count: int, out: Floats) -> None:
    for i in range(count):
        out[i] = lane[i]


@stage
def store_all(lines: Floats, count: int, out: Floats, start: int) -> None:
    for line in range(len(out)):
        if out.shape[1] > _CACHED_ROWS:
            _fetch_ahead(out[line, start:])
        store(lines[line], count, out[line, start:])


def row_kernel(worth_threads: int = 2_000) -> Callable[[BlockTask], Threaded]:
    """Makes a kernel from the work on one block. The kernel says whether every row was valid."""

    def decorate(task: BlockTask) -> Threaded:
        on_block = inline(task)

        def on_rows(first: int, last: int, scalars: Scalars, arrays: Arrays, out: Floats) -> bool:
            rows, valid = on_stack(ROWS), True
            start_rows(scalars, last - first, rows)
            for start in range(first, last, BLOCK):
                count = min(BLOCK, last - start)
                valid &= load_rows(arrays, start, count, rows)
                on_block(start, count, rows, arrays, out)
            return valid

        return threaded(grain=BLOCK, worth_threads=worth_threads)(made_of(task)(on_rows))

    return decorate


@row_kernel()
def forward_terms(start: int, count: int, rows: Block, arrays: Arrays, out: Floats) -> None:
    """Writes the three TERMS and the sign of each row to the four rows of `out`."""
    store(rows.log_moneyness, count, out[0, start:])
    store(rows.total_vol, count, out[1, start:])
    store(rows.larger_leg, count, out[2, start:])
    store(rows.sign, count, out[3, start:])
