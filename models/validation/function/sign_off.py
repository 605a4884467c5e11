"""Reads the options of a sign-off against a reference, runs it, and holds it to any saved report."""

import math
import os
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from models.box import Box, box_of
from models.functions.domain_file import read_declaration
from models.functions.labeller import Labeller
from models.progress import Progress
from models.validation import saved as saved_reports
from models.validation.function.evidence import beyond_chance, points_of
from models.validation.function.examination import Examination
from models.validation.function.examinee import Examinee, Fault, Given
from models.validation.function.holds import read_holds
from models.validation.function.outputs import read_tolerances
from models.validation.function.record import FunctionValidation
from models.validation.report import Change
from models.validation.saved import Saved
from models.validation.yardstick import pace

DEFAULT_BUDGET = 16_384
BUDGETS = range(128, 2**21 + 1)

_SOBOL_SHARE = 3 / 8  # of the budget
_TIMED_ROWS = 1_024
_LONGEST_TIMED_CALL = 1.0  # seconds


def sign_off(
    model: Given,
    reference: Given,
    tolerance: Any,
    domain: Any,
    *,
    budget: int | None,
    points: int | None,
    seed: int,
    against: str | os.PathLike[str] | None,
    workers: Any,
    timeout: float | None,
    exit_if_stuck: bool,
    progress: Progress,
) -> FunctionValidation:
    tolerances, (box, declared) = read_tolerances(tolerance), _scope(model, reference, domain)
    if timeout is not None and not 0 < timeout < 1e6:
        raise ValueError(f"timeout must be a number of seconds above 0 and below a million, but it is {timeout!r}")
    saved = saved_reports.read_saved(against, FunctionValidation) if against else None
    if saved and budget is None and points is None:
        budget, points = saved.record.budget, saved.record.sobol_points
    budget, points = _sizes(budget, points)
    report = FunctionValidation(
        "",
        [],
        model=model.name,
        reference=reference.name,
        inputs=box.stored(),
        tolerances=tolerances,
        budget=budget,
        sobol_points=points,
        seed=seed,
    )
    if saved:
        saved.require_same(inputs=report.inputs, budget=budget, sobol_points=points, seed=seed)
        if PurePath(saved.record.reference).name != PurePath(reference.name).name:
            raise saved.refusal(f"the reference {saved.record.reference}, and this run has {reference.name}")
    holds, examinee = read_holds(declared, box), Examinee(model, box, budget, timeout, exit_if_stuck)
    examination = Examination(examinee, box, holds, report, progress, saved.require_same if saved else lambda **_: None)
    with Labeller(
        reference.for_workers(box), box, budget=budget, workers=workers, progress=examination.labelling, timeout=timeout
    ) as labeller:
        examination.run(labeller)
    if report.worst is not None and not report.fault:
        progress("Timing the model", 0)
        _time_and_compare(report, examinee, box, saved)
    report.about, report.about_reference = model.about(), reference.about()
    return report


def _scope(model: Given, reference: Given, domain: Any) -> tuple[Box, Any]:
    """What a domain leaves out stays as the model declares it."""
    own = model.box or reference.box
    if domain is None:
        if own is None:
            raise ValueError(f"{model.name} declares no ranges, so give a domain: a TOML file with a table [inputs]")
        return own, {}
    declaration = read_declaration(domain, own)
    given = declaration.box.stored()
    if model.box and (unknown := [name for name in given if name not in model.box.inputs]):
        raise ValueError(
            f"the domain has {unknown[0]}, and the inputs of {model.name} are {', '.join(model.box.inputs)}"
        )
    return box_of(model.box.stored() | given) if model.box else declaration.box, declaration.holds


def _sizes(budget: int | None, points: int | None) -> tuple[int, int]:
    """Either follows from the other."""
    ranges = {"budget": (budget, BUDGETS), "points": (points, range(BUDGETS[0] // 2, BUDGETS[-1] // 4 + 1))}
    if points is not None and budget is not None and points == int(budget * _SOBOL_SHARE):
        del ranges["points"]
    for name, (size, allowed) in ranges.items():
        if size is not None and not (isinstance(size, int) and size in allowed):
            raise ValueError(
                f"{name} must be a whole number from {allowed[0]:,} to {allowed[-1]:,}, but it is {size!r}"
            )
    budget = budget or (math.ceil(points / _SOBOL_SHARE) if points else DEFAULT_BUDGET)
    if points and points > budget // 2:
        raise ValueError(f"{points:,} points need a budget of {2 * points:,}, to leave room for the other checks")
    return budget, points or int(budget * _SOBOL_SHARE)


def _time_and_compare(
    report: FunctionValidation, examinee: Examinee, box: Box, saved: Saved[FunctionValidation] | None
) -> None:
    def call_of(rows: int) -> Callable[[], object]:
        return examinee.bare_call(points_of(box.uniform(rows, 0)))

    if saved:
        _require_same_reference(saved, report)
    sizes = [one.rows for one in saved.record.speed] if saved else []
    sizes = sizes or [1, *[_TIMED_ROWS] * (examinee.seconds_a_row * _TIMED_ROWS < _LONGEST_TIMED_CALL)]
    try:
        with examinee.watched(2**16):
            report.speed = [pace(call_of(rows), rows) for rows in sizes]
            if saved:
                report.changes = [
                    *_accuracy(saved.record, report),
                    *saved.speeds(saved.record.speed, report.speed, call_of),
                ]
                saved_reports.decide(report, report.changes)
    except Fault as fault:
        fault.decide(report)


def _require_same_reference(saved: Saved[FunctionValidation], report: FunctionValidation) -> None:
    """By its values, since its hash also changes with a comment, or with a model in the same file."""
    found = {(*case.inputs.values(), case.output): case for case in report.witnesses}
    for before in saved.record.witnesses:
        if after := found.get((*before.inputs.values(), before.output)):
            noise = beyond_chance(len(found), 1) * math.hypot(before.std_error, after.std_error)
            if abs((after.reference or 0) - (before.reference or 0)) > report.tolerances[after.output] / 100 + noise:
                raise saved.refusal(
                    f"another reference: {report.reference} gave {before.reference} at {before.inputs}, "
                    f"and gives {after.reference}"
                )


def _accuracy(saved: FunctionValidation, report: FunctionValidation) -> Iterator[Change]:
    for name, found in report.outputs.items():
        before, rounding = saved.outputs[name], 1e-6 * report.tolerances[name]
        rounding += 1e-14 * max(
            (abs(case.reference or 0) for case in report.witnesses if case.output == name), default=0
        )
        draws = (report.noise and report.noise.shared_by) or max(found.sampled.rows, 1)
        leeway = rounding + 4 * found.std_error / math.sqrt(draws), rounding + 4 * found.largest_std_error
        yield from saved_reports.accuracy(
            name, (before.sampled.rmse, found.sampled.rmse), (before.worst, found.worst), leeway
        )
