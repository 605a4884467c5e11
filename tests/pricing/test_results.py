import numpy as np
import pandas as pd

from pricing import Asian, ClosedForm, Csa, Curve, MonteCarlo, VolSurface, implied_vol
from tests.references import inputs


def test_a_frame_keeps_the_index_and_names_the_statuses():
    trade, market = inputs(strike=pd.Series([80.0, 85.0, 90.0], [7, 3, 5]))
    frame = implied_vol([5.0, np.nan, 500.0], trade, market).to_frame()
    assert frame["status"].to_dict() == {7: "OK", 3: "MISSING", 5: "ABOVE_BOUND"}
    assert list(frame.columns) == ["vol", "status", "bound"]


def test_frames_of_one_row_of_a_grid_and_of_errors():
    assert ClosedForm().price(*inputs()).to_frame().shape == (1, 2)
    grid = ClosedForm().price(*inputs(strike=[[70], [85]], vol=[0.1, 0.2, 0.3]))
    assert grid.to_frame().loc[(1, 2), "price"] == grid.price[1, 2]
    greeks = MonteCarlo(paths=1000).greeks(*inputs(strike=[80, 90]))
    assert list(greeks.to_frame()["vega_std_error"]) == list(greeks.std_error.vega)
    assert ClosedForm().price(*inputs(strike=[])).to_frame().empty


def test_reprs_stay_short_at_any_size():
    many = np.linspace(1, 2, 100_000)
    trade, market = inputs(strike=pd.Series(many), vol=many, repo=Curve(times=many, rates=many / 50))
    shown = [trade, market, ClosedForm().price(trade, market), ClosedForm().greeks(trade, market), Csa(threshold=many)]
    shown += [VolSurface(expiries=many, strikes=many, vols=many), inputs(Asian, fixing_times=many[:500] / 4)[0]]
    assert max(len(repr(thing)) for thing in shown) < 260
    assert repr(trade) == "European(strike=<100,000 rows: 1 ... 2>, expiry=0.5, kind='call', csa='zero')"
    assert repr(shown[2]).endswith("status=100,000 OK)")
