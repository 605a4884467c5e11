"""Sequential quadratic programming: each round reweighs the quotes, and constrains the points that allow arbitrage."""

import numpy as np

from pricing.kernels.rows import Floats
from pricing.market.smiles.constraints import Constraints
from pricing.market.smiles.knots import knots_for, shared_knots
from pricing.market.smiles.programme import Rows, best_step, matrix
from pricing.market.smiles.splines import Splines, end_to_end
from pricing.market.smiles.targets import Targets

_MOST_KNOTS = {True: 32, False: 64}  # among a smile's quotes, with spreads and without
_FLATTENING = 1e-2  # a wing levels off over about ten deviations
_STIFF_WINGS = 5.0  # the bend at the last of some plain vols is mostly their noise, and must not carry on
_FLOOR = 0.5  # of the least variance that is quoted, then or later
_NEAR_FLOOR = 1.5
_FLAT_RISE = 1.0001
_FITTING_ROUNDS, _ROUNDS = 12, 40  # the later ones only clear arbitrage
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


def fit(targets: Targets, lift: float) -> tuple[Splines, Floats]:
    """The splines and their coefficients. `lift` is in units of the last smile's variance at the money."""
    k, rough, shared = targets.k, targets.rough, shared_knots(targets.k, targets.rough)
    knots = [
        knots_for(k[rows], rough[rows], _MOST_KNOTS[bool(has_spreads)], shared)
        for rows, has_spreads in zip(targets.rows, targets.has_spreads, strict=True)
    ]
    units = targets.at_the_money
    splines = Splines(knots, units, lift * units[-1])
    floors = _FLOOR * np.minimum.accumulate(np.minimum.reduceat(targets.variance, targets.firsts)[::-1])[::-1]
    rising = _FLAT_RISE ** np.arange(len(units))
    flat = np.maximum.accumulate(units / rising) * rising
    return splines, _solve(splines, targets, (floors / units)[splines.smile], (flat / units)[splines.smile])


def _solve(splines: Splines, targets: Targets, floors: Floats, flat: Floats) -> Floats:
    """From flat smiles, which allow no arbitrage. Floors on the coefficients are floors on the splines."""
    constraints, roughness = Constraints(splines, targets.times, targets.quoted), _roughness(splines, targets)
    columns, basis, _ = splines.rows_in(splines.pieces.find(targets.smile, targets.k), targets.k)
    terms = matrix([Rows(columns, basis[:, 0], targets.variance), roughness], splines.count)
    weighted, transposed, aims = terms.copy(), terms.T.tocsr(), np.append(targets.variance, roughness.aim)
    coefficients, fitted, is_low = flat, (terms @ flat)[: len(columns)], np.zeros(len(flat), bool)
    for done in range(_ROUNDS):
        weights, is_fitting = np.append(targets.weights, np.ones(len(roughness.aim))), done < _FITTING_ROUNDS
        weighted.data = terms.data * np.repeat(weights, 4)
        gradient = transposed @ (weights * (terms @ coefficients - aims)) * is_fitting
        quote, inward, outside, costs = (line[: None if is_fitting else 0] for line in targets.edges(fitted))
        hard, soft = constraints.rows(coefficients), Rows(columns[quote], basis[quote, 0] * inward[:, None], outside)
        bounds = np.where(is_low, floors, -np.inf)
        step = best_step(coefficients, transposed @ weighted, gradient, bounds, hard, soft, costs)
        if step is None:
            targets.loosen()
            coefficients = coefficients + (flat - coefficients) / 8
            continue
        is_low |= coefficients + step < _NEAR_FLOOR * floors
        coefficients = np.maximum(coefficients + step, floors)
        is_wild = constraints.wild_smiles(coefficients) if done == 0 else np.zeros(len(splines.units), bool)
        coefficients = np.where(is_wild[splines.smile], flat, coefficients)
        before, fitted = fitted, (terms @ coefficients)[: len(columns)]
        is_last = done + 1 >= _FITTING_ROUNDS or (done > 0 and targets.is_settled(fitted, before))
        if constraints.watch(coefficients) and is_last:
            return coefficients
        if is_fitting:
            targets.reweigh(fitted, is_wild)
    return constraints.cleared(coefficients, flat)


def _roughness(splines: Splines, targets: Targets) -> Rows:
    """Their squares sum to the integral, over deviations, of the bend and its change: the density's roughness."""
    is_piece = np.diff(splines.smile) == 0
    smile, length = (np.repeat(line[is_piece], 2) for line in (splines.smile[1:], np.diff(splines.knots)))
    k = np.repeat(splines.knots[:-1][is_piece], 2) + length * np.tile(_GAUSS, len(length) // 2)
    inside = k.clip(*targets.quoted[:, smile])
    stiffness = np.where((k == inside) | targets.has_spreads[smile], 1.0, _STIFF_WINGS)[:, None]
    nearest = end_to_end(smile, inside)
    deviation = np.sqrt(np.interp(nearest, end_to_end(targets.smile, targets.k), targets.rough))[:, None]
    columns, basis, _ = splines.rows_in(splines.pieces.find(smile, k), k)
    span = length[:, None] / deviation / 2
    change = (basis[1::2, 2] - basis[::2, 2]) * np.sqrt(3 / (span[::2] + span[1::2]))
    slope = basis[:, 1] / deviation * np.sqrt(_FLATTENING * span)
    weights = np.concatenate([stiffness * basis[:, 2] * np.sqrt(span), stiffness * slope, change])
    return Rows(np.concatenate([columns, columns, columns[::2]]), weights, np.zeros(len(weights)))
