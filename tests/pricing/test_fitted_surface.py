"""A fitted surface stays near its quotes, and its prices allow no arbitrage."""

import pickle

import numpy as np
import pytest
import QuantLib as ql
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import simpson

from bench.speed import smiles
from bench.speed.peers import quantlib
from pricing import (
    Asian,
    Auto,
    ClosedForm,
    Curve,
    European,
    FittedSurface,
    Market,
    Unsupported,
    VolSurface,
    imply_market,
)
from pricing.market.smiles import fit
from tests import chains

SLOPED = Curve(times=[0.2, 0.7, 3], rates=[0.08, -0.02, 0.05])


def fitted(expiries, strikes, vols, **market):
    lines = (line.ravel() for line in np.broadcast_arrays(expiries, strikes, vols))
    return FittedSurface(**dict(zip(("expiries", "strikes", "vols"), lines, strict=True)), **{"spot": 100} | market)


def misses(surface):
    return surface.vol(expiry=surface.expiries, strike=surface.strikes) - surface.vols


def arbitrage(surface, repo=None):
    """The kinds that the public prices allow, from well before the quotes to long after, and far into the wings."""
    market = Market(
        spot=surface.spot,
        vol=surface,
        repo=repo or surface.repo or 0,
        dividend=surface.dividend,
        collateral=0,
        funding=0,
    )
    quoted = np.unique(surface.expiries)
    expiry = np.unique([*quoted, *quoted * 0.98, *quoted * 1.02, *np.geomspace(quoted[0] / 30, 9 * quoted[-1], 25)])
    expiry, moneyness = expiry[:, None], np.exp(0.02 * np.sinh(np.linspace(-5.7, 5.2, 1501)))
    forward, found = market.forward(expiry), set()
    for kind, sign, side in (("put", -1, moneyness[moneyness < 1.01]), ("call", 1, moneyness[moneyness > 0.99])):
        price = (
            ClosedForm().price(European(strike=forward * side, expiry=expiry, kind=kind, csa=1), market).price / forward
        )
        slope, rounding = np.diff(price) / np.diff(side), 1e-11 * price[:, 1:] / np.diff(side) + 1e-290
        tests = {
            "butterfly": np.diff(slope) >= -rounding[:, 1:] - rounding[:, :-1],
            "spread": (sign * slope <= rounding) & (sign * slope >= -1 - rounding),
            "calendar": np.diff(price, axis=0) >= -1e-11 * price[1:] - 1e-290,
        }
        found |= {name for name, holds in tests.items() if not holds.all()}
    return found


def test_the_search_for_arbitrage_finds_it(monkeypatch):
    surface = fitted([[1], [2]], [90, 100, 101, 110], [[0.2, 0.3, 0.4, 0.2], [0.1] * 4])
    assert arbitrage(surface) == set()
    monkeypatch.setattr(FittedSurface, "vol", VolSurface.vol)
    assert arbitrage(surface) == {"butterfly", "spread", "calendar"}


EXPIRIES = st.lists(st.integers(1, 1500).map(lambda days: days / 365), min_size=1, max_size=5, unique=True)


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    EXPIRIES,
    st.sampled_from([8, 25, 90]),
    st.sampled_from([0.001, 0.01, 0.1]),
    st.floats(0, 0.3),
    st.fixed_dictionaries({"vol": st.floats(0.08, 1), "rho": st.floats(-0.8, 0.5), "jump": st.sampled_from([0, 0.06])}),
)
def test_no_noisy_chain_gives_arbitrage(seed, expiries, strikes, spread, stale, smile):
    rows = chains.chain(seed, expiries, strikes, 0.01, spread, stale, crossed=0.03, **smile)
    assert arbitrage(imply_market(**chains.keywords(rows), spot=chains.SPOT).surface) == set()


@settings(max_examples=20)
@given(st.integers(0, 10**6), EXPIRIES, st.sampled_from([1, 2, 7, 40]), st.sampled_from([0.01, 0.1, 0.7]))
def test_no_noisy_grid_gives_arbitrage(seed, expiries, strikes, noise):
    random, shape = np.random.default_rng(seed), (len(expiries), strikes)
    strike, vol = 100 * np.exp(random.normal(0, 0.3, shape)), 0.3 * np.exp(random.normal(0, noise, shape))
    assert arbitrage(fitted(np.array(expiries)[:, None], strike, vol, repo=SLOPED, dividend=0.02)) == set()


@pytest.mark.parametrize("answers", [0, 1, 2])
def test_a_solver_that_gives_up_leaves_no_arbitrage(monkeypatch, answers):
    solve, calls = fit.best_step, iter(range(answers))
    monkeypatch.setattr(fit, "best_step", lambda *terms: None if next(calls, None) is None else solve(*terms))
    monkeypatch.setattr(fit, "_ROUNDS", 3)
    assert arbitrage(fitted([[1], [2]], [90, 100, 110], [[0.2, 0.23, 0.2], [0.2, 0.14, 0.15]])) == set()


@pytest.mark.parametrize("strikes", [[100], [70, 100], [20, 95, 100, 400]])
def test_a_flat_smile_stays_flat_everywhere(strikes):
    surface = fitted([[0.01], [0.5], [2]], strikes, 0.2, repo=SLOPED)
    expiry = np.array([0, 1e-9, 0.003, 0.1, 1, 1e4])[:, None]
    assert surface.vol(expiry=expiry, strike=[0, 1e-300, 1, 99, 1e3, 1e300]) == pytest.approx(0.2, abs=1e-9)


