"""The `rough-bergomi` recipe's change of variables, and its smile with the derivatives that a calibration needs.

The model is self-similar, so ln(implied vol / sqrt(variance)) depends on five numbers: hurst, rho, the vol of vol over
the option's life (`nu`), the total vol and the distance from the money. The strike enters as in the SABR formula of
Hagan and others (2002), at the vol of vol that gives the same skew for a short expiry. Those variables stay in range
as nu falls and the distance grows, so the network carries what it learns to strikes that no simulation reaches.
"""

import functools
import math
from typing import TypeAlias

from models.kernels.dense import Indexes, backward, forward, stride_for, unit_buffer, unit_count, unit_lists
from pricing.kernels.compiler import inline, kernel, stage
from pricing.kernels.elementary import at_least, at_most, exp, log_ratio
from pricing.kernels.intrinsics import fma, on_stack
from pricing.kernels.rows import BLOCK, Block, Floats, lanes

PARAMETERS = ("variance", "eta", "rho", "hurst")
INPUTS = (*PARAMETERS, "expiry", "log_moneyness")
WIDTH = 10

# The activation; parameters by direction and member; layer widths.
Members: TypeAlias = tuple[int, Floats, Indexes]

_INPUTS = lanes(*INPUTS)
_TERMS = lanes("log_expiry", "power", "nu", "total_vol", "distance", "skew", "zeta", "root")
# Features and the offset; or the output's derivative in each feature, and the output.
_LINES = lanes(*(f"feature_{k}" for k in range(WIDTH)), "level")


def skew_per_nu(hurst: Floats) -> Floats:
    """The SABR vol of vol, over an option's life, for each unit of nu."""
    return (2.0 * hurst) ** 0.5 / ((hurst + 0.5) * (hurst + 1.5))


_skew_per_nu = inline(skew_per_nu)


@stage
def _encode(count: int, rows: Block, terms: Block, out: Block) -> None:
    for i in range(count):
        terms.log_expiry[i] = log_ratio(rows.expiry[i], 1.0)
        terms.power[i] = exp(rows.hurst[i] * terms.log_expiry[i])
    for i in range(count):
        terms.nu[i], terms.skew[i] = rows.eta[i] * terms.power[i], _skew_per_nu(rows.hurst[i])
        terms.total_vol[i] = math.sqrt(rows.variance[i] * rows.expiry[i])
        terms.distance[i] = rows.log_moneyness[i] / terms.total_vol[i]
        zeta = terms.zeta[i] = -terms.skew[i] * terms.nu[i] * terms.distance[i]
        terms.root[i] = math.sqrt(fma(zeta, fma(2.0, rows.rho[i], zeta), 1.0))
    for i in range(count):
        out.level[i] = log_ratio(1.0 + terms.root[i], 2.0)
        out.feature_4[i] = log_ratio(terms.root[i] + terms.zeta[i] + rows.rho[i], 1.0 + rows.rho[i]) / 3.0
    for i in range(count):
        nu, total_vol, distance = terms.nu[i], terms.total_vol[i], terms.distance[i]
        out.feature_0[i], out.feature_1[i] = 2.6 * math.sqrt(2.0 * rows.hurst[i]) - 1.6, 1.0 - 12.0 / fma(nu, nu, 6.0)
        out.feature_2[i], out.feature_3[i] = 2.0 * rows.rho[i] + 1.0, 1.0 - 4.0 / fma(total_vol, nu, 2.0)
        out.feature_5[i], out.feature_6[i] = out.level[i] - 0.5, (terms.zeta[i] + rows.rho[i]) / terms.root[i]
        out.feature_7[i], out.feature_8[i] = nu / 3.0 - 1.0, distance / math.sqrt(fma(distance, distance, 9.0))
        out.feature_9[i] = total_vol - 0.8


@kernel
def encode(inputs: Floats, ends: Floats, out: Floats) -> None:
    """From a line for each of the INPUTS, held between its `ends`, to one for each feature and one for the offset."""
    rows, terms, lines = on_stack(_INPUTS), on_stack(_TERMS), on_stack(_LINES)
    for start in range(0, out.shape[1], BLOCK):
        count = min(BLOCK, out.shape[1] - start)
        for k in range(len(inputs)):
            for i in range(count):
                rows.all[k, i] = at_most(at_least(inputs[k, start + i], ends[k, 0]), ends[k, 1])
        _encode(count, rows, terms, lines)
        for k in range(len(out)):
            for i in range(count):
                out[k, start + i] = lines.all[k, i]


