"""A network for Europeans as an ONNX graph, from the fields of a trade and a market to the price."""

from collections.abc import Callable

import numpy as np

from models.domain import SLACK
from models.features.base import FeatureMap
from models.features.compact import CompactMap
from models.features.paper import PaperMap
from models.graphs import Graph, Tensor
from models.kernels.compact import LEAST_INTEREST, MAX_DISTANCE, MAX_TOTAL_VOL
from models.model import Model
from pricing import Unsupported
from pricing.kernels.elementary import TINY
from pricing.kernels.rates import discount_rate, growth_rate
from pricing.kernels.rows import LIMITS

Rows = dict[str, Tensor]
Mean = Callable[[str, list[Tensor]], Tensor]  # from a head and its features, to its members' mean, floored at 0

UNITS = (
    'kind is "call" or "put"; csa is the collateralised share, 0 for "zero" and 1 for "full"; expiry is in years; '
    "vol and rates are decimals; the price is in the currency of spot and strike, and NaN outside the domain"
)


def network_graph(feature_map: FeatureMap, model: Model) -> Graph:
    if not isinstance(feature_map, CompactMap | PaperMap):
        raise Unsupported(
            f"the {feature_map.name} network has no ONNX form, as its features are computed in Python; export it to "
            ".keras and feed it Network.features, or learn its price with models.fit and export that"
        )
    graph = Graph()
    rows = {
        name: graph.words("kind", {"call": 1, "put": -1})
        if name == "sign"
        else graph.numbers("csa" if name == "share" else name)
        for name in LIMITS
    }

    def mean(head: str, features: list[Tensor]) -> Tensor:
        members = graph.members(model.recipe.architecture, model.stacked(head), graph.stacked(features), batched=False)
        return members.then("ReduceMean", axes=[0], keepdims=0).then("Max", 0)

    price, inside = _compact(rows, mean) if isinstance(feature_map, CompactMap) else _paper(feature_map, rows, mean)
    for name, (lowest, highest) in LIMITS.items():
        inside &= (rows[name] >= lowest) & (rows[name] <= highest)
    graph.output("price", (inside & (price <= np.finfo(float).max)).pick(price, np.nan))
    return graph


def _compact(rows: Rows, mean: Mean) -> tuple[Tensor, Tensor]:
    spot, strike, expiry = rows["spot"], rows["strike"], rows["expiry"]
    growth = growth_rate(rows["repo"], rows["dividend"]) * expiry
    interest = discount_rate(rows["share"], rows["collateral"], rows["funding"]) * expiry
    x, total_vol = (spot / strike).then("Log") + growth, rows["vol"] * expiry.then("Sqrt")
    larger_leg = (x > 0).pick(spot * (growth - interest).then("Exp"), strike * interest.then("Neg").then("Exp"))
    distance, root = x.then("Abs") / total_vol.then("Max", TINY), (x.then("Abs") * -0.5).then("Exp")
    features = [distance.then("Min", MAX_DISTANCE) * (2 / MAX_DISTANCE) - 1, total_vol * (2 / MAX_TOTAL_VOL) - 1]
    time_value = (distance <= MAX_DISTANCE).pick(total_vol * root * mean("all", features), 0)
    intrinsic = (rows["sign"] * x > 0).pick(1 - root * root, 0)
    return larger_leg * (intrinsic + time_value), (total_vol <= MAX_TOTAL_VOL) & (interest >= LEAST_INTEREST)


def _paper(feature_map: PaperMap, rows: Rows, mean: Mean) -> tuple[Tensor, Tensor]:
    def within(name: str) -> Tensor:
        low, high, per = feature_map.domain.ranges[name]
        unit = rows[per] if per else 1.0
        return (rows[name] >= unit * (low * (1 - SLACK))) & (rows[name] <= unit * (high * (1 + SLACK)))

    full, zero = rows["share"].equals(1), rows["share"].equals(0)
    inside = (rows["sign"] > 0) & ((full & within("collateral")) | (zero & within("funding")))
    for name in ("dividend", "strike", "expiry", "vol", "repo"):
        inside &= within(name)
    rate = full.pick(rows["collateral"], rows["funding"])
    features = [rows["spot"] / rows["strike"], rows["expiry"], rows["repo"], rate, rows["vol"]]
    return rows["strike"] * full.pick(mean("full", features), mean("zero", features)), inside
