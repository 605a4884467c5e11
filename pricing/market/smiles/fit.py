"""Sequential quadratic programming: each round reweighs the quotes, and constrains the points that allow arbitrage."""

from typing import Any

import numpy as np
import piqp
from scipy import sparse

from pricing.kernels.rows import Floats
from pricing.market.smiles.constraints import Constraints, Rows
from pricing.market.smiles.knots import knots_for, shared_knots
from pricing.market.smiles.splines import Splines, end_to_end
from pricing.market.smiles.targets import Targets

DEBUG = False
_MOST_KNOTS = {True: 32, False: 64}  # among a smile's quotes, with spreads and without
_SMOOTHING = 1.0  # against squared misses, in half spreads
_FLATTENING = 1e-2
_PUSH = 20.0  # the cost of lying a half spread outside a quote
_FLOOR = 0.5  # of the least variance that is quoted, then or later
_FITTING_ROUNDS, _ROUNDS = 10, 40  # the later ones only clear arbitrage
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


def fit(targets: Targets, lift: float) -> tuple[Splines, Floats]:
    """The splines and their coefficients. `lift` is in units of the last smile's variance at the money."""
    k, rough = targets.k, targets.rough
    shared = shared_knots(k, rough)
    knots = [
        knots_for(k[rows], rough[rows], _MOST_KNOTS[bool(spreads)], shared)
        for rows, spreads in zip(targets.rows, targets.has_spreads, strict=True)
    ]
    units = np.array([np.interp(0.0, k[rows], rough[rows]) for rows in targets.rows])
    splines = Splines(knots, units, lift * units[-1])
    firsts = [rows.start for rows in targets.rows]
    quoted = np.column_stack([k[firsts], np.maximum.reduceat(k, firsts)])
    floors = _FLOOR * np.minimum.accumulate(np.minimum.reduceat(targets.variance, firsts)[::-1])[::-1]
    floors = (floors / units)[splines.smile]  # a spline is no lower than its coefficients
    constraints = Constraints(splines, quoted)
    columns, basis, _ = splines.rows_in(splines.pieces.find(targets.smile, k), k)
    values = Rows(columns, basis[:, 0], targets.variance)
    roughness = _roughness(splines, targets, quoted)
    terms = _matrix([values, roughness], splines.count)
    transposed, aims = terms.T.tocsr(), np.append(values.lowest, roughness.lowest)

    flat = (np.maximum.accumulate(units) * 1.001 ** np.arange(len(units)) / units)[splines.smile]
    coefficients, fitted = flat, (terms @ flat)[: len(k)]
    for done in range(_ROUNDS):
        weights, is_fitting = np.append(targets.weights, np.ones(len(roughness.lowest))), done < _FITTING_ROUNDS
        weighted = sparse.csr_array((terms.data * np.repeat(weights, 4), terms.indices, terms.indptr), terms.shape)
        gradient = transposed @ (weights * (terms @ coefficients - aims)) * is_fitting
        quote, inward, outside, trust = (line[: None if is_fitting else 0] for line in targets.edges(fitted))
        edges = Rows(columns[quote], values.weights[quote] * inward[:, None], outside)
        step = _step(transposed @ weighted, gradient, constraints.rows(coefficients), edges, _PUSH * trust, floors - coefficients if done else floors - np.inf, coefficients)
        step = (flat - coefficients) / 4 if step is None else step
        coefficients = np.maximum(coefficients + step, floors)
        before, fitted = fitted, (terms @ coefficients)[: len(k)]
        is_clear = constraints.watch(coefficients)
        if DEBUG: print(done, [int(x.sum()) for x in constraints._faults(coefficients)[1:]], constraints._points.shape[1], constraints._kept.sum(), len(quote), 'g', constraints._faults(coefficients)[0][0].min().round(4), 'step', np.abs(step).max().round(4), 'move', np.abs((fitted-before)/targets._unit).max())
        if is_clear and (done >= _FITTING_ROUNDS - 1 or (done and targets.is_settled(fitted - before))):
            return splines, coefficients
        if is_fitting:
            targets.reweigh(fitted)
    if DEBUG is not None: print("CLEARED")
    return splines, constraints.cleared(coefficients, flat)


def _roughness(splines: Splines, targets: Targets, quoted: Floats) -> Rows:
    """Their squares sum to the integral, over deviations, of the bend and its change: the density's roughness."""
    is_piece = np.diff(splines.smile) == 0
    smile, length = (np.repeat(line[is_piece], 2) for line in (splines.smile[1:], np.diff(splines.knots)))
    k = np.repeat(splines.knots[:-1][is_piece], 2) + length * np.resize(_GAUSS, len(length))
    nearest = end_to_end(smile, k.clip(quoted[smile, 0], quoted[smile, 1]))
    deviation = np.sqrt(np.interp(nearest, end_to_end(targets.smile, targets.k), targets.rough))[:, None]
    columns, basis, _ = splines.rows_in(splines.pieces.find(smile, k), k)
    span = length[:, None] / deviation / 2
    change = (basis[1::2, 2] - basis[::2, 2]) * np.sqrt(3 / (span[::2] + span[1::2]))
    lines = [basis[:, 2] * np.sqrt(span), change, (basis[:, 1] / deviation * np.sqrt(_FLATTENING * span))[::2]]
    weights = np.sqrt(_SMOOTHING) * np.concatenate(lines)
    return Rows(np.concatenate([columns, columns[::2], columns[::2]]), weights, np.zeros(len(weights)))


def _matrix(parts: list[Rows], width: int) -> Any:
    sizes = np.repeat([part.columns.shape[1] for part in parts], [len(part.lowest) for part in parts])
    data, columns = (np.concatenate([part[field].ravel() for part in parts]) for field in (1, 0))
    return sparse.csr_array((data, columns, np.append(0, np.cumsum(sizes)).astype(np.int32)), (len(sizes), width))


def _step(hessian: Any, gradient: Floats, hard: Rows, soft: Rows, costs: Floats, least: Floats, scale: Floats) -> Floats | None:
    """Each soft row may fall short, at its cost. None if the solver finds no answer."""
    count, size = len(gradient), len(gradient) + len(costs)
    slacks = np.arange(count, size, dtype=np.int32)[:, None]
    soft = Rows(np.hstack([soft.columns, slacks]), np.hstack([soft.weights, np.ones(slacks.shape)]), soft.lowest)
    starts = np.pad(hessian.indptr, (0, len(costs)), "edge")
    hessian = sparse.csc_matrix((hessian.data, hessian.indices, starts), (size, size))  # it is symmetric
    hessian.sort_indices()
    rows, lowest = sparse.csc_matrix(_matrix([hard, soft], size)), np.append(hard.lowest, soft.lowest)
    rows.sum_duplicates()
    solver = piqp.SparseSolver()
    solver.settings.eps_abs = 1e-6
    solver.settings.eps_duality_gap_abs = solver.settings.eps_duality_gap_rel = 1e-5
    solver.settings.max_iter = 60
    solver.settings.infeasibility_threshold = 1e9
    bounds = np.append(least, np.zeros(len(costs)))
    solver.setup(hessian, np.append(gradient, costs), G=rows, h_l=lowest, h_u=np.full(len(lowest), np.inf), x_l=bounds)
    status = solver.solve()
    if DEBUG: print('   ', status, solver.result.info.iter)
    step = solver.result.x[:count].copy()
    return step if status in (piqp.PIQP_SOLVED, piqp.PIQP_MAX_ITER_REACHED) and np.isfinite(step).all() else None
