"""`bench learn`, from a function or a table to a signed report."""

import json
import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import models
from bench.speed.learning.pricers import american_put
from bench.speed.learning.untrained import untrained
from bench.views.inputs import ranges_in_words
from models.surrogates import folder

FUNCTION = """
import math

def discount(rate, years):
    if rate * years > {limit}:
        raise ArithmeticError("<b>no</b> [red]luck")
    return math.exp(-rate * years)
"""


@pytest.fixture
def files(bench, own_imports):
    Path("domain.toml").write_text('[inputs]\nrate = [0, "10%"]\nyears = [1, 10]\n')
    Path("slow.py").write_text(FUNCTION.format(limit=2))


def test_a_function_is_learnt_signed_off_and_exported(bench, files):
    run = bench("learn slow.py:discount --domain domain.toml --out mine --samples 200")
    assert (run.code, "LEARNT" in run.out, len(run.out.splitlines()) < 25) == (0, True, True)
    assert models.load("mine")(rate=0.05, years=4).value == pytest.approx(math.exp(-0.2), abs=1e-4)
    assert json.loads(Path("mine/learn.json").read_text())["learnt"]["asked"] <= 200
    page = Path("mine/learn.html").read_text()
    assert all(
        text in page for text in ("data:image/png", models.load("mine").hash, "stages", "--domain domain.toml --t")
    )
    assert not list(Path("mine").glob("*.lock"))
    assert bench("export mine --out mine.onnx").code == 0
    sign_off = "validate --reference slow.py:discount --budget 1024 --model"
    assert [bench(f"{sign_off} {given}").code for given in ("mine --tolerance 1e-3", "mine.onnx --tolerance 1e-9")] == [
        0,
        1,
    ]


def test_failed_rows_are_listed_as_text_and_the_result_is_not_whole(bench, files):
    Path("slow.py").write_text(FUNCTION.format(limit=0.6))
    run = bench("learn slow.py:discount --domain domain.toml --out mine --samples 160 --workers 0")
    assert (run.code, "PARTLY LEARNT" in run.out, "[red]luck" in run.out) == (3, True, True)
    assert "<b>no" not in Path("mine/learn.html").read_text()
    uses = re.search(r"(\d+) rows: (.*)", Path("mine/learn.md").read_text())
    assert sum(map(int, re.findall(r"\d+", uses[2]))) == int(uses[1])
    rate, years = np.loadtxt("mine/learn-failed.csv", delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    assert (rate * years).min() > 0.6
    assert np.isnan(models.load("mine")(rate=rate, years=years).value).all()


def test_a_table_is_learnt_as_a_spreadsheet_saves_it(bench):
    rows = [f"{k};{x:.4f};{x * x:.8f}" for k, x in enumerate(np.random.default_rng(0).uniform(1, 2, 150), 1)]
    Path("labels.csv").write_text("\n".join(["Overnight run", "", "ID;Spot;PV", *rows]).replace(".", ","))
    run = bench("learn labels.csv --target pv --out mine")
    assert (run.code, "'ID' is no input" in run.out) == (0, True)
    surrogate = models.load("mine")
    assert (surrogate.record.is_of_table, "FILE.py:FUNCTION" in run.out) == (True, True)
    assert "A surrogate of pv in labels.csv" in run.out
    assert surrogate(**dict.fromkeys(surrogate.box.inputs, 1.5)).value == pytest.approx(2.25, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("slow.py:discount", "needs --domain"),
        ("slow.py --domain domain.toml", "such as file.py:price"),
        ("slow.py:other --domain domain.toml", "other"),
        ("slow.py:discount --domain domain.toml --target x", "--target does not apply"),
        ("domain.toml", "needs --target"),
        ("absent.csv --target x", "neither a table"),
    ],
)
def test_bad_input_is_named(bench, files, arguments, cause):
    run = bench(f"learn {arguments} --out mine")
    assert (run.code, cause in run.err) == (2, True)


@pytest.mark.parametrize("command", ["accuracy --model", "timing --model", "price book.csv --out out.csv --pricer"])
def test_a_learnt_folder_is_named_as_no_pricer(bench, command):
    Path("book.csv").write_text("kind,strike,expiry,spot,vol,repo,collateral,funding,csa\nput,1,1,1,0.2,0,0,0,full\n")
    folder.save(untrained({"x": (0, 1)}, (4,), ("value",)), Path("mine"))
    run = bench(f"{command} mine")
    assert (run.code, "mine holds a learnt function" in run.err) == (2, True)


def test_short_ranges_still_tell_their_ends_apart():
    inputs = {
        "x": [0.170071594719, 0.199778446563],
        "y": [1.000012, 1.000026],
        "n": [120_001, 250_000],
        "z": [2.0, 2.0],
    }
    assert ranges_in_words(inputs, digits=4) == "x 0.1701 to 0.1998; y 1.00001 to 1.00003; n 120001 to 250000; z 2"


def test_the_example_prices_what_it_says():
    tree = runpy.run_path(str(Path(__file__).parents[2] / "docs/example/tree.py"))["american_put"]
    assert tree(0.9, 1.5, 0.3, 0.05) == pytest.approx(american_put(0.9, 1.5, 0.3, 0.05, 0.0), abs=1e-4)
