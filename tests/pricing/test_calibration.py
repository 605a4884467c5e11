from dataclasses import replace

import numpy as np
import pytest
import QuantLib as ql
from hypothesis import given
from hypothesis import strategies as st

from pricing import (
    Curve,
    Dividends,
    European,
    FittedSurface,
    Fourier,
    Heston,
    Market,
    MonteCarlo,
    Prices,
    RoughBergomi,
    VolSurface,
    calibrate,
    implied_vol,
)
from pricing.calibration import solver
from pricing.calibration.searches import SEARCHES
from pricing.calibration.smile import FourierSmile

RATE = Curve(times=[0.5, 2], rates=[0.02, 0.04])
MARKET = Market(spot=100, repo=RATE, collateral=RATE, funding=0.05, dividend=0.01)
NO_FELLER = Heston(v0=0.012, kappa=1.5, theta=0.04, xi=0.9, rho=-0.75)


def quoted(model, expiries=(0.2, 0.4, 1, 2), deviations=(-2, -1, -0.5, 0, 0.5, 1), pricer=None, market=MARKET):
    expiry, deviation = (line.ravel() for line in np.meshgrid(expiries, deviations))
    strike = market.forward(expiry) * np.exp(0.2 * deviation * np.sqrt(expiry))
    trade = European(strike=strike, expiry=expiry, kind=np.where(deviation > 0, "call", "put"), csa="full")
    prices = (pricer or Fourier()).price(trade, replace(market, vol=model)).price
    return VolSurface(expiries=expiry, strikes=strike, vols=implied_vol(prices, trade, market).vol)


def noisy(surface, size=0.004):
    return replace(surface, vols=surface.vols + np.random.default_rng(0).normal(0, size, len(surface.vols)))


def flagged(found, flag):
    return set(found.parameters().query(flag).index)


def test_it_recovers_parameters_that_break_fellers_condition():
    found = calibrate(Heston, quoted(NO_FELLER), MARKET)
    assert found.model.given() == pytest.approx(NO_FELLER.given(), rel=1e-6)
    assert found.rmse < 1e-8
    assert found.evaluations < 12
    assert not flagged(found, "at_bound or poorly_determined")
    assert set(found.to_frame()["status"]) == {"OK"}
    assert found.reference_rmse is found.gap is None


@given(st.floats(0.01, 0.4), st.floats(0.3, 10), st.floats(0.01, 0.4), st.floats(0.2, 2.5), st.floats(-0.95, 0.6))
def test_it_recovers_any_usual_parameters(v0, kappa, theta, xi, rho):
    model = Heston(v0=v0, kappa=kappa, theta=theta, xi=xi, rho=rho)
    assert calibrate(Heston, quoted(model), MARKET).model.given() == pytest.approx(model.given(), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("point", [(0.012, 1.5, 0.04, 0.9, -0.75), (0.2, 0.01, 0.1, 0.02, 0.9)])
def test_the_gradient_is_that_of_the_vols(point):
    smile = FourierSmile(SEARCHES[Heston].ranges, np.repeat([0.02, 3], 3), np.tile([-0.1, 0, 0.3], 2))
    bumps = 1e-4 * np.diag(point)
    expected = [(smile(point + bump)[0] - smile(point - bump)[0]) / (2 * bump.sum()) for bump in bumps]
    assert smile(np.array(point))[1] == pytest.approx(np.array(expected), rel=1e-5, abs=1e-8)


def test_it_finds_the_least_squares_that_quantlib_finds():
    market = Market(spot=100, repo=0.0, collateral=0.0, funding=0.0)
    surface = noisy(quoted(Heston(v0=0.05, kappa=2, theta=0.04, xi=0.6, rho=-0.6), market=market))
    curve = ql.YieldTermStructureHandle(ql.FlatForward(0, ql.NullCalendar(), 0.0, ql.Actual365Fixed()))
    model = ql.HestonModel(ql.HestonProcess(curve, curve, ql.makeQuoteHandle(100.0), 0.04, 1.0, 0.04, 0.5, -0.5))
    helpers, in_vol = [], ql.BlackCalibrationHelper.ImpliedVolError
    for expiry, strike, vol in zip(surface.expiries, surface.strikes, surface.vols, strict=True):
        life, quote = ql.Period(round(365 * expiry), ql.Days), ql.makeQuoteHandle(vol)
        helpers.append(ql.HestonModelHelper(life, ql.NullCalendar(), 100.0, strike, quote, curve, curve, in_vol))
        helpers[-1].setPricingEngine(ql.AnalyticHestonEngine(model, 128))
    model.calibrate(helpers, ql.LevenbergMarquardt(), ql.EndCriteria(400, 40, 1e-10, 1e-10, 1e-10))
    found = calibrate(Heston, surface, market)
    errors = [helper.calibrationError() for helper in helpers]
    assert found.to_frame()["error"].tolist() == pytest.approx(errors, abs=1e-5)
    assert found.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-6)
    assert found.by_expiry().loc[2.0, "worst_error"] == pytest.approx(np.abs(errors[-6:]).max(), abs=1e-5)


