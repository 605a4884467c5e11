import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import models
from models.features.trades import TABLE_1
from models.validation.bands import payoff_spread
from pricing import ClosedForm, MonteCarlo, Status, Unsupported
from pricing.kernels.greeks import GREEKS
from tests.references import exact_price, inputs, rows_of

# Orders of differentiation in expiry, spot, vol, repo, collateral, funding and dividend.
ORDERS = {
    "delta": (0, 1, 0, 0, 0, 0, 0),
    "gamma": (0, 2, 0, 0, 0, 0, 0),
    "vega": (0, 0, 1, 0, 0, 0, 0),
    "theta": (1, 0, 0, 0, 0, 0, 0),
    "vanna": (0, 1, 1, 0, 0, 0, 0),
    "volga": (0, 0, 2, 0, 0, 0, 0),
    "rho_repo": (0, 0, 0, 1, 0, 0, 0),
    "rho_collateral": (0, 0, 0, 0, 1, 0, 0),
    "rho_funding": (0, 0, 0, 0, 0, 1, 0),
    "rho_dividend": (0, 0, 0, 0, 0, 0, 1),
}
EVERY_PRICER = [ClosedForm(), MonteCarlo(paths=1000), models.load("ensemble")]


def mixed(count, seed):
    return TABLE_1.draw(count, seed, kind=np.resize(["call", "put"], count), csa=np.resize([0, 0.3, 1], count))


@pytest.mark.parametrize("name", GREEKS)
def test_against_mpmath_derivatives(name):
    trade, market = mixed(40, 0)
    expected = []
    with mp.workdps(150):
        for strike, expiry, sign, share, *quoted in rows_of(trade, market):

            def value(expiry, *quoted, fixed=(strike, sign, share)):
                return exact_price(fixed[0], expiry, *fixed[1:], *quoted)

            expected.append(float(mp.diff(value, (expiry, *quoted), ORDERS[name])) * (-1 if name == "theta" else 1))
    np.testing.assert_allclose(getattr(ClosedForm().greeks(trade, market), name), expected, rtol=1e-10, atol=1e-120)


def test_units():
    found = ClosedForm().greeks(*inputs())
    expected = [0.430463955799552, 0.027667499623738, 22.1339996989904, -6.40385877245795]
    assert [found.delta, found.gamma, found.vega, found.theta] == pytest.approx(expected, rel=1e-13)


def test_each_csa_has_its_own_rho():
    found = ClosedForm().greeks(*inputs(expiry=2, repo=0.035, collateral=0.03, funding=0.045, csa="full"))
    assert (found.rho_collateral, found.rho_funding) == pytest.approx((-21.509898627339, 0), rel=1e-13)


@pytest.mark.parametrize("pricer", EVERY_PRICER, ids=lambda pricer: type(pricer).__name__)
def test_every_edge_has_a_value(pricer):
    certain = pricer.greeks(*inputs(strike=81, expiry=2, vol=0))
    assert (certain.delta, certain.gamma) == pytest.approx((0.980198673306755, 0))
    expiring = pricer.greeks(*inputs(strike=80, expiry=0, spot=[75, 80, 85]))
    assert expiring.delta == pytest.approx([0, 0.5, 1], abs=1e-5)
    strike, expiry, vol, kind = np.meshgrid([0, 1e-200, 80, 1e9], [0, 1e-200, 1], [0, 1e-90, 0.2, 1.9], ["c", "p"])
    edges = pricer.greeks(*inputs(strike=strike, expiry=expiry, vol=vol, kind=kind))
    assert all(np.isfinite(getattr(edges, name)).all() for name in GREEKS)


@pytest.mark.parametrize("antithetic", [False, True])
def test_monte_carlo_errors_are_calibrated(antithetic):
    trade, market = mixed(1500, 1)
    pricer = MonteCarlo(paths=20_000, antithetic=antithetic)
    found, exact = pricer.greeks(trade, market), ClosedForm().greeks(trade, market)
    np.testing.assert_allclose(found.price, pricer.price(trade, market).price, rtol=1e-9, atol=1e-9)
    usable = np.abs(payoff_spread(trade, market)[1] - 0.5) < 0.45
    for name in GREEKS:
        error, noise = (getattr(found, name) - getattr(exact, name))[usable], getattr(found.std_error, name)[usable]
        assert stats.kstest(error[noise > 0] / noise[noise > 0], "norm").pvalue > 1e-3, name


def test_the_ensemble_differentiates_itself():
    trade, market = mixed(20_000, 2)
    ensemble = models.load("ensemble")
    found, exact = ensemble.greeks(trade, market), ClosedForm().greeks(trade, market)
    np.testing.assert_allclose(found.price, ensemble.price(trade, market).price, rtol=1e-12, atol=1e-9)
    assert 0 < np.sqrt(np.mean((found.delta - exact.delta) ** 2)) < 1e-6
    for name in GREEKS:
        assert np.std(getattr(found, name) - getattr(exact, name)) < 1e-4 * np.std(getattr(exact, name)), name


def test_a_networks_greeks_fall_back_or_are_refused():
    trade, market = inputs(vol=[0.2, 5])
    found = models.load("ann").greeks(trade, market)
    assert list(found.status) == [Status.OK, Status.FALLBACK]
    assert found.vega[1] == ClosedForm().greeks(trade, market).vega[1]
    with pytest.raises(Unsupported, match="only compact networks"):
        models.load("paper-ann").greeks(trade, market)
