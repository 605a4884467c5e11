"""Inside its domain, a shipped network is within a basis point of strike. These hold it to less."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

import models
from models.features.averages import average_option
from pricing import Asian, ClosedForm, Csa, MonteCarlo, Pde, Status
from tests.references import inputs

BOUND = 0.5e-4
DOUBLING = {"collateral": -0.693, "funding": -0.693, "expiry": 1, "spot": 1, "dividend": 0}
KINDS = {"call": 1, "put": -1}


@pytest.fixture(scope="module")
def asian():
    return models.load("asian")


def test_the_labels_match_scipys_integral_over_the_first_of_two_fixings():
    deviation, strike = 1.5 / np.sqrt(2), 1.7

    def put_after(z):
        half = np.exp(0.4 - deviation**2 / 2 + deviation * z) / 2
        forward, rest = half * np.exp(0.4), max(strike - half, 1e-300)
        upper = np.log(forward / rest) / deviation + deviation / 2
        return norm.pdf(z) * (rest * norm.cdf(deviation - upper) - forward * norm.cdf(-upper))

    assert average_option(-1, strike, 2, 1.5, 0.8) == pytest.approx(quad(put_after, -9, 1.5)[0], abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_the_labels_match_a_simulation(kind):
    strikes = np.array([0.8, 1.1, 1.6])
    terms = {"spot": 1, "expiry": 1, "r": 0, "repo": 0.2, "dividend": 0, "vol": 0.6, "fixings": 12}
    found = MonteCarlo(paths=2**18, sobol=True).price(*inputs(Asian, kind=kind, strike=strikes, **terms))
    assert np.all(np.abs(average_option(KINDS[kind], strikes, 12, 0.6, 0.2) - found.price) < 4 * found.std_error)


def test_a_long_volatile_put_with_daily_fixings(asian):
    terms = {"kind": "put", "spot": 100, "strike": 212.06, "expiry": 10, "fixings": 252, "vol": 0.4743}
    found = asian.price(*inputs(Asian, r=0, repo=0.12499, dividend=0, **terms))
    assert (found.status, found.price) == (Status.OK, pytest.approx(84.058, abs=0.001))


@given(st.integers(2, 256), st.floats(1e-3, 1.5), st.floats(-0.3, 1.25))
@example(20, 1.5, -0.3)
@example(2, 1.5, 1.25)
@example(256, 1.5, 1.25)
@example(256, 1.5, -0.3)
def test_asian_across_its_domain_at_the_largest_discount_factor(asian, fixings, vol, growth):
    forward = np.exp(growth * np.arange(1, fixings + 1) / fixings).mean()
    strike = forward * np.exp(min(1.4999, 5 * vol) * np.linspace(-1, 1, 41))
    found = asian.price(*inputs(Asian, kind="put", strike=strike, fixings=fixings, vol=vol, repo=growth, **DOUBLING))
    assert not found.status.any()
    assert np.all(
        np.abs(found.price - np.exp(0.693) * average_option(-1, strike, fixings, vol, growth)) < BOUND * strike
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["ann", "ensemble"])
def test_compact_across_its_domain_at_the_largest_discount_factor(name, kind):
    distance, vol = np.meshgrid(np.linspace(-8, 8, 321), np.linspace(0, 2.5, 101))
    trade, market = inputs(kind=kind, strike=np.exp(distance * vol), vol=vol, repo=0, **DOUBLING)
    found = models.load(name).price(trade, market)
    assert not found.status.any()
    assert np.all(np.abs(found.price - ClosedForm().price(trade, market).price) < BOUND * trade.strike)


@pytest.mark.parametrize(("name", "terms"), [("ann", {}), ("asian", {"product": Asian})])
def test_interest_so_negative_that_it_would_magnify_the_error_falls_back(name, terms):
    rows = inputs(expiry=20, vol=0.1, collateral=-0.04, funding=0.01, csa=["full", 0.5, "zero"], **terms)
    assert list(models.load(name).price(*rows).status) == [Status.FALLBACK, Status.OK, Status.OK]


@pytest.mark.parametrize(
    ("moneyness", "repo", "vol"), [(0.74, 0.35, 0.02), (0.83, 0.35, 0.09), (1.4, 0.35, 0.153), (0.6, 0.231, 0.8)]
)
def test_threshold_through_the_worst_points_that_a_search_finds(moneyness, repo, vol):
    rates = {"repo": repo, "collateral": 0.6 * repo, "funding": 1.4 * repo, "dividend": 0}
    csa = Csa(threshold=np.linspace(0, 1, 101))
    rows = inputs(spot=1 / moneyness, strike=1, expiry=3.5, vol=vol, csa=csa, **rates)
    found = models.load("threshold").price(*rows)
    assert np.abs(found.price - Pde().price(*rows).price).max() < 0.75e-4
    assert not found.status[:80].any()
