"""One round's quadratic programme, solved by PIQP's sparse interior-point method."""

from typing import Any, NamedTuple

import numpy as np
import piqp
from scipy import sparse

from pricing.kernels.rows import Floats

_COST_SCALE = 1e-3  # brings the multipliers near 1
_SETTINGS = {
    "eps_abs": 1e-6,
    "eps_duality_gap_abs": 1e-6,
    "eps_duality_gap_rel": 1e-5,
    "max_iter": 60,
    "preconditioner_iter": 0,  # rows and steps are already relative, and its own scaling costs iterations
}


class Rows(NamedTuple):
    """Each row is the sum of `weights` times the coefficients at `columns`, and is measured against its `aim`."""

    columns: Any
    weights: Floats
    aim: Floats


def matrix(parts: list[Rows], width: int) -> Any:
    sizes = np.repeat([part.columns.shape[1] for part in parts], [len(part.aim) for part in parts])
    data, columns = (np.concatenate([part[field].ravel() for part in parts]) for field in (1, 0))
    return sparse.csr_matrix((data, columns, np.append(0, np.cumsum(sizes)).astype(np.int32)), (len(sizes), width))


def best_step(
    start: Floats, hessian: Any, gradient: Floats, floors: Floats, hard: Rows, soft: Rows, costs: Floats
) -> Floats | None:
    """The step in which each row reaches its aim, or a soft one falls short at its cost. None if none is found."""
    count, size = len(start), len(start) + len(costs)
    slacks = np.arange(count, size, dtype=np.int32)[:, None]
    soft = Rows(np.hstack([soft.columns, slacks]), np.hstack([soft.weights, np.ones(slacks.shape)]), soft.aim)
    scale, aims = np.append(start, np.ones(len(costs))), np.append(hard.aim, soft.aim)
    rows = matrix([hard, soft], size)
    rows.data *= scale[rows.indices]
    rows.sum_duplicates()
    hessian.sort_indices()
    data = _COST_SCALE * hessian.data * start[hessian.indices] * np.repeat(start, np.diff(hessian.indptr))
    starts = np.append(hessian.indptr, np.full(len(costs), hessian.nnz, np.int32))
    solver = piqp.SparseSolver()
    for name, value in _SETTINGS.items():
        setattr(solver.settings, name, value)
    solver.setup(
        sparse.csc_matrix((data, hessian.indices, starts), (size, size)),
        _COST_SCALE * np.append(gradient, costs) * scale,
        G=rows.tocsc(),
        h_l=aims,
        h_u=np.full(len(aims), np.inf),
        x_l=np.append(floors / start - 1, np.zeros(len(costs))),
    )
    is_usable = solver.solve() in (piqp.PIQP_SOLVED, piqp.PIQP_MAX_ITER_REACHED)
    step = start * solver.result.x[:count]
    return step if is_usable and np.isfinite(step).all() else None