def test_standard_errors_are_the_scatter_of_fits_to_noisy_quotes():
    surface, rng = quoted(NO_FELLER), np.random.default_rng(0)
    fits = [
        calibrate(Heston, replace(surface, vols=surface.vols + noise), MARKET).parameters()
        for noise in rng.normal(0, 0.001, (100, len(surface.vols)))
    ]
    scatter = np.std([fit["value"] for fit in fits], axis=0)
    assert np.mean([fit["std_error"] for fit in fits], axis=0) == pytest.approx(scatter, rel=0.25)


@pytest.mark.parametrize(
    ("model", "grid", "loose"),
    [
        (NO_FELLER, {"expiries": [1]}, {"v0", "kappa", "theta"}),
        (NO_FELLER, {"expiries": [1], "deviations": [-1, 0, 1]}, {"v0", "kappa", "theta", "xi"}),
        (Heston(v0=0.04, kappa=1, theta=0.04, xi=0, rho=0), {}, {"kappa", "xi", "rho"}),
    ],
    ids=["one expiry", "three quotes", "flat"],
)
def test_what_the_quotes_leave_open_is_reported(model, grid, loose):
    found = calibrate(Heston, quoted(model, **grid), MARKET)
    assert found.converged
    assert found.rmse < 1e-6
    assert flagged(found, "poorly_determined") >= loose
    assert "poorly_determined" in repr(found)


def test_a_parameter_that_would_go_further_ends_at_its_bound():
    found = calibrate(Heston, quoted(replace(NO_FELLER, xi=0.2, rho=-1), deviations=[-2, -1, -0.5, 0]), MARKET)
    assert flagged(found, "at_bound") == {"rho"}
    assert found.model.rho == -0.999
    assert found.rmse < 1e-4


def test_a_wide_spread_counts_for_little_but_stays_in_the_rmse():
    exact = quoted(NO_FELLER)
    junk = 0.1 * (np.arange(len(exact.vols)) == 0)
    vols, half = exact.vols + junk, 0.001 + 2 * junk
    surface = FittedSurface(**exact.given() | {"vols": vols}, bid_vols=vols - half, ask_vols=vols + half, spot=100)
    found = calibrate(Heston, surface, MARKET)
    assert found.model.given() == pytest.approx(NO_FELLER.given(), rel=0.01)
    assert found.rmse == pytest.approx(0.1 / np.sqrt(len(vols)), rel=0.01)


def test_a_quote_whose_price_underflows_is_left_out():
    surface = VolSurface(expiries=[1 / 365, 1 / 365, 1, 1, 1], strikes=[30, 100, 80, 100, 120], vols=[0.2] * 5)
    found = calibrate(Heston, surface, MARKET)
    assert found.rmse < 1e-6
    assert found.to_frame()["status"].tolist() == ["NO_TIME_VALUE", *["OK"] * 4]
    with pytest.raises(ValueError, match="check the spot"):
        calibrate(Heston, surface, replace(MARKET, spot=1e6))


def test_a_fit_that_misses_by_much_of_the_vols_has_no_quote_ok():
    exact = quoted(NO_FELLER)
    found = calibrate(Heston, replace(exact, vols=exact.vols + 0.7 * (np.arange(24) == 15)), MARKET)
    assert set(found.to_frame()["status"]) == {"EXTRAPOLATED"}
    assert "is_poor=True" in repr(found)


