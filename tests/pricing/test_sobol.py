import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from pricing import Asian, ClosedForm, MonteCarlo
from pricing.engines.draws import sobol_table
from tests.references import inputs

COUNT = 2**12


def test_a_scramble_keeps_one_point_in_every_box():
    first, second = sobol_table(3, range(1, 2), COUNT, (1.0, 2.0))
    # The path's end, and its middle given the end, are Sobol's first two dimensions.
    across, up = ndtr(np.array([first + second, first - second]) / np.sqrt(2))
    for columns in 2 ** np.arange(13):
        boxes = np.floor(across * columns) * COUNT + np.floor(up * (COUNT // columns))
        assert len(np.unique(boxes)) == COUNT


@pytest.mark.parametrize("times", [(1.0,), (0.1, 0.15, 0.7, 0.71, 2.0), (0.0, 0.0, 0.5, 0.5, 0.5, 1.0), (0.0,)])
def test_steps_are_independent_standard_normals(times):
    table, moves = sobol_table(0, range(1), 4 * COUNT, times), np.diff(times, prepend=0.0) > 0
    assert table @ table.T / table.shape[1] == pytest.approx(np.diag(1.0 * moves), abs=3e-3)


def test_each_point_is_normal_across_scrambles_and_seeds():
    tables = np.array(
        [sobol_table(2**32 * (k % 40), range(k // 40, k // 40 + 1), 4, (1.0, 2.0, 3.0)) for k in range(2_000)]
    )
    lines = tables.reshape(len(tables), -1).T
    assert min(stats.kstest(line, "norm").pvalue for line in lines) > 1e-3
    assert abs(np.corrcoef(lines[0, :-1], lines[0, 1:])[0, 1]) < 0.08


def test_the_error_falls_faster_than_plain_draws_allow():
    trade, market = inputs(kind="put")
    coarse, fine = (MonteCarlo(paths=paths, sobol=True).price(trade, market) for paths in (2**12, 2**20))
    assert fine.std_error < coarse.std_error / 100
    assert fine.price == pytest.approx(ClosedForm().price(trade, market).price, abs=4 * fine.std_error)


def test_scrambles_side_by_side_are_those_made_one_by_one():
    times = (0.5, 1.0, 3.0)
    alone = [sobol_table(7, range(k, k + 1), 2048, times) for k in (2, 3, 4)]
    assert np.array_equal(sobol_table(7, range(2, 5), 2048, times), np.hstack(alone))


@pytest.mark.parametrize("paths", [2**12, 5_000])
def test_a_95_percent_interval_covers_95_percent(paths):
    terms = {"strike": [60, 85, 100, 85], "kind": ["call", "call", "call", "put"], "expiry": 1}
    for trade, market in (inputs(**terms), inputs(Asian, fixings=4, **terms)):
        exact = MonteCarlo(paths=2**22, sobol=True, seed=10**6).price(trade, market).price
        runs = [MonteCarlo(paths=paths, sobol=True, seed=seed).price(trade, market) for seed in range(1000)]
        covered = np.mean([np.abs(run.price - exact) < 1.96 * run.std_error for run in runs], axis=0)
        assert covered == pytest.approx(0.955, abs=0.02)
