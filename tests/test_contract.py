"""What every pricer owes every product: the right price in the right shape, or a refusal."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

import models
from models.validation.products import PRODUCTS
from pricing import Asian, Barrier, ClosedForm, Csa, Curve, European, MonteCarlo, Pde, Unsupported, VolSurface
from tests.references import inputs

INSIDE = {"repo": 0.1, "collateral": 0.07, "funding": 0.13, "dividend": 0}
TRADES = {
    "european": (European, {}),
    "threshold": (European, {"csa": Csa(threshold=2)}),
    "asian": (Asian, {}),
    "geometric": (Asian, {"average": "geometric"}),
    "barrier": (Barrier, {"barrier": 70, "rebate": 1}),
}
PRICERS = {"closed": ClosedForm(), "simulated": MonteCarlo(paths=2**18, sobol=True), "pde": Pde()}
PRICERS |= {name: models.load(name) for name in models.shipped()}
NETWORKS_FOR = {
    product: {n for n in models.shipped() if PRICERS[n].feature_map.product == product} for product in PRODUCTS
}
# The first of each is its reference.
ABLE = {
    "european": ["closed", "simulated", "pde", *NETWORKS_FOR["european"]],
    "threshold": ["pde", *NETWORKS_FOR["threshold"]],
    "asian": ["simulated", *NETWORKS_FOR["asian"]],
    "geometric": ["closed", "simulated", *NETWORKS_FOR["asian"]],
    "barrier": ["closed", "simulated"],
}
PAIRS = [(product, pricer) for product, able in ABLE.items() for pricer in sorted(able)]


def case(product, **changes):
    make, terms = TRADES[product]
    return inputs(make, **INSIDE | terms | changes)


def close_to_reference(product, pricer, **changes):
    found, expected = (PRICERS[name].price(*case(product, **changes)) for name in (pricer, ABLE[product][0]))
    noise = sum(prices.std_error for prices in (found, expected) if prices.std_error is not None)
    return np.all(np.abs(found.price - expected.price) <= 4 * noise + (0.3 if pricer == "paper-ann" else 0.005))


@pytest.mark.parametrize(("product", "pricer"), [(p, name) for p in TRADES for name in PRICERS if name not in ABLE[p]])
def test_what_it_cannot_price_it_refuses(product, pricer):
    with pytest.raises(Unsupported):
        PRICERS[pricer].price(*case(product))


@pytest.mark.parametrize(("product", "pricer"), PAIRS)
class TestWhatItPrices:
    def test_it_agrees_with_the_reference(self, product, pricer):
        assert close_to_reference(product, pricer, strike=[[70], [85]], kind=["call", "put"])
        assert close_to_reference(product, pricer, expiry=[0, 0.5], vol=[0.2, 0], strike=75)

    def test_a_subclass_may_pay_something_else_and_is_refused(self, product, pricer):
        make, terms = TRADES[product]
        with pytest.raises(Unsupported, match="Digital"):
            PRICERS[pricer].price(*inputs(type("Digital", (make,), {}), **INSIDE | terms))

    def test_shapes(self, product, pricer):
        price = PRICERS[pricer].price
        assert type(price(*case(product)).price) is float
        assert price(*case(product, strike=[[70], [85]], vol=[0.2, 0.3, 0.9])).status.shape == (2, 3)
        assert price(*case(product, strike=[])).price.shape == (0,)
        assert list(price(*case(product, vol=pd.Series([0.2, 0.9], [7, 3]))).price.index) == [7, 3]

    def test_bad_input(self, product, pricer):
        with pytest.raises(ValueError, match=r"spot must be.*row 1 is nan"):
            PRICERS[pricer].price(*case(product, spot=[80, np.nan]))

    def test_it_is_frozen_and_pickles(self, product, pricer):
        again, trade, market = pickle.loads(pickle.dumps((PRICERS[pricer], *case(product))))
        assert again.price(trade, market).price == PRICERS[pricer].price(*case(product)).price
        with pytest.raises(dataclasses.FrozenInstanceError):
            again.paths = 1

    def test_curves_and_surfaces_are_taken_or_refused(self, product, pricer):
        assert close_to_reference(product, pricer, repo=Curve(times=[1, 2], rates=[0.1, 0.1]))
        surface = VolSurface(expiries=[1], strikes=[85], vols=[0.25])
        if product == "european" and pricer != "pde":
            assert close_to_reference(product, pricer, vol=surface)
        else:
            with pytest.raises(Unsupported, match="VolSurface"):
                PRICERS[pricer].price(*case(product, vol=surface))
