"""Spends a budget of the reference's rows on a model, and reaches the verdict."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.box import Box
from models.domain import Points
from models.functions.by_input import errors_by_input
from models.functions.labeller import Labeller
from models.functions.labels import Labels
from models.progress import Progress
from models.validation.comparison import Comparison, summary
from models.validation.findings import Finding, verdict_of
from models.validation.function import holds, noise, scouting
from models.validation.function.evidence import Evidence, row_at
from models.validation.function.examinee import Examinee, Fault
from models.validation.function.gaps import narrowing
from models.validation.function.landmarks import landmarks
from models.validation.function.layouts import other_layouts
from models.validation.function.outputs import Outputs, paired
from models.validation.function.record import FunctionValidation, OutputErrors
from models.validation.report import Tally
from models.validation.search import LEAST_BUDGET, rows_apart, search
from pricing.kernels.rows import Floats

WORST_CASES = 50
WITNESSES = 16

_FIRST_ROWS = 16  # enough to find a mistake in the options before the long wait
_MOST_FOR_NOISE = 192


class _OutOfBudget(Exception):
    pass


@dataclass
class Examination:
    """It fills in the report as it goes, so that a model that raises leaves what was measured."""

    model: Examinee
    box: Box
    declared: holds.Holds
    report: FunctionValidation
    progress: Progress
    require_same: Callable[..., None]  # refuses a run that a saved report says nothing about
    seconds: list[Floats] = dataclasses.field(default_factory=list)  # of the reference's rows
    rows_in_hand: int = 0
    outputs: Outputs = dataclasses.field(init=False)
    labeller: Labeller = dataclasses.field(init=False)

    def labelling(self, step: str, share: float) -> None:
        """One measure of progress for all of the labeller's calls."""
        self.progress(step, 1 - (self.labeller.left - share * self.rows_in_hand) / self.report.budget)

    def run(self, labeller: Labeller) -> None:
        report, self.labeller = self.report, labeller
        try:
            report.verdict, report.reasons, report.examples = msgspec.structs.astuple(verdict_of(*self._grounds()))
        except Fault as fault:
            fault.decide(report)
        report.reference_rows, report.model_rows = report.budget - self.labeller.left, self.model.rows

    def compare(self, points: Points, labels: Labels | None = None) -> Evidence:
        """Of as many of the points as the budget allows."""
        if labels is None:
            labels = self._label(points) if len(points) and self.labeller.left else None
        count, lines = len(labels or ()), self.outputs.lines
        values, errors = np.full((len(lines), count), np.nan), np.zeros((len(lines), count))
        if labels and labels.good.any():
            values, errors = labels.values[lines], np.nan_to_num(labels.std_error[lines])
            self.seconds.append(labels.seconds[labels.good])
        fault, tolerance = labels.fault if labels else np.array([], object), self._tolerance.repeat(count, axis=1)
        points = points[:count]
        return Evidence(points, self.model.ask(points), values, errors, tolerance, np.ones(count, np.int64), fault)

    def _label(self, points: Points) -> Labels:
        self.rows_in_hand = min(len(points), self.labeller.left)
        labels, self.rows_in_hand = self.labeller.label(points.fields), 0
        return labels

    @property
    def _tolerance(self) -> Floats:
        return np.array([*self.report.tolerances.values()])[:, None]

    def _rng(self, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.report.seed, stage])

    def _grounds(self) -> tuple[list[Finding], list[Finding], list[Finding]]:
        """The failures, the doubts and the merits."""
        box, report, count = self.box, self.report, self.report.sobol_points
        covering = box.at(box.cover(count, report.seed))
        # In Sobol's order, a row's place in a call goes with its inputs, and so would the noise of a seeded reference.
        covering = covering[:count][self._rng(0).permutation(count)] + covering[count:]
        self.model.meet()
        labels = self._label(covering[:_FIRST_ROWS])
        if labels.good.any():
            self._pair(labels)
        labels += self._label(covering[_FIRST_ROWS:])
        self._pair(labels)

        share, covered = self.labeller.left // 4, self.compare(covering, labels)
        sampled = covered[:count]
        report.noise = noise.measure_noise(box, sampled, self.compare, min(share, _MOST_FOR_NOISE), self._rng(1))
        stages = {"sobol": sampled, "edges": covered[count:]}
        stages["landmarks"] = self.compare(landmarks(box, max(share, 1), self._rng(2)))
        stages["suspects"] = self.compare(self._suspects(share * 3 // 2))
        stages["search"] = self._search(_joined(stages), self.labeller.left // (3 if report.noise else 1))
        found = _joined(stages)
        if report.noise:
            found = noise.settled(report.noise, found, self.compare, self.labeller.left)
        self._measure(stages, found)

        names = self.outputs.names
        failures = [*self._beyond_tolerance(found), *self._breaches(found)]
        if report.noise:
            failures += noise.pooled_biases(box, names, sampled, report.noise)
        self.progress("Asking the model in other layouts", 0)
        failures += other_layouts(box, names, found, self.model, report.seed)
        return [*self._not_finite(found), *failures], list(self._doubts(found)), list(self._merits(found))

    def _pair(self, labels: Labels) -> None:
        outputs = self.outputs = paired(self.model.outputs, labels.outputs)
        self.report.tolerances = outputs.tolerances(self.report.tolerances)
        self.require_same(tolerances=self.report.tolerances)
        for name in self.declared.outputs:
            outputs.position(name, "[holds]")

    def _suspects(self, most: int) -> Points:
        box, model, effort, rng = self.box, self.model, self.model.effort, self._rng(3)
        self.progress("Looking for suspects", 0)

        def ask(points: Points) -> Floats:
            return model.ask(points).clip(-1e100, 1e100) / self._tolerance

        found, wholes = scouting.odd_landmarks(box, ask, effort // 2, most // 4, rng), scouting.countable(box)
        for name in wholes:
            found += scouting.odd_whole_numbers(
                box, name, ask, effort // 4 // len(wholes), most // 8 // len(wholes), rng
            )
        if model.spread:
            points = box.at(box.cover(effort // 8, self.report.seed + 1))
            spread = np.nan_to_num(model.spread(points.fields) / self._tolerance).max(axis=0)
            found += points[np.argsort(-spread)[: most // 8]]
        found += scouting.rough_places(box, ask, effort, most - most // 8 - len(found), rng)
        return (
            found if model.missing is None else found + model.missing[rng.permutation(len(model.missing))[: most // 8]]
        )

    def _search(self, found: Evidence, budget: int) -> Evidence:
        tried = [found[:0]]

        def climb(points: Points) -> Comparison:
            tried.append(self.compare(points))
            if len(tried[-1]) < len(points):  # a call that fails costs its rows twice
                raise _OutOfBudget
            return tried[-1].for_search()

        if budget >= LEAST_BUDGET:
            with contextlib.suppress(_OutOfBudget):
                search(self.box, climb, found.for_search(), budget, self.report.seed)
        return sum(tried[1:], tried[0])

    def _measure(self, stages: dict[str, Evidence], found: Evidence) -> None:
        report, names, sampled = self.report, self.outputs.names, stages["sobol"][stages["sobol"].has_both]
        report.stages = {name: summary(part.share[part.has_both]) for name, part in stages.items()}
        failed = found.fails | (found.has_reference & ~found.has_model)
        report.rows = Tally(*(int(rows.sum()) for rows in (found.passes, failed, ~found.passes & ~failed)))
        for line, name in enumerate(names):
            sizes, errors = sampled.size[line], sampled.noise[line]
            by_input = errors_by_input(self.box, sampled.points.fields, sampled.error[line])
            noises = summary(errors).rmse or 0.0, float(found.noise[line].max())
            report.outputs[name] = OutputErrors(summary(sizes), float(found.size[line].max()), *noises, by_input)
        report.worst_cases = [found.case(names, row) for row in _worst_rows(self.box, found, WORST_CASES)]
        report.worst = abs(report.worst_cases[0].error or 0.0) if report.worst_cases else None
        first = noise.allowing_for(report.noise, sampled)[:WITNESSES]
        report.witnesses = [first.case(names, row, row % len(names)) for row in range(len(first))]
        report.reference_seconds = float(np.concatenate(self.seconds).mean())

    def _beyond_tolerance(self, found: Evidence) -> Iterator[Finding]:
        for line, (name, tolerance) in enumerate(self.report.tolerances.items()):
            if (rows := found.failing[line]).any():
                worst = np.argmax(np.where(rows, found.size[line], -1))
                reason = f"is off by more than {tolerance:g} in {name} at {rows.sum():,} points"
                example = found.case(self.outputs.names, worst, line).row()
                yield Finding(f"{reason}, by up to {found.size[line, worst]:.1e}", example)

    def _not_finite(self, found: Evidence) -> Iterator[Finding]:
        """Unless the reference has no value there either, which leaves the verdict open."""
        missing, wrong = self.model.missing, found.has_reference & ~found.has_model
        if missing is None or not (wrong.any() or found.has_model.all()):
            return
        example = found.example(self.outputs.names, wrong) if wrong.any() else row_at(missing, 0)
        reason = f"has no finite value at {self.model.missing_count:,} of the rows that it was asked"
        yield Finding(reason + narrowing(self.box, missing, found.points[found.has_both]), example)

    def _breaches(self, found: Evidence) -> Iterator[Finding]:
        report, outputs, claims, rng = self.report, self.outputs, self.declared.claims, self._rng(4)
        if not claims:
            return
        given = {name and outputs.names[outputs.position(name, "")]: x for name, x in self.declared.slack.items()}
        report.slack = {
            name: given.get(name, given.get(None, holds.SLACK_SHARE * tolerance))
            for name, tolerance in report.tolerances.items()
        }
        count = max(self.model.effort // 8, 64)
        around = self.box.at(self.box.cover(count // 2, report.seed + 2)) + landmarks(self.box, count // 4, rng)
        around += found.points[-count // 4 :] + found.points[_worst_rows(self.box, found, WORST_CASES).repeat(16)]
        for done, claim in enumerate(claims):
            self.progress("Checking what must hold", done / len(claims))
            for line in range(len(outputs.names)) if claim.output is None else [outputs.position(claim.output, "")]:
                name, ask = outputs.names[line], functools.partial(self._one_output, line)
                relation = holds.check(claim, self.box, ask, around, report.slack[name], rng)
                report.holds[f"{name} {claim}"] = relation
                if relation.breaches:
                    reason = f"breaches '{name} {claim}' by up to {relation.worst:.1e}"
                    yield Finding(f"{reason}, where the slack is {report.slack[name]:.3g}", relation.example)

    def _one_output(self, line: int, points: Points) -> Floats:
        return self.model.ask(points)[line]

    def _doubts(self, found: Evidence) -> Iterator[Finding]:
        if (holes := ~found.has_reference).any():
            bad = found.points[holes] if self.model.missing is None else found.points[holes] + self.model.missing
            reason = f"cannot be judged at {holes.sum():,} points where the reference has no value"
            advice = narrowing(self.box, bad, found.points[found.has_both])
            yield Finding(f"{reason} ({found.fault[holes][0]}){advice}", row_at(bad, 0))
        yield from noise.too_noisy(self.outputs.names, found)
        if not self.report.stages["landmarks"].rows and not holes.any():
            yield Finding("was not tested where people trade, as calls of the reference that failed used up the budget")
        untested = (claim for claim, relation in self.report.holds.items() if not relation.checked)
        yield from (Finding(f"is declared '{claim}', which was not tested on this domain") for claim in untested)
        if self.model.only_falls_back:
            yield Finding("handed every row to its fallback, so nothing was judged that is its own")

    def _merits(self, found: Evidence) -> Iterator[Finding]:
        yield Finding(f"is within the tolerance at all {len(found):,} points that the reference judged")
        declared = ", and all that is declared holds" * bool(self.report.holds)
        yield Finding(f"is finite at all {self.model.rows:,} rows that it was asked{declared}")


def _joined(stages: dict[str, Evidence]) -> Evidence:
    return functools.reduce(Evidence.__add__, stages.values())


def _worst_rows(box: Box, found: Evidence, count: int) -> NDArray[np.intp]:
    """Of those with both values, and no two close together."""
    rows = np.flatnonzero(found.has_both)
    return rows[rows_apart(box, found.points[rows], found.share[rows], count)] if rows.size else rows
