"""American options on flat rates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pricing.engines import premiums
from pricing.engines.batch import Batch
from pricing.engines.bumps import Bump, Local, decay, exercised_lines, greek_lines
from pricing.engines.kernels.puts import LINES, NEVER, NOW, put_lines
from pricing.engines.premiums import Puts
from pricing.engines.takes import Takes
from pricing.inputs.declared import IRREGULAR
from pricing.inputs.fields import one_number
from pricing.kernels.greeks import GREEKS, black_greeks
from pricing.kernels.rows import Floats
from pricing.market.market import RATES, Market
from pricing.products.american import American
from pricing.results import Greeks, Prices, Unsupported

TOLERANCES = (1e-11, 1.0)

_TAKES = Takes("ExerciseBoundary", (American,))
_PRICE = LINES.index("price")
_BUMP, _SETTLED_STEP = 1e-3, 1e-9  # second differences need Newton's method to have converged
_ROWS_AT_ONCE = 2**17  # which bounds memory, and lets Ctrl-C in


@dataclass(frozen=True, kw_only=True)
class ExerciseBoundary:
    """Americans on flat rates and yields, under a linear CSA, from the integral equation of their exercise boundary.

    Each row gets the coarsest scheme that meets `tolerance`, a share of its strike. Rates may be negative.

    >>> market = Market(spot=86, vol=0.22, repo=0.12, collateral=0.12, funding=0.12, dividend=0.01)
    >>> found = ExerciseBoundary().greeks(American(strike=100, expiry=600 / 365, kind="put", csa="full"), market)
    >>> round(found.price, 4), round(found.delta, 4), round(found.gamma, 4)
    (14.1143, -0.8833, 0.0569)
    """

    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        self.__dict__["_tolerance"] = np.array([one_number("tolerance", self.tolerance, TOLERANCES)])

    def price(self, trade: American, market: Market) -> Prices:
        """Prices of one option each, in currency."""
        batch = _on_flat_rates(trade, market)
        return batch.prices(self.each_alone(batch))

    def greeks(self, trade: American, market: Market) -> Greeks:
        """The price and its derivatives, each per unit of its input. Where it is best to exercise, the payoff's."""
        batch = _on_flat_rates(trade, market)
        return batch.greeks(self.greek_lines(batch))

    def each_alone(self, batch: Batch) -> Floats:
        return batch.in_parts(self._prices, _ROWS_AT_ONCE)

    def greek_lines(self, batch: Batch) -> Floats:
        return batch.in_parts(self._greeks, _ROWS_AT_ONCE // 8)

    def _lines(self, batch: Batch) -> Floats:
        return batch.run(put_lines, len(LINES), self.__dict__["_tolerance"])

    def _prices(self, batch: Batch) -> Floats:
        self._solve(batch, lines := self._lines(batch), False)
        return lines[_PRICE].copy()

    def _solve(self, batch: Batch, lines: Floats, derivatives: bool) -> None:
        if not premiums.solve(lines, derivatives):
            row = batch.row_number(np.isnan(lines[_PRICE]).argmax())
            raise ValueError(f"no scheme is sure to reach a tolerance of {self.tolerance:g} in row {row}; ask for less")

    def _greeks(self, batch: Batch) -> Floats:
        """The European's are exact, and the premium's are added to them."""
        puts, base = self._premium(batch, None)

        def moved(bump: Bump) -> Local:
            columns = {name: batch.compact(name) + move for name, move in bump._asdict().items()}
            return self._premium(batch.moved(**columns), puts.level)[1]

        lines = greek_lines(batch, base, moved, _BUMP, decay(batch, base)) + batch.run(black_greeks, 1 + len(GREEKS))
        lines = np.where(premiums.is_exercised(puts), exercised_lines(batch), lines)
        lines[0] = self._prices(batch)
        return lines

    def _premium(self, batch: Batch, levels: Floats | None) -> tuple[Any, Local]:
        """A moved row keeps its scheme, so that differences are smooth."""
        puts: Any = Puts(*(lines := self._lines(batch)))
        puts.allowed[:] = np.minimum(puts.allowed, _SETTLED_STEP)
        if levels is not None:
            is_open = (puts.level != NEVER) & (puts.level != NOW)
            puts.level[:] = np.where((levels == NEVER) | (levels == NOW) | is_open, levels, puts.level)
        else:  # gamma needs a finer scheme than the price
            puts.level[(puts.level >= 0) & (puts.level < 2)] += 1
        self._solve(batch, lines, True)
        spot, sign = batch.column("spot"), batch.column("sign")
        value = np.where(puts.level == NOW, puts.payoff - puts.european, puts.scale * puts.premium)
        by_log_spot = np.where(sign > 0, puts.premium - puts.slope, puts.slope)
        return puts, Local(value, puts.scale * by_log_spot / spot, puts.scale / spot * (puts.bend - puts.slope) / spot)


def _on_flat_rates(trade: American, market: Market) -> Batch:
    batch = _TAKES.batch(trade, market)
    if market.rows == IRREGULAR and batch.is_sloped(*RATES):
        raise Unsupported("ExerciseBoundary cannot take sloped curves; Auto can")
    return batch
