import dataclasses
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import models
from models.features import rough_bergomi
from models.features.rough_bergomi import DOMAIN, ROUGH_BERGOMI, vols_and_errors
from models.kernels.rough_bergomi import PARAMETERS
from models.training import checkpoints
from models.training.workers import Workers
from pricing import (
    Auto,
    ClosedForm,
    Curve,
    Dividends,
    Heston,
    MonteCarlo,
    RoughBergomi,
    Status,
    Unsupported,
    implied_vol,
)
from tests.references import inputs

NETWORK = models.load("rough-bergomi")
USUAL = {"variance": 0.04, "eta": 1.9, "rho": -0.9, "hurst": 0.1}
ANY_PARAMETERS = st.tuples(*(st.floats(*DOMAIN.ranges[name][:2]) for name in PARAMETERS)).map(np.array)
FEW_PATHS = MonteCarlo(paths=2**8, sobol=True, steps=8)


def case(**changes):
    return inputs(vol=RoughBergomi(**{name: changes.pop(name, USUAL[name]) for name in USUAL}), **changes)


def vols(pricer, trade, market):
    return implied_vol(pricer.price(trade, market).price, trade, market).vol


@pytest.mark.parametrize(
    "terms",
    [
        {"expiry": 0.5},
        {"expiry": 3 / 365, "variance": 0.3, "hurst": 0.05, "eta": 2.5, "rho": -0.6},
        {"expiry": 2.5, "variance": 0.09, "hurst": 0.4, "eta": 1, "rho": -0.3, "csa": 0.4, "funding": 0.09},
        {"expiry": 1, "repo": Curve(times=[0.5, 2], rates=[0.01, 0.09]), "dividend": 0.05},
    ],
)
def test_its_vols_are_the_simulations(terms):
    deviation = np.sqrt((USUAL | terms)["variance"] * terms["expiry"])
    trade, market = case(strike=80 * np.exp(deviation * np.array([-2, -1, 0, 0.3])), kind=[*"ppcc"], **terms)
    assert not NETWORK.price(trade, market).status.any()
    simulated = MonteCarlo(paths=2**16, sobol=True, steps=256).price(trade, market)
    vol, error = vols_and_errors(simulated.price, simulated.std_error, trade, market)
    assert error.max() < 5e-3
    assert np.all(np.abs(vols(NETWORK, trade, market) / vol - 1) < 2 * error + 1e-3)


def test_with_no_vol_of_vol_it_is_blacks():
    terms = {"strike": [70, 80, 95], "kind": [["call"], ["put"]]}
    black = ClosedForm().price(*inputs(vol=0.2, **terms)).price
    assert NETWORK.price(*case(eta=0, **terms)).price == pytest.approx(black, abs=5e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"variance": 0},
        {"variance": 1.1},
        {"eta": 4.1},
        {"rho": 0.1},
        {"rho": -1},
        {"hurst": 0.02},
        {"expiry": 0},
        {"expiry": 3.1},
        {"strike": 0},
        {"strike": 400, "expiry": 2},
        {"strike": 60, "expiry": 0.01},
        {"dividends": Dividends(times=0.2, amounts=1)},
    ],
    ids=str,
)
def test_other_rows_fall_back(changes, monkeypatch):
    asked = SimpleNamespace(price=lambda *_: SimpleNamespace(price=7.0, status=Status.OK, std_error=0.5))
    assert ROUGH_BERGOMI.reference == Auto()
    monkeypatch.setitem(vars(ROUGH_BERGOMI), "reference", asked)
    found = NETWORK.price(*case(**changes))
    assert (found.status, found.price, found.std_error) == (Status.FALLBACK, 7, 0.5)


def test_only_the_rows_outside_are_simulated(monkeypatch):
    monkeypatch.setitem(vars(ROUGH_BERGOMI), "reference", Auto(simulation=FEW_PATHS))
    found = NETWORK.price(*case(rho=[[-0.9], [0.5]], strike=[80, 85]))
    assert found.status.tolist() == [[Status.OK] * 2, [Status.FALLBACK] * 2]
    assert found.price[0].tolist() == NETWORK.price(*case(strike=[80, 85])).price.tolist()
    assert found.price[1] == pytest.approx(FEW_PATHS.price(*case(rho=0.5, strike=[80, 85])).price)
    assert NETWORK.price(*case(dividends=Dividends(times=0.6, amounts=1))).status == Status.OK
    assert NETWORK.price(*case(strike=[])).price.shape == (0,)