@stage
def _run(count: int, members: Members, lines: Block, units: Floats, slopes: Floats, lists: Indexes, out: Block) -> None:
    """The members' mean with its offset, and its derivative in each feature."""
    (activation, parameters, widths), start = members, 0
    share = 1.0 / parameters.shape[1]
    for k in range(WIDTH + 1):
        for i in range(count):
            out.all[k, i] = lines.level[i] if k == WIDTH else 0.0
    while start < count:
        stride = stride_for(count - start, widths, parameters)
        size = min(stride, count - start)
        for k in range(WIDTH):
            for i in range(size):
                units[k * stride + i] = lines.all[k, start + i]
        for member in range(parameters.shape[1]):
            output = units[forward(activation, parameters[0, member], widths, stride, units, lists) :]
            found = slopes[backward(activation, parameters[1, member], widths, stride, units, slopes, lists) :]
            for k in range(WIDTH + 1):
                total, line = out.all[k, start:], output if k == WIDTH else found[k * stride :]
                for i in range(size):
                    total[i] += share * line[i]
        start += size


@stage
def _chain(count: int, rows: Block, terms: Block, by: Block, out: Block) -> None:
    """Back through `_encode`. `by.level` becomes the vol, and `out` its derivative in each of the PARAMETERS."""
    for i in range(count):
        by.level[i] = math.sqrt(rows.variance[i]) * exp(by.level[i])
    for i in range(count):
        rho, hurst, nu, zeta, root = rows.rho[i], rows.hurst[i], terms.nu[i], terms.zeta[i], terms.root[i]
        total_vol, distance, vol, tilt = terms.total_vol[i], terms.distance[i], by.level[i], (zeta + rho) / root
        by_chi, by_tilt = by.feature_4[i] / 3.0, by.feature_6[i] / root
        by_root = (by.feature_5[i] + 1.0) / (1.0 + root) - by_tilt * tilt  # the 1 is the offset's
        by_zeta = by_chi / root + by_tilt + by_root * tilt
        chi_by_rho = (zeta / root + 1.0) / (root + zeta + rho) - 1.0 / (1.0 + rho)
        by_product, spread = 4.0 * by.feature_3[i] / fma(total_vol, nu, 2.0) ** 2, fma(distance, distance, 9.0)
        by_nu = 24.0 * nu * by.feature_1[i] / fma(nu, nu, 6.0) ** 2 + by.feature_7[i] / 3.0
        by_nu += by_product * total_vol - by_zeta * terms.skew[i] * distance
        by_log_distance = by_zeta * zeta + 9.0 * by.feature_8[i] * distance / (spread * math.sqrt(spread))
        by_log_vol = 1.0 + total_vol * (by_product * nu + by.feature_9[i]) - by_log_distance
        skew_by_hurst = 0.5 / hurst - 1.0 / (hurst + 0.5) - 1.0 / (hurst + 1.5)
        by_hurst = 2.6 * by.feature_0[i] / math.sqrt(2.0 * hurst) + by_zeta * zeta * skew_by_hurst
        out.variance[i], out.eta[i] = 0.5 * vol * by_log_vol / rows.variance[i], vol * by_nu * terms.power[i]
        out.rho[i] = vol * (2.0 * by.feature_2[i] + by_chi * chi_by_rho + by_tilt + by_root * zeta / root)
        out.hurst[i] = vol * (by_hurst + by_nu * nu * terms.log_expiry[i])


@functools.partial(kernel, allocates=True)
def smile(parameters: Floats, quotes: Floats, members: Members, out: Floats) -> None:
    """From a line of expiries and one of ln(forward / strike), to a line for each derivative and one of vols."""
    rows, gradient, terms = on_stack(_INPUTS), on_stack(_INPUTS), on_stack(_TERMS)
    lines, by, (_, weights, widths) = on_stack(_LINES), on_stack(_LINES), members
    size, last = unit_count(widths) * stride_for(BLOCK, widths, weights), len(parameters)
    units, slopes, lists = unit_buffer(size, weights), unit_buffer(size, weights), unit_lists(widths)
    for start in range(0, out.shape[1], BLOCK):
        count = min(BLOCK, out.shape[1] - start)
        for k in range(last + len(quotes)):
            for i in range(count):
                rows.all[k, i] = parameters[k] if k < last else quotes[k - last, start + i]
        _encode(count, rows, terms, lines)
        _run(count, members, lines, units, slopes, lists, by)
        _chain(count, rows, terms, by, gradient)
        for k in range(len(out)):
            for i in range(count):
                out[k, start + i] = gradient.all[k, i] if k < last else by.level[i]
