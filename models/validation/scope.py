"""The trades that a model is signed off for."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel

from models.domain import Fields, Mask, Points, Range, Row, keyed
from models.features.trades import Trades, trade_and_market
from models.validation.products import Product
from models.validation.report import StoredScope
from pricing import Market
from pricing.engines.batch import Batch
from pricing.engines.kernels.rough_smiles import SHARING_PATHS
from pricing.kernels.rates import discount_rate
from pricing.kernels.rows import Floats
from pricing.market.market import RATES
from pricing.products.csa import SHARES
from pricing.products.option import SIGNS

DECLARED = "the model's own"
USUAL_FIXINGS = (1, 2, 4, 12, 24, 52, 252)

# The ends of each field's range may depend on the fields before it.
_ORDER = (
    *("spot", "expiry", "dividend", "repo", "collateral", "funding", "vol"),
    *("variance", "eta", "rho", "hurst", "fixings", "strike", "threshold"),
)
_SPREAD_FIXINGS = 5
# Table 1, widened to ordinary spots, dividends, and rates that are zero or in any order.
_DEFAULT = {
    "spot": Range(1.0, 150_000.0),
    "expiry": Range(1 / 365, 3.5),
    "repo": Range(0.0, 0.35),
    "collateral": Range(0.0, 0.35),
    "funding": Range(0.0, 0.5),
    "dividend": Range(0.0, 0.08),
}
_LOWEST_RATE = -0.02
# Below zero, an American may be exercised between two boundaries, or as a call with no dividend.
_NEGATIVE_RATES = {name: _DEFAULT[name]._replace(low=_LOWEST_RATE) for name in ("repo", "collateral", "funding")}
# A domain declared by limits alone has no ends of its own.
_WIDE = {
    **_DEFAULT,
    **_NEGATIVE_RATES,
    "strike": Range(0.1, 20.0, per="spot"),
    "expiry": Range(1 / 365, 10.0),
    "dividend": Range(0.0, 0.2),
    "vol": Range(0.01, 2.0),
}


@dataclass(frozen=True, kw_only=True)
class Scope(Trades):
    """A range for every field. `limits` cut them by quantities such as `total_vol`, `growth` and `yield`."""

    product: Product
    limits: dict[str, Range] = dataclasses.field(default_factory=dict)
    source: str = "the default, as the model declares none"

    OUTPUT = "price"
    ERROR_UNIT = " of strike"
    MINOR = ("spot", "collateral", "funding")
    PEAKED = ("strike",)  # time value is largest in the middle
    BY_LOGARITHM = ("spot", "strike", "fixings")

    @property
    def names(self) -> list[str]:
        names = [name for name in _ORDER if name in self.ranges]
        if "yield" in self.limits:  # the dividend makes up the yield, given the other rates
            names.insert(names.index("funding"), names.pop(names.index("dividend")))
        return names

    @property
    def variants(self) -> list[Row]:
        return [{"kind": kind, "csa": csa} for kind, csa in itertools.product(self.kinds, self.csas)]

    def implied(self, variant: NDArray[np.int64]) -> Fields:
        """The share that is collateralised, which a CSA with thresholds does not have."""
        csas: list[Any] = [SHARES.get(str(words["csa"]), words["csa"]) for words in self.variants]
        return {"share": np.array([np.nan if csa == "threshold" else csa for csa in csas], float)[variant]}

    def has(self, points: Points) -> Mask:
        return self.contains(self.fields_of(points))

    @property
    def fixing_counts(self) -> Floats:
        """The usual counts and a few others. Each costs the reference a table of draws, so it is spared the rest."""
        low, high, _ = self.ranges["fixings"]
        counts = np.union1d(USUAL_FIXINGS, np.geomspace(low, high, _SPREAD_FIXINGS).round())
        return counts[(low <= counts) & (counts <= high)]

    def nearest_allowed(self, name: str, value: Floats) -> Floats:
        if name != "fixings":
            return value
        return self.fixing_counts[np.abs(np.log(value[:, None] / self.fixing_counts)).argmin(axis=1)]

    def tied(self, name: str, lines: Floats) -> Floats:
        """Runs of rows take the first few values in turn, since those of a Sobol line are spread evenly."""
        return lines[..., np.arange(lines.shape[-1]) // SHARING_PATHS] if name in self.product.sets_paths else lines

    def ends(self, name: str, fields: Fields) -> tuple[Any, Any]:
        (low, high), (least, most) = super().ends(name, fields), self._limit(name, fields)
        return np.maximum(low, least), np.minimum(high, most)

    def _limit(self, field: str, fields: Fields) -> Any:
        # A little inside, so that rounding does not hand the edge to a fallback.
        limits = {name: np.array([span.low, span.high]) * (1 - 1e-9) for name, span in self.limits.items()}
        if field == "vol" and "total_vol" in limits:
            return [end / np.sqrt(fields["expiry"]) for end in limits["total_vol"]]
        if field == "repo" and "growth" in limits:
            return [fields["dividend"] + end / fields["expiry"] for end in limits["growth"]]
        if field == "dividend" and "yield" in limits:
            return [end + fields["repo"] - discount_rate_of(fields) for end in limits["yield"]]
        if field == "strike" and "log_moneyness" in limits:
            ends = [*limits["log_moneyness"]]
            if "scaled_moneyness" in limits:
                ends = [np.clip(end * np.sqrt(fields["expiry"]), *ends) for end in limits["scaled_moneyness"]]
            return [forward_of(fields) * np.exp(-end) for end in ends[::-1]]
        return -np.inf, np.inf

    def holds(self, batch: Batch) -> Mask:
        """Which rows of this product are in the scope."""
        columns = batch.named_columns()
        inside = self.contains(columns, 1e-9) & np.isin(columns["sign"], [SIGNS[kind] for kind in self.kinds])
        if self.product.pays_early and batch.is_sloped(*RATES):  # whose average does not set an American's price
            return np.zeros_like(inside)
        if "threshold" in self.csas:
            return inside
        return inside & np.isin(columns["share"], [SHARES.get(str(csa), csa) for csa in self.csas])

    def build(self, fields: Fields) -> tuple[Any, Market]:
        return trade_and_market(fields, self.product.make, self.product.dynamics)

    def row(self, points: Points, position: int | np.intp) -> Row:
        """With the columns of a book, in their order."""
        return dict.fromkeys(["kind", "csa", "spot", "strike"]) | super().row(points, position)

    def record(self) -> StoredScope:
        ranges, limits = keyed(self.ranges), keyed(self.limits)
        return StoredScope(self.product.name, self.kinds, self.csas, ranges, limits, self.source)


def default_scope(product: Product) -> Scope:
    ranges = product.ranges | _DEFAULT | (_NEGATIVE_RATES if product.pays_early else {})
    if product.dynamics:  # at shorter expiries, its strikes would lie beyond any simulation's reach
        ranges["expiry"] = product.ranges["expiry"]
    return Scope(ranges, csas=product.csas, product=product)


def table_1(product: Product) -> Scope:
    """The paper's ranges, which have no dividend and no partial collateral."""
    csas = tuple(csa for csa in product.csas if isinstance(csa, str))
    return Scope(product.ranges | {"dividend": Range(0.0, 0.0)}, csas=csas, product=product)


