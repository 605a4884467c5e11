import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import models
from bench.paper.scenario import TRADES, Scenario
from models.features.trades import TABLE_1
from models.validation import hedging
from models.validation.comparison import Comparison
from models.validation.domain_file import read_domain
from models.validation.errors import spread_coverage
from models.validation.examiner import Examiner
from models.validation.pricers import Candidate
from models.validation.products import EUROPEAN
from models.validation.scope import table_1
from models.validation.sensitivities import STRIKE_POWERS, greek_errors
from models.validation.sign_off import sign_off
from pricing import ClosedForm, Status
from tests.test_docs import ROOT, write_files_of


@pytest.fixture
def briefly(monkeypatch):
    """For tests of what the command says, not of where it looks."""
    monkeypatch.setattr("models.validation.sign_off._RELATION_POINTS", 2**8)
    monkeypatch.setattr("models.validation.sweep.SCOUTED_POINTS", 2**10)
    monkeypatch.setattr("models.validation.hedging.PATHS", 50)


def exact(trade, market):
    return ClosedForm().price(trade, market).price


def planted(flaw, points=2**14, domain=None, **tolerances):
    """`flaw` gives the error to add, as a share of strike."""

    def price(trade, market):
        return SimpleNamespace(price=exact(trade, market) + flaw(trade, market) * trade.strike)

    scope = domain or dataclasses.replace(table_1(EUROPEAN), kinds=("call",))
    return sign_off(Candidate("model", SimpleNamespace(price=price)), scope, {"price": 1e-4} | tolerances, points, 0)


def narrow_bump(trade, market):
    distance = np.array([trade.strike / market.spot - 1.13, (trade.expiry - 2.2) / 4, market.vol - 0.37])
    return 3e-4 * np.exp(-np.sum((distance / 0.002) ** 2, axis=0))


def test_the_exact_price_passes_with_no_breach():
    record = planted(lambda *_: 0, domain=table_1(EUROPEAN))
    assert record.verdict == "pass"
    assert all(check.checked > 50_000 and not check.breaches for check in record.arbitrage.values())
    for row in record.hedging:
        assert abs(row.exact.mean) < 4 * row.exact.deviation / np.sqrt(2000)
        assert row.gap < 0.05 * row.exact.deviation
    # Derman and Kamal's rule for the error of a discrete hedge: sqrt(pi / 4) x vega x vol / sqrt(rebalances).
    assert record.hedging[1].exact.deviation == pytest.approx(0.886 * 19_050 * 0.185 / 7, rel=0.1)


def test_a_small_bias():
    assert [planted(lambda *_, bias=bias: bias).verdict for bias in (0.9e-4, 1.1e-4)] == ["pass", "fail"]


def test_a_bump_that_plain_sampling_misses():
    assert all(narrow_bump(*TABLE_1.draw(10_000, seed)).max() < 1e-4 for seed in range(5))
    record = planted(narrow_bump, points=2**18)
    assert record.sizes["strike"].worst < 1e-4
    assert (record.verdict, record.worst) == ("fail", pytest.approx(3e-4, rel=0.01))


def test_a_non_convex_patch_whose_errors_are_all_within_tolerance():
    def ripple(trade, market):
        return 0.9e-4 * np.sin(400 * trade.strike / market.spot) * (np.abs(trade.strike / market.spot - 0.7) < 0.05)

    record = planted(ripple)
    assert (record.verdict, record.rows.failed) == ("fail", 0)
    assert any("'convex'" in reason for reason in record.reasons)
    example = record.arbitrage["convex"].example
    assert example["strike"] / example["spot"] == pytest.approx(0.7, abs=0.05)


def test_swapped_csas():
    def swap(trade, market):
        return (exact(dataclasses.replace(trade, csa=1 - trade.share), market) - exact(trade, market)) / trade.strike

    assert any("'collateral'" in reason for reason in planted(swap).reasons)


def test_nan_in_one_corner():
    def corner(trade, market):
        tip = (market.vol < 0.0200001) & (trade.expiry > 3.49999) & (market.repo > 0.349999) & (market.spot < 10_001)
        return np.where(tip, np.nan, 0)

    record = planted(corner)
    assert (record.verdict, "not finite" in record.reasons[0]) == ("fail", True)
    assert record.not_finite.example["expiry"] == 3.5


