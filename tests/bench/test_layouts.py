"""Models that are right on the long arrays of a sweep, and wrong as a user calls them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import models
from pricing import ClosedForm, Prices


def flawed(flaw):
    return SimpleNamespace(price=lambda t, m: Prices(flaw(np.array(ClosedForm().price(t, m).price), t, m), 0))


def remembering(*market_fields):
    """It keeps its answers by the trade and by only these fields of the market."""
    known = {}

    def flaw(price, trade, market):
        key = (*trade.columns, *(getattr(market, name) for name in market_fields))
        return known.setdefault(tuple(np.asarray(column).tobytes() for column in key), price)

    return flaw


@pytest.fixture(autouse=True)
def few_points(monkeypatch):
    monkeypatch.setattr("models.validation.sign_off._RELATION_POINTS", 2**8)
    monkeypatch.setattr("models.validation.sweep.SCOUTED_POINTS", 2**16)


@pytest.mark.parametrize(
    ("flaw", "layout"),
    [
        (lambda p, t, m: p * (1 + (p.ndim == 0)), "plain numbers"),
        (lambda p, t, m: p * np.nan if p.shape == (1,) else p, "a few rows"),
        (lambda p, t, m: p * (1 + 0.2 * (2 <= p.size <= 3)), "a few rows"),
        (lambda p, t, m: p * (1 + 0.2 * (np.ndim(m.vol) == 0 < p.ndim)), "share one market"),
        (lambda p, t, m: p * (1 + 0.2 * (np.ndim(t.strike) == 0 < p.ndim)), "several markets"),
        (lambda p, t, m: p.T.reshape(p.shape), "a grid"),
        (remembering("spot", "vol", "repo", "collateral", "funding"), "another market"),
        (remembering("vol", "repo", "collateral", "funding", "dividend"), "another market"),
        (lambda p, t, m: p * (np.arange(p.size).reshape(p.shape) < 2**16), "a call of 131,073 rows"),
    ],
)
def test_a_flaw_in_one_layout_fails(flaw, layout):
    found = models.validate(flawed(flaw), points=1024)
    assert found.verdict == "fail"
    assert any(layout in reason and example for reason, example in zip(found.reasons, found.examples, strict=True))


def test_a_model_may_refuse_a_layout():
    assert models.validate(flawed(lambda p, t, m: p.reshape(len(t.strike))), points=1024).verdict == "pass"


def test_a_book_outside_a_models_declared_domain_goes_to_the_reference(bench):
    Path("mine.py").write_text(
        "from pricing import *\nclass Model:\n"
        "    domain = {'kinds': ['call'], 'spot': [50, 200], 'collateral': [0, 0.1], 'funding': [0, 0.1]}\n"
        "    def price(self, t, m): return Prices(2 * ClosedForm().price(t, m).price, 0)\n"
    )
    Path("book.csv").write_text("kind,expiry,csa\ncall,1,zero\nput,1,zero\ncall,9,zero\ncall,1,50%\n")
    market = "--strike 100 --spot 100 --vol 20% --repo 4% --collateral 4% --funding 4%"
    assert bench(f"price book.csv --out out.csv --pricer mine.py:Model {market}").code == 0
    priced = pd.read_csv("out.csv")
    assert list(priced["status"]) == ["OK", "FALLBACK", "FALLBACK", "FALLBACK"]
    assert list(priced["price"][[0, 1, 3]]) == pytest.approx([2 * 9.925054, 6.003998, 9.925054])
