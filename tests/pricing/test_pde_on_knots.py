import numpy as np
import pytest

from pricing import American, Auto, Curve, Market


def test_the_best_time_to_exercise_may_be_where_a_rate_jumps():
    """So deep in the money, a call is exercised on the day that spot stops growing faster than the discount rate."""
    repo = Curve(times=[0.0959, 0.1534], rates=[0.045, 0.01])
    market = Market(spot=200, vol=0.3, repo=repo, collateral=0.02, funding=0.02)
    exercised_then = (market.forward(0.0959) - 70) * np.exp(-0.02 * 0.0959)
    found = Auto().price(American(strike=70, expiry=0.1534, kind="call", csa="full"), market).price
    assert found == pytest.approx(exercised_then, abs=7e-5)
