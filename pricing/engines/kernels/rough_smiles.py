"""Europeans under rough Bergomi. Given the vol's path each has Black's price (McCrickerd and Pakkanen, 2018).

The model is self-similar, so one walk serves any variance, correlation and strike: a row here is a group of options.
"""

import math
from typing import Any

from pricing.dynamics.rough_bergomi import MEMORY_LANES, relative_vol
from pricing.kernels.black import WORK, black_block
from pricing.kernels.compiler import made_of, stage
from pricing.kernels.elementary import at_least
from pricing.kernels.intrinsics import fma, on_stack, own_copy
from pricing.kernels.paths import path_exp
from pricing.kernels.paths_by_stops import step_normals
from pricing.kernels.philox import LANE, NORMALS
from pricing.kernels.rows import Block, Record, lanes
from pricing.kernels.simulation import Source, add_block, fill, simulation

SHARING_PATHS = 16  # options in a group, which have the same hurst and eta x expiry^hurst
# Of each option. The control is the forward's surprise given the vol's path, and `step_gap` is fine less coarse.
OUTPUTS = ("value", "control", "product", "step_gap")

# Z's end, in standard deviations u, is moved out by this times u^3, so that far wings are reached.
_STRETCH = 0.15

# The integrals of the vol against Z, of its square, and of the part of that which Z is shown.
_PATHS = lanes(*(name for name, _ in MEMORY_LANES), "carried", "total", "shown", length=LANE)
_TILTS = lanes("drift", "weight", length=LANE)
_TERMS = lanes("log_moneyness", "total_vol", "larger_leg", "sign", "grown", length=LANE)
_WORK = lanes(*(WORK.names or ())[1:], length=LANE)
_SAMPLES = lanes(*OUTPUTS, length=LANE)


@stage
def _stretch(stops: Any, source: Source, tilts: Block) -> None:
    """Z's drift, and the weight that makes up for it."""
    normals, count, per_step = on_stack(NORMALS), source[3], 1.0 / math.sqrt(len(stops))
    fill(tilts.drift, count, 0.0)
    for number in range(len(stops)):
        step_normals(source, stops[number], 0, 1, per_step, normals.z)
        for i in range(count):
            tilts.drift[i] += normals.z[i]
    for i in range(count):
        end = tilts.drift[i]
        bend = _STRETCH * end * end
        tilts.weight[i] = fma(3.0, bend, 1.0) * path_exp(-0.5 * end * end * bend * (2.0 + bend))
        tilts.drift[i] = end * bend


@stage
def _step(given: Record, count: int, per_drift: float, normals: Block, tilts: Block, paths: Block) -> None:
    stop = own_copy(given)
    for i in range(count):
        shock = fma(per_drift, tilts.drift[i], normals.z[i])
        root = relative_vol(stop, paths, i, shock)
        shown = stop.shown * root
        paths.carried[i], paths.total[i] = fma(shown, shock, paths.carried[i]), fma(root, root, paths.total[i])
        paths.shown[i] = fma(shown, shown, paths.shown[i])


@stage
def _walk(stops: Any, source: Source, mirror: float, tilts: Block, paths: Block) -> None:
    normals, count = on_stack(NORMALS), source[3]
    for line in range(len(paths.all)):
        fill(paths.all[line], count, 0.0)
    for number in range(len(stops)):
        step_normals(source, stops[number], 0, 1, mirror, normals.z)
        _step(stops[number], count, mirror / math.sqrt(len(stops)), normals, tilts, paths)


@stage
def _add_prices(row: Record, k: int, count: int, paths: Block, tilts: Block, shares: Any, out: Block) -> None:
    """In units of the larger of forward and strike. `shares` are this walk's, in the value and in the gap."""
    terms, work = on_stack(_TERMS), on_stack(_WORK)
    moneyness, total_vol, rho, sign = row.log_moneyness[k], row.total_vol[k], row.rho[k], row.sign[k]
    forward, strike, load = math.exp(min(moneyness, 0.0)), math.exp(-max(moneyness, 0.0)), rho * total_vol
    for i in range(count):
        log_grown = load * fma(-0.5 * load, paths.shown[i], paths.carried[i])
        terms.grown[i], terms.log_moneyness[i], terms.sign[i] = path_exp(log_grown), moneyness + log_grown, sign
        terms.larger_leg[i] = tilts.weight[i] * at_least(forward * terms.grown[i], strike)
        terms.total_vol[i] = total_vol * math.sqrt(at_least(fma(-rho * rho, paths.shown[i], paths.total[i]), 0.0))
    black_block(count, terms, work)
    for i in range(count):
        out.value[i], out.step_gap[i] = (
            fma(shares[0], work.price[i], out.value[i]),
            fma(shares[1], work.price[i], out.step_gap[i]),
        )
        out.control[i] = fma(shares[0] * tilts.weight[i], terms.grown[i] - 1.0, out.control[i])


@simulation(SHARING_PATHS * len(OUTPUTS), width=1)
@made_of(_walk.py_func, relative_vol.py_func)  # type: ignore[attr-defined]
def rough_smiles(row: Record, stops: Any, source: Source, antithetic: bool, sums: Block) -> None:
    """The last third of the stops walk the same path in half the steps."""
    tilts, out, count, fine = on_stack(_TILTS), on_stack(_SAMPLES), source[3], 2 * len(stops) // 3
    walks, mirrors = (on_stack(_PATHS), on_stack(_PATHS), on_stack(_PATHS), on_stack(_PATHS)), 2 if antithetic else 1
    _stretch(stops[:fine], source, tilts)
    for walk in range(2 * mirrors):
        _walk(stops[fine:] if walk % 2 else stops[:fine], source, -1.0 if walk > 1 else 1.0, tilts, walks[walk])
    for k in range(int(row.options)):
        for line in range(len(out.all)):
            fill(out.all[line], count, 0.0)
        for walk in range(2 * mirrors):
            shares = (-1.0 / mirrors, -1.0 / mirrors) if walk % 2 else (2.0 / mirrors, 1.0 / mirrors)
            _add_prices(row, k, count, walks[walk], tilts, shares, out)
        for i in range(count):
            out.product[i] = out.value[i] * out.control[i]
        for line in range(len(out.all)):
            add_block(sums, len(out.all) * k + line, out.all[line], count)
