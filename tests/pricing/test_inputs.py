import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

from pricing import ClosedForm, Status
from tests.references import inputs

CALL, PUT = 4.06886615521416, 7.78475505087377


def price(**changes):
    return ClosedForm().price(*inputs(**changes))


def test_scalars_give_scalars():
    result = price(strike=np.int64(85))
    assert type(result.price) is float
    assert result.status is Status.OK


def test_a_series_keeps_its_index():
    result = price(strike=pd.Series([85, 75, 90], [7, 2, 5]))
    pd.testing.assert_series_equal(result.price, pd.Series([CALL, 8.97020572419872, 2.56960780086308], [7, 2, 5]))
    assert list(result.status.index) == [7, 2, 5]


def test_series_on_different_indexes_are_refused():
    with pytest.raises(ValueError, match="strike and vol are Series on different indexes"):
        price(strike=pd.Series([85, 75], [1, 2]), vol=pd.Series([0.2, 0.3], [2, 1]))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, lambda x: np.array(x, object)])
def test_flags_by_row_in_any_spelling(container):
    words = ["C", "Call", "CALL", "put", " P"]
    np.testing.assert_allclose(price(kind=container(words)).price, [CALL] * 3 + [PUT] * 2)


def test_a_word_first_seen_late_in_a_long_array():
    kinds = np.array(["call"] * 5000 + ["put"])
    assert price(kind=kinds).price[-1] == pytest.approx(PUT)
    kinds[-1] = "cal"
    with pytest.raises(ValueError, match="row 5000 is 'cal'"):
        price(kind=kinds)


@pytest.mark.parametrize("flag", ["x", "", None, 1, ["call", None], np.array(["call", "x"])])
def test_an_unknown_flag_is_never_a_put(flag):
    with pytest.raises(ValueError, match='kind must be "call" or "put"'):
        price(kind=flag)


def test_broadcasting():
    found = price(strike=[[75], [85], [90]], expiry=[0.1, 0.5, 1, 2]).price
    assert found.shape == (3, 4)
    assert found[1, 1] == pytest.approx(CALL)
    assert price(strike=[]).price.shape == (0,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strike": -1}, "strike must be a number from 0.*it is -1"),
        ({"vol": np.append(np.full(5000, 0.2), np.nan)}, "vol must be.*row 5000 is nan"),
        ({"spot": [80, 0]}, "spot must be.*row 1 is 0"),
        ({"expiry": pd.Series([1, -1.0], ["a", "b"])}, r"expiry must be.*row 1 \(index b\) is -1"),
        ({"csa": 1.5}, "csa must be"),
        ({"csa": ["full", "half"]}, "csa must be.*row 1 is 'half'"),
        ({"csa": np.array([0.5, 2])}, "csa must be.*row 1 is 2"),
        ({"repo": "7%"}, "repo must be a number"),
        ({"vol": None}, "vol is missing"),
        ({"strike": [1, 2, 3], "vol": [0.1, 0.2]}, r"strike \(3,\), vol \(2,\)"),
        ({"repo": 90, "expiry": 100}, "overflow"),
        ({"strike": np.ones((10**5, 1)), "vol": np.ones(10**5)}, "past the limit"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        price(**changes)


def test_arrays_are_frozen_views_and_stay_frozen_when_pickled():
    strikes = np.array([85.0, 90.0])
    trade, _ = inputs(strike=strikes)
    assert np.shares_memory(trade.strike, strikes)
    assert strikes.flags.writeable
    assert not pickle.loads(pickle.dumps(trade)).strike.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        trade.strike = 1


def test_strided_and_single_precision_arrays():
    assert price(strike=np.array([85.0, 1, 85, 1])[::2]).price == pytest.approx([CALL, CALL])
    assert price(strike=np.array([85], np.float32)).price == pytest.approx([CALL])
