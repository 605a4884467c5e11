import numpy as np
import pandas as pd
import pytest

from models.features.trades import TABLE_1
from pricing import Asian, Auto, Barrier, ClosedForm, Csa, Curve, MonteCarlo, Pde, Unsupported, VolSurface
from tests.references import inputs

QUICK = Auto(simulation=MonteCarlo(paths=20_000))


def test_each_row_gets_the_engine_that_takes_it():
    observations = pd.Series([np.inf, 12, np.inf, 4], list("wxyz"))
    trade, market = inputs(Barrier, barrier=70, observations=observations, strike=[75, 80, 85, 90])
    found = QUICK.price(trade, market)
    assert QUICK.engines(trade, market).to_dict() == dict(zip("wxyz", ["closed-form", "monte-carlo"] * 2, strict=True))
    assert list(found.price[["w", "y"]]) == list(
        ClosedForm().price(*inputs(Barrier, barrier=70, strike=[75, 85])).price
    )
    assert list(found.std_error > 0) == [False, True, False, True]
    finer = MonteCarlo(paths=2**16, sobol=True).price(trade, market).price
    assert np.all(np.abs(found.price - finer) < 4 * found.std_error + 0.005)


@pytest.mark.parametrize(
    ("product", "terms", "engine"),
    [
        (Asian, {"fixings": 1}, "closed-form"),
        (Asian, {"average": "geometric"}, "closed-form"),
        (Asian, {}, "monte-carlo"),
        (Barrier, {"barrier": 70, "funding": Curve(times=[0.2, 1], rates=[0.01, 0.05])}, "monte-carlo"),
    ],
)
def test_a_formula_is_used_wherever_there_is_one(product, terms, engine):
    case = inputs(product, **terms)
    assert (QUICK.engines(*case), QUICK.price(*case).std_error is None) == (engine, engine == "closed-form")


@pytest.mark.parametrize("tolerance", [1e-4, 1e-6, 1e-7])
def test_thresholds_meet_the_tolerance(tolerance):
    fields = TABLE_1.uniform(60, 3)
    kind, share = np.tile(["call", "put"], 30), np.tile([0.01, 0.1, 0.4, np.inf], 15)
    trade, market = inputs(**fields, kind=kind, csa=Csa(threshold=share * fields["strike"]))
    uncollateralised = ClosedForm().price(*inputs(**fields, kind=kind)).price
    exact = np.where(np.isinf(share), uncollateralised, Pde(steps=600).price(trade, market).price)
    assert np.max(np.abs(Auto(tolerance=tolerance).price(trade, market).price - exact) / trade.strike) < tolerance


def test_a_row_that_the_usual_grid_misses_is_refined():
    rates = {"repo": 0.24359, "collateral": 0.07924, "funding": 0.17571, "dividend": 0}
    case = inputs(spot=100, strike=68.169, expiry=3.0241, vol=0.69236, **rates, csa=Csa(threshold=102.834))
    exact = Pde(steps=1000).price(*case).price
    assert abs(Auto(tolerance=1e-7).price(*case).price - exact) < 68e-7 < abs(Pde().price(*case).price - exact)


def test_greeks_and_refusals():
    assert Auto().greeks(*inputs()).gamma == ClosedForm().greeks(*inputs()).gamma
    with pytest.raises(Unsupported, match="Auto cannot take a CSA with thresholds"):
        Auto().price(*inputs(Asian, csa=Csa(threshold=1)))
    with pytest.raises(Unsupported, match="VolSurface"):
        Auto().price(*inputs(Asian, vol=VolSurface(expiries=[1], strikes=[85], vols=[0.25])))
    with pytest.raises(ValueError, match=r"vol must be.*row 2 is -1"):
        Auto().price(*inputs(Asian, average=["geometric", "arithmetic", "arithmetic"], vol=[0.2, 0.2, -1]))
    for bad in (0, -1, "tight", [1e-3, 1e-4]):
        with pytest.raises(ValueError, match="tolerance must be"):
            Auto(tolerance=bad)
