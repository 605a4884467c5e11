"""Europeans under rough Bergomi. The network learns the implied vol, and Black's formula gives the price."""

import dataclasses
import functools

import numpy as np

from models.domain import SLACK, Fields, Mask, Range, edge_dense_points, rows_of, sobol_points
from models.features.base import FeatureMap
from models.features.trades import Trades, trade_and_market
from models.kernels.rough_bergomi import INPUTS, PARAMETERS, WIDTH, encode, skew_per_nu
from models.problem import OUTSIDE, Features
from pricing import Auto, European, MonteCarlo, RoughBergomi, Runner, Unsupported, implied_vol
from pricing.engines.batch import Batch
from pricing.engines.kernels.rough_smiles import SHARING_PATHS
from pricing.engines.takes import Takes
from pricing.kernels.black import price_rows
from pricing.kernels.rows import Floats
from pricing.market.market import Market

# `scaled_moneyness` is ln(forward / strike) / sqrt(expiry). No parameter sets which quotes are covered.
DOMAIN = Trades(
    {
        "variance": Range(0.01, 1.0),
        "eta": Range(0.0, 4.0),
        "rho": Range(-0.95, 0.0),
        "hurst": Range(0.025, 0.5),
        "expiry": Range(1e-4, 3.0),
        "log_moneyness": Range(-1.5, 1.5),
        "scaled_moneyness": Range(-2.5, 2.5),
    }
)
LABELS = MonteCarlo(paths=2**16, sobol=True, steps=512)  # steps matter more, since noise averages out in the fit
NO_RATES = {"csa": "full", "spot": 1.0, "repo": 0.0, "collateral": 0.0, "funding": 0.0}

_ENDS = np.array([DOMAIN.ranges[name][:2] for name in INPUTS])
_LOWEST, _HIGHEST = (_ENDS + SLACK * np.abs(_ENDS) * [-1, 1]).T[:, :, None]
_REACH = 6.5  # deviations at the strike's own vol, beyond which a simulation says little
_LEAST_ERROR = 1e-3  # in ln(vol): the network may be as far off, so a better label counts for little more


