"""Hands a reference pricer the rows outside a network's domain, and answers in the caller's own rows."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pricing import Status
from pricing.engines.batch import Batch
from pricing.kernels.rows import Floats


def fall_back(
    ask: Callable[..., Any], batch: Batch, outside: NDArray[np.bool_], lines: dict[str, Floats]
) -> tuple[NDArray[np.int8] | None, Floats | None]:
    """Overwrites those rows of `lines`, which are named as the answer's fields are.

    Returns each row's status and, if the reference states them, each line's standard errors. Those of the
    network's own rows are 0, since nothing is sampled for them.
    """
    if not outside.any():
        return None, None
    try:
        answer = ask(*batch.subset(outside))
    except ValueError as error:
        renumber = functools.partial(_callers_row, batch, np.flatnonzero(outside))
        error.args = (re.sub(r"\brow (\d+)\b", renumber, str(error)),)
        raise
    codes = np.zeros(batch.count, np.int8)
    codes[outside] = np.where(answer.status == Status.OK, Status.FALLBACK, answer.status)
    for name, line in lines.items():
        line[outside] = getattr(answer, name)
    if answer.std_error is None:
        return codes, None
    errors = np.zeros((len(lines), batch.count))
    for name, line in zip(lines, errors, strict=True):
        line[outside] = getattr(answer.std_error, name, answer.std_error)  # Greeks have one for each field
    return codes, errors


def _callers_row(batch: Batch, positions: NDArray[np.intp], named: re.Match[str]) -> str:
    position = int(positions[int(named[1])])
    row = tuple(map(int, np.unravel_index(position, batch.shape))) if len(batch.shape) > 1 else position
    return f"row {row}" + ("" if batch.index is None else f" (index {batch.index[position]})")
