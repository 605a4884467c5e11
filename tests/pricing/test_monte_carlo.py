import tracemalloc

import numba
import numpy as np
import pytest
from scipy import stats

from bench.experiments.bands import payoff_spread
from models.sampling import TABLE_1
from pricing import ClosedForm, MonteCarlo, Status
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


def test_a_call_beyond_the_reach_of_the_paths_has_no_price():
    found = MonteCarlo(paths=10_000).price(*inputs(vol=[0.25, 12]))
    assert list(found.status) == [Status.OK, Status.TOO_FEW_PATHS]
    assert list(np.isnan(found.price)) == [False, True]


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
