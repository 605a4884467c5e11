"""The pricers that are raced, their ranges, and the labels and test points that the peers share."""

import functools
import hashlib
import importlib.util
import io
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.speed.learning import pricers
from models.atomic import write_files
from models.box import Box, box_of
from models.domain import Fields, edge_dense_points, sobol_points
from models.functions.answers import read_answer
from pricing.kernels.rows import Floats

Predictor = Callable[[Fields], Floats]

DESIGNS = ("even", "edge-dense")
_TUNING_POINTS = 2_000
_TEST_SEED, _LABEL_SEED = 9, 1


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    function: Callable[..., Any]
    box: Box
    is_vectorised: bool = False
    without_noise: Callable[..., Floats] | None = None
    test_points: int = 10_000
    needs: str | None = None  # a package

    @functools.cached_property
    def key(self) -> str:
        """Names its saved work. It changes with the ranges, and with the pricer's answers at a few points."""
        answers = [f"{value:.6e}" for value in self.ask(self.box.points(sobol_points(len(self.box.inputs), 8, 0)))[0]]
        digest = hashlib.sha256(repr((self.box.stored(), self.test_points, answers)).encode())
        return f"{self.name}-{digest.hexdigest()[:8]}"

    def ask(self, fields: Fields) -> Floats:
        """A line of values and one of standard errors."""
        if self.is_vectorised:
            return np.array([values := self.function(**fields), np.zeros_like(values)])
        rows = zip(*(line.tolist() for line in fields.values()), strict=True)
        answers = [read_answer(self.function(**dict(zip(fields, row, strict=True))), 1) for row in rows]
        return np.array([(answer.values.item(), answer.std_error.item()) for answer in answers]).T


_BLACK_SCHOLES = {"spot": (0.7, 1.3), "expiry": (0.1, 2.0), "vol": (0.1, 0.6)}
_HESTON = {
    "strike": (0.7, 1.3),
    "expiry": (0.1, 2.0),
    "v0": (0.01, 0.25),
    "theta": (0.01, 0.25),
    "kappa": (0.5, 4.0),
    "xi": (0.1, 1.0),
    "rho": (-0.9, 0.0),
}
_AMERICAN = _BLACK_SCHOLES | {"rate": (0.005, 0.1), "dividend": (0.0, 0.08)}
_BASKET = {
    **{f"spot_{k}": (0.8, 1.2) for k in range(1, 5)},
    **{f"vol_{k}": (0.1, 0.4) for k in range(1, 5)},
    "expiry": (0.25, 2.0),
    "correlation": (0.0, 0.9),
}
_BERMUDAN = {
    "strike": (0.01, 0.06),
    "rate": (0.01, 0.05),
    "slope": (-0.005, 0.015),
    "reversion": (0.01, 0.15),
    "vol": (0.004, 0.015),
    "years": range(2, 11),
    "side": ["payer", "receiver"],
}
_BOND = {
    "coupon": (0.0, 0.08),
    "years": range(1, 31),
    "level": (0.01, 0.07),
    "slope": (-0.03, 0.02),
    "hump": (-0.03, 0.03),
    "decay": (0.5, 5.0),
    "hazard": (0.0, 0.05),
}
_KNOCK_OUT = {"barrier": (0.6, 0.95)} | _BLACK_SCHOLES | {"rate": (0.0, 0.08)}
_EUROPEAN = _BLACK_SCHOLES | {"rate": (0.0, 0.08)}

CASES = {
    case.name: case
    for case in (
        Case("heston", "Heston call", pricers.heston_call, box_of(_HESTON), needs="QuantLib"),
        Case("american", "American put", pricers.american_put, box_of(_AMERICAN), needs="QuantLib"),
        Case(
            "basket",
            "Basket by simulation",
            pricers.basket_call,
            box_of(_BASKET),
            without_noise=pricers.basket_call_without_noise,
            test_points=2_000,
        ),
        Case("bermudan", "Bermudan swaption", pricers.bermudan_swaption, box_of(_BERMUDAN)),
        Case("bond", "Risky bond", pricers.risky_bond, box_of(_BOND), is_vectorised=True),
        Case("knock-out", "Knock-out call", pricers.knock_out_call, box_of(_KNOCK_OUT), is_vectorised=True),
        Case("european", "European call", pricers.european_call, box_of(_EUROPEAN), is_vectorised=True),
    )
}


def cases_named(names: Sequence[str] | None) -> list[Case]:
    wanted = dict.fromkeys(name.lower() for name in names or CASES)
    for name in wanted:
        if name not in CASES:
            raise ValueError(f"--case must be one of {', '.join(CASES)}, not {name!r}")
        if (package := CASES[name].needs) and not importlib.util.find_spec(package):
            raise ValueError(f"{name} needs {package}: install the peers extra, or choose others with --case")
    return [CASES[name] for name in wanted]


class Course:
    """One case as a contender meets it. Labels and true values are kept in `work`."""

    def __init__(self, case: Case, work: Path) -> None:
        self.case, self.box, self._work = case, case.box, work
        self.asking_seconds = 0.0
        unit = np.random.default_rng(_TEST_SEED).random((case.test_points, len(case.box.inputs))).T
        self._test = case.box.points(unit)
        exact = case.without_noise or (lambda **fields: case.ask(fields)[0])
        self._truth = self._kept("truth", self._test, lambda fields: exact(**fields)[None], case.test_points)[0]

    def ask(self, fields: Fields) -> Floats:
        start = time.process_time()
        answers = self.case.ask(fields)
        self.asking_seconds += time.process_time() - start
        return answers

    def labels(self, design: str, count: int) -> tuple[Fields, Floats, Floats]:
        """The fields, values and standard errors at scrambled Sobol points."""
        even, dense = (draw(len(self.box.inputs), count, _LABEL_SEED) for draw in (sobol_points, edge_dense_points))
        is_real = np.array([[self.box.levels(name) == np.inf] for name in self.box.inputs])
        fields = self.box.points(np.where(is_real & (design == "edge-dense"), (even + dense) / 2, even))
        values, std_error = self._kept(design, fields, self.ask, count)
        return fields, values, std_error

    def errors(self, predict: Predictor, points: int | None = None) -> Floats:
        return predict(_rows(self._test, slice(points))) - self._truth[:points]

    def score(self, predict: Predictor) -> float:
        """What a peer tunes on: some of the very test points, which favours it."""
        return float(np.nan_to_num(np.sqrt(np.mean(self.errors(predict, _TUNING_POINTS) ** 2)), nan=np.inf))

    def _kept(self, name: str, fields: Fields, compute: Callable[[Fields], Floats], count: int) -> Floats:
        """A longer Sobol sequence starts with the shorter, so only its end is computed."""
        path = self._work / f"{self.case.key}-{name}.npy"
        parts = [np.load(path)] if path.exists() else []
        if (known := parts[0].shape[1] if parts else 0) >= count:
            return parts[0][:, :count]
        np.save(buffer := io.BytesIO(), lines := np.hstack([*parts, compute(_rows(fields, slice(known, count)))]))
        write_files({path: buffer.getvalue()})
        return lines


def _rows(fields: Fields, rows: slice) -> Fields:
    return {name: line[rows] for name, line in fields.items()}
