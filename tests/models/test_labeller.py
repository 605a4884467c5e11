"""How a function is called, and what its answers become. These run in this process, where calls can be counted."""

import collections
import dataclasses
import math
import threading
import time
import types

import numpy as np
import pandas as pd
import pytest

from models.box import box_of
from models.domain import sobol_points
from models.functions.identity import parts_of
from models.functions.journal import FILE
from models.functions.labeller import Labeller
from models.functions.pace import BLIND_SECONDS, Patience, Sizes
from pricing import ClosedForm, European, Market, MonteCarlo

BOX = box_of({"x": (0, 1), "y": (1, 2)})
MIXED = box_of({"x": (0, 1), "steps": range(1, 5), "kind": ["call", "put"], "flag": [True, False]})
Pair = collections.namedtuple("Pair", "a b")


def points(count, box=BOX, seed=0):
    return box.points(sobol_points(len(box.inputs), count, seed))


def labelled(function, count=256, box=BOX, **keywords):
    """The labels, and the rows of each call."""
    sizes = []

    def counted(**inputs):
        sizes.append(np.size(inputs["x"]))
        return function(**inputs)

    with Labeller(counted, box, budget=count, workers=0, **keywords) as labeller:
        labels = labeller.label(points(count, box))
        assert (sum(sizes), labeller.left) == (count, 0)
    for name, line in points(count, box).items():
        np.testing.assert_array_equal(labels.fields[name], line[: len(labels)])
    return labels, sizes


def mutating(x, y):
    x *= y
    return x


ONE_OUTPUT = {
    "arrays or numbers": (lambda x, y: x * y, True),
    "arrays only": (lambda x, y: x[:] * y, True),
    "a list": (lambda x, y: [a * b for a, b in zip(x, y, strict=True)], True),
    "a column": (lambda x, y: np.reshape(x * y, (-1, 1)), True),
    "a series": (lambda x, y: pd.Series(x * y), True),
    "a mapping": (lambda x, y: {"price": x * y}, True),
    "mutating": (mutating, True),
    "numbers only": (lambda x, y: math.fsum([x]) * y, False),
    "one number for any rows": (lambda x, y: np.mean(x * y), False),
    "mixing rows": (lambda x, y: np.mean([x, x]) * y, False),
    "zero for arrays": (lambda x, y: x * y if isinstance(x, float) else 0.0, False),
}


@pytest.mark.parametrize(("function", "is_vectorised"), ONE_OUTPUT.values(), ids=ONE_OUTPUT)
def test_each_style_gives_the_same_labels_for_a_few_rows_of_probes(function, is_vectorised):
    labels, sizes = labelled(function)
    np.testing.assert_allclose(labels.values, [labels.fields["x"] * labels.fields["y"]], rtol=1e-15)
    assert (labels.outputs, labels.std_error.any(), max(sizes) > 2) == (("value",), False, is_vectorised)
    assert len(labels) >= 253


TWO_OUTPUTS = {
    "tuple": lambda x, y: (x, x * y),
    "list": lambda x, y: [x, x * y],
    "rows by outputs": lambda x, y: np.column_stack([x, x * y]),
    "outputs by rows": lambda x, y: np.array([x, x * y]),
    "a pair for each row": lambda x, y: [(a, a * b) for a, b in zip(x, y, strict=True)],
    "two numbers for any rows": lambda x, y: np.array([np.mean(x), np.mean(x * y)]),
    "named mapping": lambda x, y: {"a": x, "b": x * y},
    "named in any order": lambda x, y: {"a": x, "b": x * y} if np.max(x) > 0.2 else {"b": x * y, "a": x},
    "named tuple": lambda x, y: Pair(x, x * y),
    "named frame": lambda x, y: pd.DataFrame({"a": x, "b": x * y}),
    "named series": lambda x, y: pd.Series({"a": float(x), "b": x * y}),
    "named dataclass": lambda x, y: dataclasses.make_dataclass("Both", ["a", "b"])(x, x * y),
}


@pytest.mark.parametrize("form", TWO_OUTPUTS)
def test_several_outputs(form):
    labels, sizes = labelled(TWO_OUTPUTS[form], 128)
    assert labels.outputs == (("a", "b") if form.startswith("named") else ("value_0", "value_1"))
    np.testing.assert_allclose(labels.values, [labels.fields["x"], labels.fields["x"] * labels.fields["y"]])
    assert 2 not in sizes


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, y: {"value": x, "std_error": y}, lambda y: [y]),
        (lambda x, y: types.SimpleNamespace(price=x, std_error=0.25), lambda y: [0 * y + 0.25]),
        (lambda x, y: {"price": x, "delta": x, "delta_std_error": y}, lambda y: [0 * y, y]),
        (lambda x, y: {"delta": x, "price": x, "stderr": y}, lambda y: [0 * y, y]),
    ],
)
def test_standard_errors_are_noise_and_not_outputs(function, expected):
    labels, _ = labelled(function, 128)
    np.testing.assert_array_equal(labels.std_error, expected(labels.fields["y"]))