class RoughBergomiMap(FeatureMap):
    """The network's output, with its offset, is ln(implied vol / sqrt(variance))."""

    width = WIDTH
    product = "rough-bergomi"
    dynamics = RoughBergomi
    takes = Takes("This network", (European,), dynamics=(RoughBergomi,), dividends=True)
    has_slow_labels = True

    def batch(self, trade: European, market: Market) -> Batch:
        if isinstance(market, Market) and type(market.vol) is not RoughBergomi:
            raise Unsupported("This network needs a Market whose vol is RoughBergomi(variance=, eta=, rho=, hurst=)")
        return super().batch(trade, market)

    def features(self, batch: Batch) -> Features:
        inputs, lines = np.empty((len(INPUTS), batch.count)), np.empty((WIDTH + 1, batch.count))
        inputs[-1] = batch.terms().log_moneyness
        for line, name in zip(inputs[:-1], INPUTS[:-1], strict=True):
            line[:] = batch.compact(name)
        encode(inputs, _ENDS, lines)
        head = np.where(_holds(inputs) & np.logical_not(batch.market.pays_cash_by(inputs[-2])), 0, OUTSIDE)
        by_black = functools.partial(_by_black, batch)
        return Features(lines[:WIDTH], lines[WIDTH], np.ones(batch.count), head, floor=-np.inf, finish=by_black)

    def covers(self, expiries: Floats, log_moneyness: Floats) -> Mask:
        """Whether each quote is in the domain, whatever the parameters in theirs."""
        inputs = np.array(np.broadcast_arrays(*_ENDS[: len(PARAMETERS), 0], expiries, log_moneyness), float)
        return _holds(inputs.reshape(len(INPUTS), -1)).reshape(inputs.shape[1:])

    def sample(self, head: str, count: int, seed: int) -> Fields:
        """Out of the money, in sets that share their paths. Each set is spread over what its hurst and nu allow."""
        rougher, wilder = edge_dense_points(2, count // SHARING_PATHS + 1, seed).repeat(SHARING_PATHS, 1)[:, :count]
        *others, across = sobol_points(4, count, seed + 2**32)
        later, higher, tilted = (1 - np.cos(np.pi * np.array(others))) / 2
        ranges = {name: span[:2] for name, span in DOMAIN.ranges.items()}
        (least, most), (first, last), wildest = ranges["variance"], ranges["expiry"], ranges["eta"][1]
        hurst, rho = np.interp(rougher**1.5, (0, 1), ranges["hurst"]), np.interp(tilted, (0, 1), ranges["rho"])
        nu = wildest * last**hurst * wilder.clip(1e-4, 1 - 1e-9)
        soonest = np.sqrt(np.maximum((nu / wildest) ** (1 / hurst), first))
        expiry, variance = (soonest + (np.sqrt(last) - soonest) * later) ** 2, least * (most / least) ** higher**1.5
        widest = np.minimum(ranges["scaled_moneyness"][1] * np.sqrt(expiry), ranges["log_moneyness"][1])
        strike = np.exp(_log_strikes(2 * across - 1, widest, skew_per_nu(hurst) * nu, rho, np.sqrt(variance * expiry)))
        terms = {"strike": strike, "expiry": expiry, "kind": np.where(strike > 1, "call", "put")}
        return terms | {"variance": variance, "eta": nu / expiry**hurst, "rho": rho, "hurst": hurst} | NO_RATES

    def labels(self, fields: Fields, runner: Runner) -> Floats:
        """A line of prices and one of their standard errors, for rows of `sample`."""
        starts, found = range(0, len(fields["strike"]), SHARING_PATHS), []
        sets = (rows_of(fields, slice(start, start + SHARING_PATHS)) for start in starts)
        for prices in runner.in_order(functools.partial(_simulated, each, LABELS) for each in sets):
            found.append(prices)
            runner.report(len(found) / len(starts))
        return np.hstack(found)

    def targets(self, fields: Fields, features: Features, labels: Floats) -> tuple[Floats, Floats]:
        """Each label counts by how well the simulation knows its vol, and one that has no vol does not count."""
        price, std_error = labels.reshape(2, -1)
        vol, error = vols_and_errors(price, std_error, *self.build(fields))
        target = np.log(vol / np.sqrt(fields["variance"])) - features.offset
        return np.nan_to_num(target), np.nan_to_num(_LEAST_ERROR / np.hypot(_LEAST_ERROR, error))


ROUGH_BERGOMI = RoughBergomiMap("rough-bergomi", DOMAIN, Auto())


def vols_and_errors(price: Floats, std_error: Floats, trade: European, market: Market) -> tuple[Floats, Floats]:
    """Implied vols, and their standard errors as shares of them. NaN where two such errors leave no time value."""
    vol, lower = (implied_vol(quote, trade, market).vol for quote in (price, price - 2 * std_error))
    vol = np.where(lower > 0, vol, np.nan)
    return vol, (1 - lower / vol) / 2


def _holds(inputs: Floats) -> Mask:
    *_, expiry, log_moneyness = inputs
    is_near = np.abs(log_moneyness) <= (DOMAIN.ranges["scaled_moneyness"].high + SLACK) * np.sqrt(np.abs(expiry))
    return ((inputs >= _LOWEST) & (inputs <= _HIGHEST)).all(axis=0) & is_near


def _by_black(batch: Batch, log_ratio: Floats) -> Floats:
    outside = np.isnan(log_ratio)
    vol = np.where(outside, 0.0, np.sqrt(batch.compact("variance")) * np.exp(log_ratio))
    return np.where(outside, np.nan, batch.moved(vol=vol).run(price_rows, 1)[0])


def _log_strikes(across: Floats, widest: Floats, vol_of_vol: Floats, rho: Floats, total_vol: Floats) -> Floats:
    """From -1 to 1, `across` goes evenly in SABR's deviations as far as the domain or a simulation reaches."""
    zeta = np.sign(across) * widest * vol_of_vol / total_vol
    at_edge = np.log((np.sqrt(1 + 2 * rho * zeta + zeta**2) + zeta + rho) / (1 + rho))
    chi = across * np.minimum(np.abs(at_edge), _REACH * vol_of_vol)
    return (np.sinh(chi) + rho * (np.cosh(chi) - 1)) * total_vol / vol_of_vol


def _simulated(fields: Fields, simulation: MonteCarlo) -> Floats:
    """At an expiry of 1, where rounding cannot part the rows' nu. Each set has its own draws, so its noise is too."""
    expiry, hurst = fields["expiry"], fields["hurst"][0]
    scaled = {"expiry": 1.0, "variance": fields["variance"] * expiry, "eta": fields["eta"][0] * expiry[0] ** hurst}
    simulation = dataclasses.replace(simulation, seed=int(hurst * 2**32))
    found = simulation.price(*trade_and_market(fields | scaled, European, RoughBergomi))
    return np.array([found.price, found.std_error])
