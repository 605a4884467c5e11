"""Plants flaws against the sign-off of a function. A wrong model must never pass, nor a right one fail."""

import math
import re
import time
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.box import box_of
from models.functions.by_input import errors_by_input
from models.validation.function.landmarks import landmarks
from tests.models.flawed import CALLS, DRAWS, INPUTS, box, bump, call, exact, flawed, judged, simulated

SQUARE = {"x": (0, 1), "y": (1, 2)}


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr("models.validation.yardstick._SAMPLE_SECONDS", 1e-9)
    monkeypatch.setattr("models.validation.yardstick._SECONDS_A_ROUND", 1e-9)


def plane(x, y):
    return x + y


def small(model, reference=plane, tolerance=1e-3, domain=SQUARE, **options):
    return judged(model, reference, tolerance, domain, **{"budget": 256} | options)


def test_a_right_model_passes_and_its_worst_error_is_found():
    found = judged(flawed(lambda x: 0), budget=1_024)
    assert (found.verdict, found.worst) == ("pass", pytest.approx(5e-4, rel=1e-4))
    assert found.outputs["value"].sampled.rmse == pytest.approx(5e-4 / math.sqrt(2), rel=0.05)
    frame = found.to_frame()
    np.testing.assert_allclose(exact(**frame[list(INPUTS)]), frame["reference_value"])
    assert abs(frame["error"][0]) == found.worst


def corner(x):
    ends = {"spot": 150, "strike": 60, "expiry": 0.05, "vol": 0.6, "rate": -0.01, "dividend": 0.06}
    return 3 * np.all([x[name] == end for name, end in ends.items()], axis=0)


FLAWS = {
    "a box": box(0.06, 1),
    "a thin slab": box(2e-4, 2, ["expiry"]),
    "a smooth bump": bump(0.05, 3),
    "one corner": corner,
    "one choice in a region": lambda x: 2 * ((x["kind"] == "put") & (x["vol"] > 0.59) & (x["rate"] < 0)),
    "one whole number": lambda x: 2 * (x["fixings"] == 1_237),
    "a usual count in a region": lambda x: 2 * ((x["fixings"] == 252) & (x["expiry"] > 2) & (x["spot"] > 110)),
    "at the money": lambda x: 2 * (x["spot"] == x["strike"]),
    "equal rates for a year": lambda x: 2 * ((x["rate"] == x["dividend"]) & (x["expiry"] == 1)),
    "a zero rate": lambda x: 2 * (x["rate"] == 0),
    "a tenor": lambda x: 2 * (x["expiry"] == 91 / 365),
    "NaN at round values": lambda x: np.where((x["vol"] == 0.25) & (x["strike"] == 100), np.nan, 0),
    "infinity in a box": lambda x: np.where(box(0.08, 4)(x), np.inf, 0),
    "a peak just beyond": lambda x: 0.51 * np.exp(-((x["vol"] - 0.33) ** 2) / 0.01),
}


@pytest.mark.parametrize("name", FLAWS)
def test_a_flaw_fails_and_the_example_shows_it(name):
    model = flawed(FLAWS[name])
    found = judged(model, budget=2_048)
    assert found.verdict == "fail"
    row = {key: np.array([found.examples[0][key]]) for key in INPUTS}
    assert not abs(model(**row) - exact(**row)) <= 1e-3


def test_a_true_jump_neither_fails_nor_hides_a_small_flaw():
    def digital(x, y):
        return np.sin(x) * y * (x + y > 2)

    def wrong(x, y):
        return digital(x, y) + 3e-3 * ((abs(x - 0.313) < 0.006) & (abs(y - 1.277) < 0.006))

    assert [small(model, digital, budget=1_024).verdict for model in (digital, wrong)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("shift", "layout"),
    [
        (lambda x: 5e-4 * (x - x.mean()), "alone"),
        (lambda x: 0.01 * (len(x) == 1), "alone"),
        (lambda x: 0.01 * (len(x) == 7), "of 7 rows"),
        (lambda x: 0.01 * (len(x) > 40 and np.all(np.diff(x) >= 0)), "in the order of x"),
        (lambda x: np.where(len(x) == 3, np.nan, 0), "of 3 rows"),
    ],
)
def test_a_value_may_not_depend_on_the_rest_of_the_call(shift, layout):
    found = small(lambda x, y: x + y + shift(x))
    assert (found.verdict, layout in found.reasons[-1]) == ("fail", True)


def test_a_model_is_asked_with_plain_numbers_and_cannot_spoil_the_points():
    assert small(lambda x, y: x + y + 0.01 * isinstance(x, float)).verdict == "fail"
    assert small(lambda x, y: np.multiply(x, 0, out=x) + y).verdict == "fail"
    assert small(lambda x, y: math.fsum([x, y])).verdict == "pass"


def raises(x, y):
    if np.any(x == 0.5):
        raise SystemExit(0)
    return x + y