def test_our_own_prices_serve():
    def by(engine):
        market = Market(spot=1.0, vol=0.2, repo=0.01, collateral=0.01, funding=0.02)
        return lambda x, y: engine.price(European(strike=0.7 + x / 2, expiry=y, kind="call", csa="full"), market)

    exact, noisy = (labelled(by(engine), 64)[0][:60] for engine in (ClosedForm(), MonteCarlo(paths=4096)))
    assert (noisy.outputs, exact.std_error.any(), noisy.std_error.all()) == (("value",), False, True)
    assert np.all(np.abs(noisy.values - exact.values) < 5 * noisy.std_error)


def test_one_row_comes_as_plain_python_values():
    def strict(x, steps, kind, flag):
        assert [*map(type, (x, steps, kind, flag))] == [float, int, str, bool]
        return steps * {"call": 1, "put": -1}[kind] + flag

    labels, _ = labelled(strict, box=MIXED)
    fields = labels.fields
    np.testing.assert_array_equal(
        labels.values[0], np.where(fields["kind"] == "put", -1, 1) * fields["steps"] + fields["flag"]
    )


@pytest.mark.parametrize(
    "sign", [lambda kind, flag: str(kind) == "call", lambda kind, flag: np.where(flag is True, 1, 0)]
)
def test_a_function_that_answers_arrays_otherwise_is_refused(sign):
    with pytest.raises(ValueError, match="for the same in arrays"):
        labelled(lambda x, steps, kind, flag: x + sign(kind, flag), box=MIXED)


@pytest.mark.parametrize(("share", "least"), [(0.05, 0.93), (0.01, 0.92), (0.001, 0.92), (0.5, 0.48)])
def test_a_bad_region_costs_a_vectorised_function_little_more_than_its_rows(share, least):
    def touchy(x, y):
        if np.any(x < share):
            raise ArithmeticError("too low")
        return x * y

    labels, _ = labelled(touchy, 2048)
    np.testing.assert_array_equal(labels.good, labels.fields["x"] >= share)
    assert labels.good.sum() > least * 2048
    assert all(
        fault.startswith("raised ArithmeticError: too low (test_labeller.py") for fault in labels.fault[~labels.good]
    )
    assert np.isnan(labels.values[:, ~labels.good]).all()


def test_each_fault_has_its_cause():
    def faulty(x, y):
        if x < 0.1:
            raise SystemExit(3)
        if x > 0.99:
            time.sleep(60)
        return {1: math.nan, 2: math.inf, 3: None, 4: "1.5", 5: np.ma.masked, 6: 1j}.get(int(10 * x), y)

    labels, _ = labelled(faulty, 128, timeout=0.2)
    causes = ["raised SystemExit: 3", "gave NaN", "gave infinity", "returned None", "returned '1.5'", "gave NaN"]
    causes += ["returned 1j", "", "", ""]
    for x, fault in zip(labels.fields["x"][12:], labels.fault[12:], strict=True):
        assert fault == "hung" if x > 0.99 else fault.startswith(causes[int(10 * x)]) and bool(fault) == (x < 0.7)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: {}["licence"], "first 32 rows: it raised KeyError: 'licence'"),
        (lambda x, y: x[0] + {}["licence"], "first 32 rows: it raised KeyError: 'licence'"),
        (lambda x, y: np.zeros(33), "33 outputs"),
        (lambda x, z: x, "takes x, z, but the inputs are x, y"),
        (lambda x, y, /: x, "positional"),
        (3.0, "not a function"),
    ],
)
def test_a_function_that_cannot_work_stops_the_run(function, message):
    with pytest.raises(ValueError, match=message), Labeller(function, BOX, budget=4096, workers=0) as labeller:
        labeller.label(points(4096))


@pytest.mark.parametrize("budget", [1, 2, 7, 63, 64, 100])
def test_small_budgets(budget):
    assert len(labelled(lambda x, y: x * y, budget)[0]) == budget - 2 * (budget >= 64)


def test_a_repeated_row_is_asked_for_again_but_not_by_a_rerun(tmp_path):
    def run():
        with Labeller(lambda x, y: np.random.random(), BOX, budget=9, folder=tmp_path, workers=0) as labeller:
            return [*labeller.label({"x": np.zeros(5), "y": np.ones(5)}).values[0], labeller.left]

    assert (len(set(first := run())), run()) == (6, first)


def test_patience_is_long_until_calls_come_back_and_shrinks_with_each_hang():
    patience = Patience(None)
    first, later = patience.limit(1, False, True), patience.limit(1, False, False)
    assert first() == BLIND_SECONDS
    patience.note(40.0, 1, False, is_first=True)
    patience.note(0.001, 1, False, is_first=False)
    assert (first() > 200, later()) == (True, 60)
    assert sum(later() for patience.hangs in range(82)) < 300  # 2% of 4,096 rows
    patience.note(30.0, 1, False, is_first=False)
    assert later() >= 120


