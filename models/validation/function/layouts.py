"""A model must give a row the same value, whatever else is in the call and whatever was asked before."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from models.box import Box
from models.validation.findings import Finding
from models.validation.function.evidence import Evidence, row_at
from models.validation.function.examinee import Examinee

_FEW_ROWS = (2, 3, 4, 5, 7, 8, 10, 16, 32, 100, 128, 1_000, 1_024)
_ALONE = 48
_PLAINLY = "with plain numbers, in place of arrays"
_ROUNDING = 2e-6  # in single precision, whose sums depend on how rows are blocked


def other_layouts(box: Box, outputs: tuple[str, ...], found: Evidence, model: Examinee, seed: int) -> Iterator[Finding]:
    """Asks again for rows that have been judged. The value may move by rounding, but not out of the tolerance."""
    found = found[found.has_model]
    if not len(found):
        return
    tolerance = found.tolerance[:, :1]
    allowed = np.clip(_ROUNDING * np.abs(found.model).max(axis=1, keepdims=True), tolerance / 10, tolerance)
    for layout, rows in _calls(box, found, model.effort // 4 + 1, np.random.default_rng([seed, 7])):
        ask = model.plainly if layout == _PLAINLY else model.in_one_call
        if (values := ask(found.points[rows])) is None:
            continue
        usual = found.model[:, rows]
        gap = np.nan_to_num(np.abs(values - usual), nan=np.inf, posinf=np.inf)
        is_wrong = (np.abs(values - found.reference[:, rows]) > tolerance) & (found.size[:, rows] <= tolerance)
        if (moved := (gap > allowed) | (is_wrong & (found.noise[:, rows] == 0))).any():
            line, place = np.unravel_index(np.argmax(np.where(moved, gap / tolerance, -1)), gap.shape)
            shown = {"its value": usual[line, place].item(), "its value when so asked": values[line, place].item()}
            reason = f"gives another {outputs[line]} for the same row when it is asked {layout}"
            yield Finding(reason, row_at(found.points, rows[place]) | shown)
            return


def _calls(box: Box, found: Evidence, longest: int, rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
    some = rng.permutation(len(found))[: max(longest // 16, 1)]
    for row in (*np.argsort(-found.share)[:4], *some[:_ALONE]):
        yield "alone", np.array([row])
    yield from ((_PLAINLY, some[[place]]) for place in range(min(len(some), _ALONE // 4)))
    for count in (count for count in _FEW_ROWS if count <= longest):
        yield f"in a call of {count:,} rows", rng.integers(len(found), size=count)
    yield "in another order", some
    yield "again, in reverse", some[::-1]
    yield "among copies of itself", some[:1].repeat(10)
    for name in box.inputs:
        line = found.points.fields[name]
        ordered = some[np.argsort(line[some], kind="stable")]
        yield f"in the order of {name}", ordered[:: max(len(ordered) // 256, 1)]
        for end in (ordered[:16], ordered[-16:], np.flatnonzero(line == line[ordered[0]])[:16]):
            yield f"among rows with much the same {name}", end
    yield f"in a call of {longest:,} rows", rng.integers(len(found), size=longest)