def test_other_dynamics_and_other_networks_are_refused():
    with pytest.raises(Unsupported, match="vol is RoughBergomi"):
        NETWORK.price(*inputs(vol=Heston(v0=0.04, kappa=1, theta=0.04, xi=0.5, rho=-0.5)))
    with pytest.raises(Unsupported, match="not Heston"):
        NETWORK.smile(Heston, [1], [0])
    with pytest.raises(Unsupported, match="recipe is compact"):
        models.load("ann").covers([1], [0])


@given(ANY_PARAMETERS, st.sampled_from([1, 3, 88, 131]))
def test_the_smile_is_the_networks_own_and_so_are_its_derivatives(parameters, count):
    rng = np.random.default_rng(count)
    expiry = rng.uniform(0.01, 2, count)
    moneyness = rng.uniform(-0.5, 1, count) * np.sqrt(parameters[0] * expiry)
    smile = NETWORK.smile(RoughBergomi, expiry, moneyness)
    found, jacobian = smile(parameters)
    terms = {"strike": 80 * np.exp(-moneyness), "expiry": expiry, "r": 0, "dividend": 0}
    priced = NETWORK.price(*case(**terms, **dict(zip(smile.ranges, parameters, strict=True))))
    assert priced.price == pytest.approx(ClosedForm().price(*inputs(vol=found, **terms)).price, abs=1e-10)
    for way, line in zip(np.eye(4), jacobian, strict=True):
        up, down = ((parameters + side * way).clip(*np.transpose([*smile.ranges.values()])) for side in (1e-7, -1e-7))
        assert line == pytest.approx((smile(up)[0] - smile(down)[0]) / (up - down).sum(), abs=1e-4, rel=1e-4)


def test_a_smile_never_leaves_the_domain():
    expiry, moneyness = [1, 0.04, 0.04, 3.1, 2, -1, np.nan, 1], [0, -0.5, 0.51, 0, 1.6, 0, 0, np.nan]
    assert NETWORK.covers(expiry, moneyness).tolist() == [True] * 2 + [False] * 6
    with pytest.raises(ValueError, match=r"6 of 8 quotes .* expiry of 0\.04 and a ln\(forward / strike\) of 0\.51"):
        NETWORK.smile(RoughBergomi, expiry, moneyness)
    smile = NETWORK.smile(RoughBergomi, [1], [0])
    with pytest.raises(ValueError, match=r"rho from -0\.95 to 0, but it is 0\.2"):
        smile([0.04, 1, 0.2, 0.1])
    with pytest.raises(ValueError, match="their shape is"):
        smile([0.04, 1, -0.2, 0.1, 1])


def test_tensorflow_gives_the_same_prices():
    trade, market = ROUGH_BERGOMI.build(ROUGH_BERGOMI.sample("all", 500, 8))
    found = NETWORK.price(trade, market)
    assert not found.status.any()
    by_keras = dataclasses.replace(NETWORK, backend="tensorflow").price(trade, market)
    assert by_keras.price == pytest.approx(found.price, abs=1e-12)


def test_labelling_resumes_where_it_stopped(tmp_path, monkeypatch, in_process):
    monkeypatch.setattr(rough_bergomi, "LABELS", FEW_PATHS)
    monkeypatch.setattr(checkpoints, "LABELS_PER_CHECKPOINT", 32)
    monkeypatch.setattr("models.tf.levenberg_marquardt.STEPS_PER_EPOCH", 3)
    shares = []

    def train(folder, stop_past=2.0, workers=None):
        def labelled(head, share):
            shares.append(share)
            if share > stop_past:
                raise KeyboardInterrupt

        shares.clear()
        observer = SimpleNamespace(labelled=labelled, planned=lambda *_: None, trained=lambda *_: None)
        sizes = {"members": 1, "samples": 100, "epochs": 1}
        return models.train("rough-bergomi", tmp_path / folder, **sizes, observer=observer, workers=workers).model

    with pytest.raises(KeyboardInterrupt):
        train("stopped", 0.7)
    resumed = train("stopped")
    assert shares == pytest.approx([0.8, 0.96, 1])
    with ThreadPoolExecutor(2) as pool:
        assert train("whole", workers=Workers(pool, 2)).hash == resumed.hash
    assert models.load(tmp_path / "stopped").model.hash == resumed.hash