@pytest.mark.parametrize(("fixed", "each", "low", "high"), [(0, 0.01, 50, 128), (0, 5, 1, 3), (3, 1e-4, 128, 128)])
def test_calls_grow_to_a_second_or_until_their_fixed_cost_is_small(fixed, each, low, high):
    sizes = Sizes(4096, rows=4096)
    sizes.note(fixed + each, 1)
    for _ in range(12):
        sizes.note(fixed + each * sizes.together(2), sizes.together(2))
    assert low <= sizes.together(2) <= high


def test_a_functions_identity_follows_its_helpers_and_its_objects():
    def pricer(code, rate=1.0):
        source = f"class P:\n    @property\n    def z(self): return helper()\n    def f(self): return self.z\n{code}"
        exec(source, space := {"__name__": "notebook"})
        (made := space["P"]()).curve, made.rng = pd.Series([rate]), np.random.default_rng()
        return parts_of(made.f)

    one = "def helper(): return 1"
    assert pricer(one) == pricer(f"\n{one}  # moved") != pricer("def helper(): return 2")
    assert pricer(one) != pricer(one, rate=2.0)


class TestFolder:
    @pytest.fixture(autouse=True)
    def _folder(self, tmp_path):
        self.folder, self.asked = tmp_path / "labels", []

    def function(self, rate=1.0):
        asked = self.asked
        return lambda x, y: asked.append(np.size(x)) or np.where(x < 0.1, np.nan, rate * x * y)

    def run(self, function, budget=300, box=BOX, seeds=(0, 1)):
        with Labeller(function, box, budget=budget, folder=self.folder, workers=0) as labeller:
            parts = [(labeller.label(points(200, box, seed)), labeller.left) for seed in seeds]
            return [(labels.values.tobytes(), labels.fault.tolist(), left) for labels, left in parts], labeller.known()

    def test_a_rerun_asks_nothing_and_sees_the_same_budget(self):
        first, known = self.run(self.function())
        assert (self.run(self.function())[0], sum(self.asked)) == (first, 300)
        assert len(known) == len(first[0][1]) + len(first[1][1])

    def test_a_larger_budget_keeps_every_label_and_counts_every_row(self):
        self.run(self.function())
        _, known = self.run(self.function(), 450, seeds=(0, 2, 1))
        assert (sum(self.asked), len(known) > 440) == (450, True)

    def test_another_function_or_box_is_refused_and_nothing_is_lost(self):
        first, _ = self.run(self.function())
        saved = (self.folder / FILE).read_bytes()
        for change, message in [
            ({"function": self.function(1.01)}, "rate has changed"),
            ({"function": lambda x, y: x}, "its code has changed"),
            ({"box": box_of({"x": (0, 1), "y": (1, 3)})}, "the range of y"),
        ]:
            with pytest.raises(ValueError, match=message):
                self.run(**{"function": self.function()} | change)
        assert ((self.folder / FILE).read_bytes(), self.run(self.function())[0]) == (saved, first)

    def test_a_data_file_that_the_function_reads_is_part_of_it(self, tmp_path):
        (curve := tmp_path / "curve.txt").write_text("1")
        self.run(function := lambda x, y: x * float(curve.read_text()))
        self.run(function)
        curve.write_text("2")
        with pytest.raises(ValueError, match=r"curve\.txt has changed"):
            self.run(function)

    def test_a_function_that_never_worked_may_be_mended(self):
        with pytest.raises(ValueError, match="ZeroDivisionError"):
            self.run(lambda x, y: 1 / 0)
        assert len(self.run(self.function())[1]) > 290

    def test_a_cut_file_keeps_its_whole_records_and_a_damaged_one_is_refused(self):
        self.run(self.function())
        saved = (path := self.folder / FILE).read_bytes()
        for cut in (saved[: len(saved) // 2], saved[:-1], saved[:-200] + bytes(300)):
            path.write_bytes(cut)
            self.asked.clear()
            results, known = self.run(self.function())
            assert self.run(self.function())[0] == results
            np.testing.assert_array_equal(known.values[0], self.function()(**known.fields))
        path.write_bytes(saved[:900] + bytes([saved[900] ^ 1]) + saved[901:])
        with pytest.raises(ValueError, match="damaged"):
            self.run(self.function())


def test_a_function_that_cannot_be_pickled_runs_here():
    lock, sizes = threading.Lock(), []
    with Labeller(lambda x, y: sizes.append(np.size(x)) or x + lock.locked(), BOX, budget=100) as labeller:
        assert (len(labeller.label(points(100))), sum(sizes)) == (98, 100)