def test_a_fit_that_is_cut_short_gives_no_model(monkeypatch):
    monkeypatch.setattr(solver, "MOST_EVALUATIONS", 2)
    found = calibrate(Heston, quoted(NO_FELLER), MARKET)
    assert not found.converged
    assert set(found.to_frame()["status"]) == {"NOT_CONVERGED"}
    with pytest.raises(ValueError, match="did not converge"):
        _ = found.model


def test_with_cash_dividends_it_finds_the_model_that_a_simulation_with_drops_had():
    paying = replace(MARKET, dividends=Dividends(times=[0.1, 0.35, 0.6, 0.85], amounts=1.5))
    model = Heston(v0=0.05, kappa=2, theta=0.04, xi=0.6, rho=-0.7)
    surface = quoted(model, (0.2, 0.5, 1), (-1.5, -0.7, 0, 0.7), MonteCarlo(paths=2**14, sobol=True, steps=32), paying)
    found = calibrate(Heston, surface, paying)
    assert quoted(found.model).vols == pytest.approx(quoted(model).vols, abs=3e-3)
    assert quoted(found.model, [1], [0]).vols == pytest.approx(quoted(model, [1], [0]).vols, abs=1.5e-3)


def test_a_pricer_of_ones_own_is_fitted_by_differences():
    class Own:
        def price(self, trade, market):
            return Prices(Fourier().price(trade, market).price, 0)

    surface = noisy(quoted(NO_FELLER))
    exact = calibrate(Heston, surface, MARKET).model.given()
    assert calibrate(Heston, surface, MARKET, Own()).model.given() == pytest.approx(exact, rel=1e-3)


def test_rough_bergomi_is_recovered_on_common_draws():
    model, simulation = (
        RoughBergomi(variance=0.05, eta=1.5, rho=-0.7, hurst=0.1),
        MonteCarlo(paths=2**10, sobol=True, steps=16),
    )
    found = calibrate(RoughBergomi, quoted(model, (0.1, 1), pricer=simulation), MARKET, simulation)
    assert found.model.given() == pytest.approx(model.given(), rel=1e-4)


def test_a_pricers_own_smile_is_repriced_by_the_reference():
    class TooHigh:
        def smile(self, dynamics, expiries, log_moneyness):
            self.ranges = SEARCHES[dynamics].ranges
            self.exact = FourierSmile(self.ranges, expiries, log_moneyness)
            return self

        def __call__(self, parameters):
            vols, jacobian = self.exact(parameters)
            return vols + 0.01, jacobian

    surface = quoted(NO_FELLER)
    found = calibrate(Heston, replace(surface, vols=surface.vols + 0.01), MARKET, TooHigh())
    assert found.rmse < 1e-8
    assert (found.gap, found.reference_rmse) == pytest.approx((0.01, 0.01), abs=1e-6)
    assert found.by_expiry()["reference_rmse"].tolist() == pytest.approx([0.01] * 4, abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dynamics": NO_FELLER}, "the class Heston itself"),
        ({"dynamics": "heston"}, "Heston or RoughBergomi, not 'heston'"),
        ({"surface": 0.2}, "must be a VolSurface"),
        ({"surface": VolSurface(expiries=1, strikes=100, vols=0)}, "vols must be"),
        ({"surface": VolSurface(expiries=[1, 1], strikes=[90, 100], vols=[24.5, 19.3])}, "in percent"),
        ({"surface": VolSurface(expiries=[1, 1], strikes=[0.9, 1], vols=[0.245, 0.193])}, "moneyness"),
        ({"market": None}, "must be a Market"),
        ({"market": replace(MARKET, spot=[100, 101])}, "one spot"),
        ({"market": replace(MARKET, dividends=Dividends(times=0.5, amounts=30))}, "take 30% of spot"),
        ({"pricer": "rough-bergomi"}, "models.load"),
        (
            {
                "surface": FittedSurface(
                    expiries=1, strikes=100, vols=0.2, spot=100, dividends=Dividends(times=0.5, amounts=1)
                )
            },
            "those dividends",
        ),
    ],
)
def test_bad_arguments_are_named(changes, cause):
    usual = {"dynamics": Heston, "surface": VolSurface(expiries=1, strikes=100, vols=0.2), "market": MARKET}
    with pytest.raises(ValueError, match=cause):
        calibrate(**usual | changes)