def network_scope(product: Product, domain: Trades) -> Scope:
    """A network's domain, with ends for the fields that it leaves open."""
    limits = {name: span for name, span in domain.ranges.items() if name not in _ORDER}
    declared = {name: span for name, span in domain.ranges.items() if name in _ORDER}
    ranges = product.ranges | (_WIDE if limits else _DEFAULT) | declared
    if product.dynamics:
        del ranges["vol"]
    if rate := limits.pop("rate", None):  # every CSA discounts at a rate between these two
        low, high, _ = limits["yield"]
        ranges |= dict.fromkeys(("repo", "collateral", "funding"), rate)
        ranges["dividend"] = Range(low + rate.low - rate.high, high + rate.high - rate.low)
    return Scope(ranges, domain.kinds, domain.csas or product.csas, product=product, limits=limits, source=DECLARED)


def discount_rate_of(fields: Fields) -> Floats:
    return discount_rate(fields["share"], fields["collateral"], fields["funding"])


def yield_of(fields: Fields) -> Floats:
    """What holding the stock earns beside its growth, when it is funded at the CSA's rate."""
    return discount_rate_of(fields) - fields["repo"] + fields["dividend"]


def forward_of(fields: Fields) -> Floats:
    """The forward of the spot at expiry, or of its average over even fixings."""
    growth = (fields["repo"] - fields["dividend"]) * fields["expiry"]
    first = growth / fields.get("fixings", 1.0)
    return fields["spot"] * np.exp(first) * (exprel(growth) / exprel(first))