@pytest.mark.parametrize(
    ("name", "flaw"), [("calendar", lambda t, m: -0.01 * t.expiry), ("monotone", lambda t, m: 0.01)]
)
def test_the_other_relations_can_fail(name, flaw):
    assert planted(flaw).arbitrage[name].worst > 1e-4


def test_greeks_and_hedging_decide_only_when_asked():
    def wobble(trade, market):
        return 1e-5 * np.sin(100 * market.spot / trade.strike)

    assert planted(wobble).verdict == "pass"
    reasons = planted(wobble, delta=1e-5, hedging=1e-7, vega=1e-5).reasons
    assert [reason.split()[2] for reason in reasons] == ["delta", "hedging"]


@pytest.mark.parametrize(
    ("body", "code", "reason"),
    [
        ("raise KeyError('[red]')", 1, "raised KeyError: '[red]'"),
        ("return Prices(trade.strike[:1], 0)", 1, "of shape (1,)"),
        ("return Prices(trade.strike * float('nan'), 0)", 1, "not finite"),
        (f"return Prices(ClosedForm().price(trade, market).price, {Status.FALLBACK:d})", 3, "nothing was judged"),
    ],
)
def test_a_broken_model_never_passes(bench, briefly, body, code, reason):
    Path("mine.py").write_text(f"from pricing import *\nclass Model:\n  def price(self, trade, market): {body}")
    run = bench("validate --model mine.py:Model --points 1024")
    assert (run.code, reason in " ".join(run.out.split())) == (code, True)


def test_the_ensemble_passes_and_its_worst_trades_are_a_book(bench, briefly):
    run = bench("validate --model ensemble --tolerance 1e-7 --points 16384")
    record = run.report("validate-ensemble")
    assert run.code == 0
    assert max(map(len, run.out.splitlines()[:-1])) <= 80
    assert Path("reports/validate-ensemble.md").read_text().startswith("# Validation of ensemble: pass")
    assert record["spread"]["covered"]["Two standard deviations"] > 0.5
    assert bench("price reports/validate-ensemble-worst.csv --out priced.csv").code == 0
    priced = pd.read_csv("priced.csv")
    assert list(priced["price"]) == pytest.approx(list(priced["reference_price"]), rel=1e-13)


def test_the_documented_keras_wrapper(bench, briefly):
    write_files_of(ROOT / "docs" / "validation.md")
    bench("export paper-ann --head full --out network.keras")
    run = bench("validate --model keras_pricer.py:KerasPricer --domain domain.toml --points 1024")
    record = run.report("validate-keras_pricer-keraspricer")
    assert (run.code, "fault" in record) == (1, False)
    assert 1e-4 < record["sizes"]["strike"]["rmse"] < 3e-3
    assert record["greeks"]["errors"]["gamma"]["relative"] > 0.3


