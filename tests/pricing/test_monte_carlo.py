import tracemalloc

import numba
import numpy as np
import pytest
from scipy import stats

from models.features.trades import TABLE_1
from models.validation.bands import payoff_spread
from pricing import Asian, Barrier, ClosedForm, MonteCarlo, Status
from tests.references import inputs


@pytest.mark.parametrize("antithetic", [False, True])
def test_z_scores_are_standard_normal(antithetic):
    trade, market = TABLE_1.draw(6000, 0, kind=np.tile(["call", "put"], 3000))
    found = MonteCarlo(paths=40_000, antithetic=antithetic).price(trade, market)
    usable = payoff_spread(trade, market)[1] > 0.05
    z = (found.price - ClosedForm().price(trade, market).price)[usable] / found.std_error[usable]
    assert len(z) > 4000
    assert stats.kstest(z, "norm").pvalue > 0.01
    assert z.std() == pytest.approx(1, abs=0.04)


def test_equal_rows_get_independent_streams():
    found = MonteCarlo(paths=2000).price(*inputs(strike=np.full(4000, 85.0)))
    assert found.price.std() == pytest.approx(found.std_error.mean(), rel=0.05)
    assert abs(np.corrcoef(found.price[1:], found.price[:-1])[0, 1]) < 0.05


def test_no_bias_shows_in_a_billion_paths():
    trade, market = inputs(strike=[85, 160])
    found = MonteCarlo(paths=500_000_000).price(trade, market)
    assert np.all(np.abs(found.price - ClosedForm().price(trade, market).price) < 3 * found.std_error)


def test_a_seed_gives_the_same_bits_on_any_number_of_threads():
    def run(seed):
        return MonteCarlo(paths=100_001, seed=seed).price(*inputs(strike=[80, 85, 90])).price.tobytes()

    threads, first = numba.get_num_threads(), run(0)
    numba.set_num_threads(1)
    try:
        assert run(0) == first
    finally:
        numba.set_num_threads(threads)
    assert run(0) == first != run(1)


@pytest.mark.parametrize(("strike", "expected"), [(85, 0.021416), (60, 0.011266)])
def test_antithetic_errors_count_pairs(strike, expected):
    found = MonteCarlo(paths=100_000, antithetic=True).price(*inputs(strike=strike))
    assert found.std_error == pytest.approx(expected, rel=0.03)


def test_memory_does_not_grow_with_paths():
    MonteCarlo(paths=100_000).price(*inputs())
    tracemalloc.start()
    MonteCarlo(paths=300_000_000).price(*inputs())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20


VOLATILE = {"spot": 100, "expiry": 10, "repo": 0.04, "collateral": 0.03, "funding": 0.05, "dividend": 0}
SETTINGS = [{}, {"antithetic": True}, {"control_variate": False}]


def share_beyond_three_errors(found, errors, exact):
    assert np.isfinite(found).all()
    return np.mean(np.abs(found - exact) > 3 * errors)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("vol", [0.3, 0.45, 0.6, 1.2, 2.5, 4, 30])
@pytest.mark.parametrize(("kind", "strike"), [("call", 100), ("call", 400), ("put", 100)])
def test_errors_are_honest_at_any_vol(kind, strike, vol, settings):
    trade, market = inputs(**VOLATILE, strike=np.full(400, strike), kind=kind, vol=vol)
    found, exact = MonteCarlo(paths=20_000, **settings).price(trade, market), ClosedForm().price(trade, market).price
    assert (found.status == Status.OK).all()
    assert share_beyond_three_errors(found.price, found.std_error, exact) <= 0.02
    assert found.std_error.mean() < (0.35 if settings.get("control_variate", True) and vol > 0.4 else 4)


def test_a_volatile_call_by_default():
    found = MonteCarlo().price(*inputs(**VOLATILE, strike=100, vol=1.2))
    assert found.std_error < 0.03
    assert found.price == pytest.approx(86.22, abs=3 * found.std_error + 0.005)


@pytest.mark.parametrize("vol", [0.4, 1.2, 3])
@pytest.mark.parametrize("kind", ["call", "put"])
@pytest.mark.parametrize("strike", [100, 300])
def test_volatile_greeks_are_honest(strike, kind, vol):
    trade, market = inputs(**VOLATILE, strike=np.full(200, strike), kind=kind, vol=vol)
    found, exact = MonteCarlo(paths=20_000).greeks(trade, market), ClosedForm().greeks(trade, market)
    for name in ("price", "delta", "gamma", "vega", "theta", "vanna", "volga", "rho_repo", "rho_funding"):
        assert share_beyond_three_errors(*(getattr(g, name) for g in (found, found.std_error, exact))) <= 0.02, name


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("vol", [1.2, 4])
def test_volatile_path_options_are_honest(vol, settings):
    style, kind, _ = np.meshgrid(["down-out", "down-in", "up-out", "up-in"], ["call", "put"], range(50))
    barrier, rebate = np.where(np.char.startswith(style, "down"), 80, 150), 3 * np.char.endswith(style, "in")
    for trade, market in (
        inputs(Barrier, **VOLATILE, strike=100, vol=vol, kind=kind, style=style, barrier=barrier, rebate=rebate),
        inputs(Asian, **VOLATILE, strike=100, vol=vol, kind=kind, fixings=2, average="geometric"),
    ):
        found = MonteCarlo(paths=20_000, **settings).price(trade, market)
        assert share_beyond_three_errors(found.price, found.std_error, ClosedForm().price(trade, market).price) <= 0.02
        assert found.std_error.max() < 0.3


def test_a_volatile_discrete_barrier():
    # Under the share measure and then the bond's, the chance that four correlated normals clear the barrier.
    times, edges = np.arange(1, 5) * 2.5, np.log([0.8, 0.8, 0.8, 1.0])
    alive = [
        stats.multivariate_normal(cov=1.44 * np.minimum.outer(times, times), seed=0).cdf((0.04 + half) * times - edges)
        for half in (0.72, -0.72)
    ]
    exact = 100 * np.exp(-0.5) * (np.exp(0.4) * alive[0] - alive[1])
    assert exact == pytest.approx(74.21, abs=0.01)
    trade, market = inputs(Barrier, **VOLATILE, strike=np.full(200, 100), vol=1.2, barrier=80, observations=4)
    found = MonteCarlo(paths=20_000).price(trade, market)
    assert share_beyond_three_errors(found.price, found.std_error, exact) <= 0.02
    assert found.std_error.max() < 0.25


@pytest.mark.parametrize(
    "settings", [{"paths": 1}, {"paths": 10.5}, {"paths": 10**13}, {"seed": -1}, {"paths": 11, "antithetic": True}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        MonteCarlo(**settings)


def test_shared_draws_give_every_row_the_first_rows_stream():
    trade, market = inputs(strike=[85, 85, 90])
    shared, plain = (MonteCarlo(paths=200_001, shared_draws=flag).price(trade, market) for flag in (True, False))
    assert shared.price[0] == shared.price[1] == plain.price[0] != plain.price[1]
