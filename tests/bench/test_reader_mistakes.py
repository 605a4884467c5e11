"""What a newcomer gets wrong in Python ends in a message that names the cause."""

import dataclasses

import pandas as pd
import pytest

from bench import read_book, read_curve, read_quotes
from pricing import Auto, Market

MARKET = Market(spot=100, vol=0.2, repo=0.04, collateral=0.04, funding=0.04)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file.csv").write_text(text)
        return tmp_path / "file.csv"

    return save


@pytest.mark.parametrize(
    ("keywords", "market", "pricer", "message"),
    [
        ({}, {"vol": pd.Series([0.1, 0.3], [1, 0])}, Auto(), "one vol for all rows"),
        ({"dividend": 0.015}, {}, Auto(), "the book has a dividend"),
        ({}, {}, Auto, "pricer must be"),
        ({}, {}, "ensemble", "pricer must be"),
        ({"sopt": 100}, {}, Auto(), "'sopt' is not a keyword"),
    ],
)
def test_books(saved, keywords, market, pricer, message):
    path = saved("strike,expiry,kind,csa\n100,1,call,zero\n90,1,put,zero\n")
    with pytest.raises(ValueError, match=message):
        read_book(path, **keywords).value(dataclasses.replace(MARKET, **market), pricer=pricer)


def test_stacked_curves_are_named_before_their_rates_are_doubted(saved):
    with pytest.raises(ValueError, match="names several curves"):
        read_curve(saved("curve,tenor,rate\nUSD,6M,0.01\nUSD,2Y,0.02\nBRL,1Y,0.14\nBRL,3Y,0.13\n"))


def test_years_across_are_offered_the_other_way_round(saved):
    grid = ",0.5,2\n80,0.25,0.24\n120,0.18,0.19\n"
    with pytest.raises(ValueError, match="write 'strike' in the corner"):
        read_quotes(saved(grid), spot=100)
    assert read_quotes(saved(f"strike{grid}"), spot=100).vol(expiry=2, strike=80) == pytest.approx(0.24)