def test_a_domain_file(tmp_path):
    (tmp_path / "d.toml").write_text(
        "Kinds = ['C', 'put']\ncsas = [0, 0.5]\n[ranges]\nfunding = [-0.01, 0.1]\ndividend = '2%'"
    )
    domain = read_domain(tmp_path / "d.toml", EUROPEAN)
    assert (domain.kinds, domain.csas) == (("call", "put"), ("zero", 0.5))
    fields = domain.at(domain.cover(64, 0)).fields
    assert (fields["funding"].min(), set(fields["dividend"])) == (-0.01, {0.02})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vols = [0.1, 0.2]", "'vols' is not one of"),
        ("vol = [10, 40]", "looks like a percentage"),
        ("vol = [0.4, 0.1]", "lowest, highest"),
        ("expiry = [-1, 1]", "expiry must be"),
        ("strike_over_spot = [0, 1]", "above 0"),
        ("kinds = ['straddle']", "kind must be"),
        ("funding = 0.1\nfunding_over_repo = 1", "not both"),
        ("vol = [", "d.toml"),
        ("vol = '25'", "looks like a percentage"),
        ("vol = [0.1, 0.2, 0.3]", "lowest, highest"),
        ("vol = true", "lowest, highest"),
        ("vol = nan", "finite"),
        ("spot = '10,000'", "not a plain"),
        ("spot = 2019-04-09", "not a plain"),
        ("csas = []", "1 to 20"),
        ("threshold_over_strike = 1", "is not one of"),
    ],
)
def test_a_bad_domain_file_is_named(tmp_path, text, message):
    (tmp_path / "d.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_domain(tmp_path / "d.toml", EUROPEAN)


@pytest.mark.parametrize(
    ("key", "given", "ends"),
    [
        ("vol", ["22.32 %", "0,4"], (0.2232, 0.4)),
        ("repo", ("\u22121,5%", "60%"), (-0.015, 0.6)),
        ("spot", ["1 500.5", np.float64(2000)], (1500.5, 2000)),
        ("Funding-over-Repo", np.array([1, 2]), (1, 2)),
    ],
)
def test_ranges_as_people_type_them(key, given, ends):
    ranges = read_domain({key: given}, EUROPEAN).record().ranges
    assert ranges[key.lower().replace("-", "_")] == ends


def test_from_python_an_object_is_signed_off_on_a_mapping(briefly):
    class Biased:
        def price(self, trade, market):
            return SimpleNamespace(price=exact(trade, market) + 2e-4 * trade.strike * (market.vol > 0.3))

    near, wide = (models.validate(Biased(), domain={"vol": [0.1, top], "spot": 100}, points=1024) for top in (0.3, 0.4))
    assert (near.verdict, near.worst) == ("pass", 0)
    assert repr(wide) == "Validation(model='Biased', verdict='fail', worst=2.0e-04)"
    assert wide.to_frame().query("vol > 0.3")["error"].tolist() == pytest.approx([2e-4] * 50)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": ClosedForm}, "a model is"),
        ({"tolerance": float("nan")}, "above 0"),
        ({"also": {"detla": 1}}, "not 'detla'"),
        ({"points": 0}, "points must"),
        ({"product": "asian"}, "one product"),
    ],
)
def test_from_python_bad_arguments_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        models.validate(**{"model": "ann"} | given)


def test_the_hedged_trades_are_the_papers():
    trade, market = Scenario.of_paper().case("ZC", TRADES)
    assert dict(zip(trade.strike, market.vol, strict=True)) == hedging.VOLS_BY_STRIKE
    assert set(trade.expiry) == {hedging.EXPIRY}
    assert {name: getattr(market, name) for name in hedging.MARKET} == hedging.MARKET


def test_greek_errors_are_in_the_stated_units():
    def off_by_one(trade, market):
        greeks = ClosedForm().greeks(trade, market)
        return SimpleNamespace(**{name: getattr(greeks, name) + 1 for name in STRIKE_POWERS})

    scope = read_domain({"spot": 50, "strike": 50}, EUROPEAN)
    examiner = Examiner(Candidate("model", SimpleNamespace(greeks=off_by_one)), scope)
    found = {name: error.worst for name, error in greek_errors(examiner, scope.at(scope.cover(16, 0))).errors.items()}
    assert found == pytest.approx({"delta": 1, "gamma": 50, "vega": 0.02, "theta": 0.02, "rho_repo": 0.02})


def test_what_the_members_spread_covers():
    """The members' deviation is 1, and two standard errors of their mean are 1.15."""
    members = [
        SimpleNamespace(price=lambda *_, price=price: SimpleNamespace(price=np.full(5, price))) for price in (9, 10, 11)
    ]
    scope, ones = table_1(EUROPEAN), np.ones(5)
    points, reference = scope.at(np.zeros((9, 5))), 10 + np.array([0.5, 1.1, -1.5, 1.9, 3])
    found = Comparison(points, 10 * ones, 0 * ones, reference, 0 * ones, ones, points.strike)
    spread = spread_coverage(Examiner(Candidate("model", SimpleNamespace(members=lambda: members)), scope), found)
    assert list(spread.covered.values()) == [0.4, 0.2, 0.8, 0.2]