def test_with_no_repo_it_follows_its_markets_forwards():
    quotes = [[1], [1.1]], [70, 100, 130, 160], [[0.36, 0.3, 0.26, 0.24], [0.345, 0.288, 0.25, 0.231]]
    assert arbitrage(fitted(*quotes, repo=0), repo=0.3) == {"calendar"}
    surface = fitted(*quotes)
    assert arbitrage(surface, repo=0.3) == arbitrage(surface, repo=SLOPED) == set()


def test_between_flat_smiles_total_variance_is_linear():
    surface = fitted([1, 3], 100, [0.2, 0.3])
    assert surface.vol(expiry=[0.5, 2, 6], strike=80) == pytest.approx([0.2, np.sqrt(0.155 / 2), 0.3])


@pytest.mark.parametrize("deviations", [[-1, 1], [-2, 0, 2], [-30, -12, -4, 0, 5, 15], np.linspace(-4, 3, 200)])
def test_vols_without_arbitrage_are_met(deviations):
    expiry = np.array([[0.004], [0.05], [0.052], [1.0]])
    strike = 100 * np.exp(0.2 * np.sqrt(expiry) * deviations)
    surface = fitted(expiry, strike, smiles.true_vols(expiry, strike))
    assert np.abs(misses(surface)).max() < 1e-5
    far = surface.vol(expiry=expiry, strike=[1e-200, 1e200]) ** 2 * expiry
    assert np.all((far > 0.3 * (surface.vols**2 * surface.expiries).min()) & (far < 20))


def test_a_butterfly_is_mended_as_closely_as_by_andreasen_and_huge():
    expiry, strike, vol = smiles.grid()
    theirs = quantlib._andreasen_huge(expiry, strike, vol, 500)()
    error = np.abs([theirs.blackVol(*point, True) for point in zip(expiry, strike, strict=True)] - vol).max()
    assert isinstance(theirs, ql.AndreasenHugeVolatilityAdapter)
    assert 1e-4 < np.abs(misses(smiles.surface_of(expiry, strike, vol))).max() < 1.1 * error


def test_a_mistyped_vol_does_not_move_its_neighbours():
    surface = fitted(1, [70, 80, 90, 100, 110, 120, 130], [0.3, 0.27, 0.24, 0.42, 0.2, 0.19, 0.19])
    assert np.abs(np.delete(misses(surface), 3)).max() < 1e-3
    assert not surface.to_frame()["met"][3]


@pytest.mark.parametrize("expiry", [0.01, 0.1, 0.3, 4])
def test_the_density_is_that_of_the_prices(expiry):
    quoted = np.array([[0.1], [1.0]])
    strikes = 100 * np.exp(0.2 * np.sqrt(quoted) * np.linspace(-3, 2, 9))
    surface = fitted(quoted, strikes, smiles.true_vols(quoted, strikes), repo=0.03)
    strike = 100 * np.exp(np.sqrt(expiry) * np.linspace(-8, 3, 8001))
    density = surface.density(expiry=expiry, strike=strike)
    assert simpson([density, density * strike], x=strike) == pytest.approx([1, 100 * np.exp(0.03 * expiry)], rel=1e-4)
    near = 97 + np.array([-0.01, 0, 0.01])
    calls = chains.black(surface.forward(expiry), near, surface.vol(expiry=expiry, strike=near) * expiry**0.5, 1)
    assert surface.density(expiry=expiry, strike=97) == pytest.approx(np.diff(calls, 2)[0] / 1e-4, rel=1e-4)


def test_it_goes_where_a_vol_surface_goes():
    surface = fitted(1, [110, 90, 100], [0.18, 0.24, 0.2], bid_vols=[0.17, 0.23, 0.19], ask_vols=[0.19, 0.25, 0.21])
    assert (list(surface.strikes), list(surface.bid_vols)) == ([90, 100, 110], [0.23, 0.19, 0.17])
    market = Market(spot=100, vol=pickle.loads(pickle.dumps(surface)), repo=0, collateral=0, funding=0)
    terms = {"strike": 95, "expiry": 1, "kind": "call", "csa": "zero"}
    expected = chains.black(100, 95, surface.vol(expiry=1, strike=95), 1)
    assert Auto().price(European(**terms), market).price == pytest.approx(expected, rel=1e-12)
    with pytest.raises(Unsupported, match="VolSurface"):
        Auto().price(Asian(**terms, fixings=4), market)


def test_a_lookup_does_not_depend_on_its_neighbours():
    surface, (expiry, strike, _) = smiles.surface_of(*smiles.grid()), smiles.lookups()
    vols = surface.vol(expiry=expiry, strike=strike)
    assert list(vols[::97]) == [
        surface.vol(expiry=t, strike=k) for t, k in zip(expiry[::97], strike[::97], strict=True)
    ]
    assert np.isnan(surface.vol(expiry=[-1, np.nan, 1, 1], strike=[100, 100, -1, np.nan])).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vols": [0.2, 0]}, "vols must be a number from 0.0001 to 100, but row 1"),
        ({"strikes": [0, 100]}, "strikes must be"),
        ({"spot": [1, 2]}, "one spot"),
        ({"spot": -1}, "spot must be"),
        ({"repo": "implied"}, "repo must be a number"),
        ({"bid_vols": [0.1, 0.1]}, "go together"),
        ({"bid_vols": [0.1, 0.3], "ask_vols": [0.4, 0.4]}, "bid_vols is above vols in row 1"),
        ({"bid_vols": [0.1], "ask_vols": [0.4]}, "has 1 entries"),
        ({"expiries": np.arange(1, 5002), "strikes": np.ones(5001), "vols": np.ones(5001)}, "at most 5,000 expiries"),
    ],
)
def test_bad_quotes_are_refused(changes, message):
    quotes = {"expiries": [1, 1], "strikes": [90, 100], "vols": [0.2, 0.2], "spot": 100}
    with pytest.raises(ValueError, match=message):
        FittedSurface(**quotes | changes).to_frame()
