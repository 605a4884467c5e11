"""Holds a model to the reference of a Problem with no feature map. Errors are in the function's own units."""

from collections.abc import Callable

import numpy as np

from models.domain import Fields, Points
from models.problem import Problem
from models.validation.comparison import Comparison
from models.validation.findings import Finding, Verdict, beyond_tolerance, undecided, verdict_of, within_tolerance
from models.validation.search import search
from pricing import Runner
from pricing.kernels.rows import Floats


def judge_function(
    problem: Problem, model: Callable[[Fields], Floats], tolerance: float, count: int, seed: int = 0
) -> Verdict:
    def compare(points: Points) -> Comparison:
        value, reference, ones = model(points.fields), problem.labels(points.fields, Runner()), np.ones(len(points))
        return Comparison(points, value, np.zeros(len(points), np.int8), reference, 0 * ones, tolerance * ones, ones)

    domain = problem.domain
    found = compare(domain.at(domain.cover(count, seed)))
    found += search(domain, compare, found, count // 4, seed)
    failures = [*beyond_tolerance(domain, found, tolerance)]
    if (missing := np.isnan(found.value)).any():
        failures.append(Finding(f"gives {missing.sum():,} values that are not numbers", found.example(domain, missing)))
    return verdict_of(failures, undecided(domain, found), [within_tolerance(domain, found, tolerance)])
