"""No flawed model passes either command, and the row that a verdict shows is one of the flawed ones."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from models.validation import sign_off
from models.validation.examiner import Examiner
from models.validation.landmarks import landmarks
from models.validation.pricers import Answer, Candidate
from models.validation.products import ASIAN
from models.validation.scope import default_scope
from pricing import ClosedForm, Prices, Status
from tests.bench.planted import accuracy, flawed, region, validate

PLACES = {
    "european": {
        "at the money": lambda r: r.strike == r.spot,
        "at the money on one tenor": lambda r: (r.strike == r.spot) & (r.expiry == 1),
        "a round strike": lambda r: (r.spot == 100) & (r.strike == 95),
        "a round put on a round spot": lambda r: (r.spot == 5_000) & (r.strike == 5_500) & r.put,
        "30 days": lambda r: r.expiry == 30 / 365,
        "91 days of 360": lambda r: r.expiry == 91 / 360,
        "a month": lambda r: r.expiry == 1 / 12,
        "a round vol": lambda r: r.vol == 0.25,
        "no rates": lambda r: (r.repo == 0) & (r.collateral == 0) & (r.funding == 0),
        "equal rates": lambda r: (r.repo == r.collateral) & (r.repo == r.funding) & (r.repo > 0),
        "no carry": lambda r: (r.repo == r.dividend) & (r.repo > 0),
        "puts with no dividend": lambda r: r.put & (r.dividend == 0),
        "dividends": lambda r: r.dividend > 0,
        "partial collateral": lambda r: r.share == 0.5,
        "a region": region(1, 0.05),
    },
    "asian": {
        "usual counts": lambda r: np.isin(r.fixings, [4, 52]),
        "an odd count": lambda r: r.fixings == 137,
        "at the money on one count": lambda r: (r.strike == r.spot) & (r.fixings == 37),
        "a region": region(2, 0.05),
    },
    "threshold": {
        "no threshold": lambda r: (r.threshold == 0) & r.put,
        "at the money for 90 days": lambda r: (r.strike == r.spot) & (r.expiry == 90 / 365),
        "a region": region(3, 0.1),
    },
}
# Each as an error, a status and a stated standard error.
FAULTS = [
    (0.01, Status.OK, None),
    (np.nan, Status.FALLBACK, None),
    (-0.01, Status.FALLBACK, 1e9),
    (np.inf, Status.OK, None),
    (0.01, Status.TOO_FEW_PATHS, np.inf),
]
FAMILY = [(product, place) for product, places in PLACES.items() for place in places]
COMMANDS = pytest.mark.parametrize("command", [validate, accuracy])


@pytest.fixture(autouse=True)
def _few_relation_points(monkeypatch):
    monkeypatch.setattr(sign_off, "_RELATION_POINTS", 2**8)
    monkeypatch.setattr(sign_off, "hedge", lambda *_: ([], {}))


@COMMANDS
@pytest.mark.parametrize("product", PLACES)
def test_the_model_without_its_flaw_passes(command, product):
    assert command(product, flawed(product, lambda _: False, 0.01), points=1024).verdict == "pass"


@COMMANDS
@pytest.mark.parametrize(("product", "place"), FAMILY)
def test_a_planted_flaw_fails_and_is_shown(command, product, place):
    seed, where = FAMILY.index((product, place)), PLACES[product][place]
    fault = FAULTS[(seed + (command is accuracy)) % len(FAULTS)]
    record = command(product, flawed(product, where, *fault), seed, points=1024)
    assert record.verdict == "fail"
    row = record.examples[0]
    share = {"zero": 0, "full": 1}.get(row["csa"], row["csa"])
    assert where(SimpleNamespace(**row, put=row["kind"] == "put", share=share, moneyness=row["strike"] / row["spot"]))
    assert row["status"] == fault[1].name


@pytest.mark.parametrize(
    "where", [lambda r: r.strike == 51_564.09, lambda r: (r.spot == 51_564.09) & (r.strike == 50_000) & r.put]
)
def test_accuracy_tries_the_special_points_of_its_own_surface(where):
    assert accuracy("european", flawed("european", where, 0.01)).verdict == "fail"


@COMMANDS
def test_a_model_that_reads_one_kind_for_a_whole_book(command):
    def price(trade, market):
        return ClosedForm().price(dataclasses.replace(trade, kind=np.ravel(trade.kind)[0]), market)

    def refuse_a_mix(trade, market):
        return ClosedForm().price(dataclasses.replace(trade, kind={"call": "c", "put": "p"}[trade.kind]), market)

    models = (Candidate("model", SimpleNamespace(price=method)) for method in (price, refuse_a_mix))
    misreading, refusing = (command("european", model, points=1024) for model in models)
    assert (misreading.verdict, refusing.verdict) == ("fail", "pass")
    assert "mixes kinds" in misreading.reasons[0]


@pytest.mark.parametrize(
    ("command", "product", "percent", "error"),
    [(validate, "european", 2, 1.1e-4), (validate, "asian", 3, 1.1e-4), (accuracy, "european", 3, 0.02)],
)
def test_the_smallest_regions_that_the_docs_state(command, product, percent, error):
    assert command(product, flawed(product, region(0, percent / 100), error)).verdict == "fail"


@COMMANDS
def test_a_masked_price_is_no_price(command):
    def price(trade, market):
        return Prices(np.ma.masked_where(trade.expiry > 1, ClosedForm().price(trade, market).price), None)

    record = command("european", Candidate("model", SimpleNamespace(price=price)), points=1024)
    assert (record.verdict, "not finite" in record.reasons[0]) == ("fail", True)


def test_a_fallback_is_allowed_no_more_noise_than_the_reference_has():
    examiner = Examiner(None, default_scope(ASIAN), lambda _: 1e-4)
    points = landmarks(examiner.scope, 5, 0).moved(strike=np.ones(5))
    status = np.array([Status.FALLBACK, Status.FALLBACK, Status.FALLBACK, Status.OK, Status.FALLBACK])
    answer = Answer(np.array([0, 0, 1e-3, 0, 0.5]), status, np.array([1e-4, 0, 1e9, 1e-4, 0]))
    reference = Answer(np.array([0, 0, 0, 0, np.nan]), np.zeros(5), np.full(5, 1e-4))
    found = examiner.comparison(points, answer, reference)
    assert [list(np.flatnonzero(rows)) for rows in (found.passes, found.fails, found.undecided)] == [
        [0],
        [2],
        [1, 3, 4],
    ]


@COMMANDS
def test_a_price_that_is_never_finite_is_not_blamed_on_the_layout(command):
    record = command("european", flawed("european", lambda r: r.expiry > 3, np.nan), points=1024)
    assert (record.verdict, ["not finite" in reason for reason in record.reasons]) == ("fail", [True])