def hangs(x, y):
    while np.any(x == 0.5):
        try:  # noqa: SIM105
            time.sleep(0.01)
        except Exception:
            pass
    return x + y


@pytest.mark.parametrize(
    ("model", "reason"),
    [(raises, "raised SystemExit"), (hangs, "hung"), (lambda x, y: "one", "returned 'one'")],
)
def test_a_model_that_breaks_down_fails(model, reason):
    found = small(model, timeout=0.3)
    assert (found.verdict, found.fault.startswith(reason)) == ("fail", True)
    assert model is not raises or found.examples[0]["x"] == 0.5


def both(x, y):
    return {"price": x + y, "delta": x * y}


def test_outputs_are_matched_by_name_or_position_and_each_has_its_tolerance():
    def swapped(x, y):
        return {"Delta": x * y + 0.01, "price": x + y}

    found = small(swapped, both)
    assert (found.verdict, found.worst_cases[0].output) == ("fail", "delta")
    assert small(swapped, both, {"delta": 0.02, "*": 1e-9}).verdict == "pass"
    assert small(swapped, both, {"price": 0.02, "delta": 1e-3}).verdict == "fail"
    assert small(lambda x, y: (x + y, x * y), both).tolerances == {"price": 1e-3, "delta": 1e-3}
    assert small(lambda x, y: (x * y, x + y), both).verdict == "fail"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": None}, "a tolerance must be given"),
        ({"tolerance": math.nan}, "must be a number above 0"),
        ({"tolerance": {"price": 1}}, "delta has no tolerance"),
        ({"tolerance": {"prise": 1, "*": 1}}, "names 'prise'"),
        ({"model": plane}, "do not match"),
        ({"model": lambda x, y: {"delta": x, "gamma": y}}, "do not match"),
        ({"model": lambda x, z: x}, "takes x, z, but the inputs are x, y"),
        ({"model": 3}, "neither a function"),
        ({"domain": None}, "declares no ranges"),
        ({"budget": 10}, "budget must be"),
        ({"points": 200}, "need a budget of 400"),
        ({"also": {"delta": 1}}, "also is for"),
        ({"reference": None}, "none is given"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        small(**{"model": both, "reference": both} | options)


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("sizes", [{"budget": 128}, {"budget": 128, "points": 64}, {"budget": None, "points": 300}])
def test_the_budget_is_kept_and_the_points_are_used(sizes, noise):
    asked, rng = [], np.random.default_rng(0)

    def counted(x, y):
        asked.append(np.size(x))
        return {"value": x + y + noise * rng.normal(size=np.shape(x)), "std_error": noise}

    found = small(plane, counted, **sizes)
    assert sum(asked) == found.reference_rows <= (sizes["budget"] or 800)
    assert found.stages["sobol"].rows == sizes.get("points", 48)


@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize("edge", [0.1, 0.9, 1])
def test_a_reference_whose_calls_raise_keeps_the_budget_and_gives_no_verdict(edge, noise):
    def raising(x, y):
        if np.any(x >= edge):
            raise ArithmeticError
        return exact_or_noisy(x, y)

    exact_or_noisy = noisy(noise)
    for budget in (128, 512):
        found = small(lambda x, y: x + y + 1e-4 * x, raising, budget=budget)
        assert (found.verdict, found.reference_rows <= budget) == ("inconclusive", True)


def holed(x, y):
    return np.where(x > 0.9, np.nan, x + y)


@pytest.mark.parametrize("model", [plane, holed])
def test_a_reference_with_no_value_gives_no_verdict_and_the_advice_works(model):
    found = small(model, holed)
    assert found.verdict == "inconclusive"
    advice = tomllib.loads(re.search(r"With (.*) in the domain file", found.reasons[0])[1])
    assert 0.8 < advice["x"][1] <= 0.9
    assert small(model, holed, domain=SQUARE | advice).verdict == "pass"


def test_a_model_with_no_value_where_the_reference_has_one_fails():
    assert small(lambda x, y: np.where(x > 0.88, np.nan, x + y), holed).verdict == "fail"


def noisy(size, stated=True, seed=0):
    rng = np.random.default_rng(seed)
    return lambda x, y: {"value": x + y + size * rng.normal(size=np.shape(x)), "std_error": size * stated}


@pytest.mark.parametrize("draws", DRAWS)
def test_noise_alone_never_fails_a_right_model_and_the_advised_tolerance_settles_it(draws):
    found = small(call, simulated(draws), 1e-6, CALLS, budget=1_024)
    assert found.verdict == "inconclusive"
    wider = float(re.search(r"A tolerance of (\S+) would", found.reasons[0])[1])
    assert small(call, simulated(draws, 1), wider, CALLS, budget=1_024).verdict == "pass"


@pytest.mark.parametrize(
    ("flaw", "size", "stated", "verdict"),
    [
        (lambda x: 0, 1.8e-4, True, "pass"),  # only by asking again
        (lambda x: 0, 1e-5, False, "pass"),
        (lambda x: 0, 1e-2, False, "inconclusive"),
        (lambda x: 5e-3, 1e-2, True, "fail"),  # half a standard error
        (lambda x: 8e-3 * np.sign(x - 0.5), 1e-2, True, "fail"),  # with a mean of 0
        (lambda x: 2e-3 * (abs(x - 0.37) < 1e-3), 3e-4, True, "fail"),  # too little for one draw to show
        (lambda x: 1.02e-3, 1e-4, True, "fail"),
    ],
)
def test_verdicts_under_noise(flaw, size, stated, verdict):
    assert small(lambda x, y: x + y + flaw(x), noisy(size, stated), budget=2_048).verdict == verdict


def bowl(x, y):
    return x**2 - np.log(y)


def holding(model, holds, inputs=SQUARE, tolerance=0.01):
    return small(model, bowl, tolerance, {"inputs": inputs, "holds": holds})


TRUE = {"at_least": "x**2 - max(y - 1, 0)", "at_most": 1, "increasing": "x", "decreasing": ["y"], "convex": ["x", "y"]}


def test_what_holds_passes():
    found = holding(bowl, TRUE)
    assert (found.verdict, len(found.holds)) == ("pass", 6)
    assert all(one.checked > 500 and one.worst < 1e-12 for one in found.holds.values())


@pytest.mark.parametrize(
    ("holds", "flaw"),
    [
        ({"at_most": 1}, lambda x, y: 0.005),
        ({"At-Least": "x**2 - (y - 1 if y > 1 else 0)"}, lambda x, y: -0.005),
        ({"increasing": ["x"]}, lambda x, y: 0.002 * np.sin(3_000 * x)),
        ({"value": {"convex": ["y"]}}, lambda x, y: 0.004 * (y > 1.7)),
        ({"decreasing": ["x"]}, lambda x, y: 0),
        ({"concave": ["y"]}, lambda x, y: 0),
        ({"at_most": 1, "slack": 0}, lambda x, y: 1e-9),
    ],
)
def test_a_breach_fails_a_model_that_is_within_the_tolerance(holds, flaw):
    found = holding(lambda x, y: bowl(x, y) + flaw(x, y), holds)
    assert (found.verdict, [reason.split()[0] for reason in found.reasons]) == ("fail", ["breaches"])


def test_shapes_along_whole_numbers_and_choices_and_one_that_cannot_be_tested():
    inputs = {"x": [0, 0.5, 0.25, 1], "y": range(1, 9)}
    assert holding(bowl, TRUE, inputs).verdict == "pass"
    assert len(holding(bowl, {"concave": ["x", "y"]}, inputs).reasons) == 2
    found = holding(bowl, {"convex": "y"}, SQUARE | {"y": 1.5})
    assert (found.verdict, "not tested" in found.reasons[0]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("holds", "message"),
    [
        ({"increasng": ["x"]}, "'increasng' is not one of"),
        ({"increasing": ["z"]}, "and not 'z'"),
        ({"prise": {"convex": "x"}}, "names 'prise'"),
        ({"prise": {}}, "is empty"),
        ({"value": {"convx": "x"}}, "'convx' is not one of"),
        ({"at_least": "z"}, "names 'z'"),
        ({"at_least": "x.real"}, "is not a bound"),
        ({"at_least": "print(x)"}, "is not a bound"),
        ({"at_least": "log(x - 0.5)"}, "is not a number at"),
        ({"at_least": True}, "takes a number"),
        ({"slack": -1}, "slack must be"),
    ],
)
def test_a_mistake_in_what_must_hold_is_an_error(holds, message):
    with pytest.raises(ValueError, match=message):
        holding(bowl, holds)


@settings(max_examples=20)
@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e6), st.integers(-5, 500), st.integers(0, 10**6))
def test_landmarks_stay_in_the_box_and_reach_its_ends(low, width, first, more):
    domain = box_of({"a": (low, low + width), "b": (0, 2), "n": range(first, first + more + 1), "c": [1, 2, 4]})
    marks = landmarks(domain, 500, np.random.default_rng(0))
    assert domain.contains(marks.fields, 0).all()
    assert (marks.a.min(), marks.a.max(), marks.n.max()) == (low, low + width, first + more)


def test_errors_by_input_against_hand_values():
    domain = box_of({"x": (0, 12), "n": range(1, 3), "on": [True, False], "fixed": 1.0})
    fields = {"x": np.array([0, 0.5, 12, 12]), "n": np.array([1, 2, 2, 2]), "on": np.arange(4) < 1, "fixed": np.ones(4)}
    found = errors_by_input(domain, fields, np.array([1.0, -7.0, 2.0, np.nan]))
    assert list(found) == ["x", "n", "on"]
    assert [(one.low, one.rows, one.rmse, one.worst) for one in found["x"] if one.rows] == [(0, 2, 5, 7), (11, 1, 2, 2)]
    assert [(one.high, one.worst) for one in (*found["n"], *found["on"])] == [(1, 1), (2, 7), (True, 1), (False, 7)]
