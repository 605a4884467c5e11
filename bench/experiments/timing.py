"""The paper's Tables 10 and 11: the time for one trade and for the surface, with each method's error."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import models
from bench import paper
from bench.experiments.first_call import first_call_seconds
from bench.experiments.records import Progress, Record, silent
from bench.experiments.scenario import CSAS, SECOND_TRADE, SURFACE, Scenario
from bench.pricers import Candidate, ModelFault
from bench.stopwatch import measure, summary
from bench.verdict import FAIL, PASS
from pricing import ClosedForm, MonteCarlo

JOBS: dict[str, slice | int] = {"trade": SECOND_TRADE, "surface": SURFACE}


@dataclass(frozen=True)
class Method:
    candidate: Candidate
    engine: str
    start: tuple[str, str]  # how a new process gets this pricer


def run_timing(
    candidates: Sequence[Candidate], paths: int, rounds: int, first_call: bool, progress: Progress = silent
) -> Record:
    scenario, methods = Scenario.of_paper(), list(_methods(candidates, paths))
    rows: list[Record] = [{"name": m.candidate.name, "engine": m.engine, "about": m.candidate.about} for m in methods]
    for job, chosen in JOBS.items():
        calls = {}
        for position, (method, row) in enumerate(zip(methods, rows, strict=True)):
            progress(f"Checking each method on the {job}", position / len(methods))
            try:
                row[job] = {case: _error(method.candidate, scenario, case, chosen) for case in CSAS}
            except ModelFault as fault:
                row["fault"] = str(fault)
                continue
            for case in CSAS:
                calls[position, case] = functools.partial(method.candidate.pricer.price, *scenario.case(case, chosen))
        for (position, case), samples in measure(
            calls, rounds, functools.partial(progress, f"Timing the {job}")
        ).items():
            rows[position][job][case] |= summary(samples)
    for done, (method, row) in enumerate(zip(methods, rows, strict=True)):
        if first_call and "fault" not in row:
            progress("Timing first calls", done / len(methods))
            row["first_call"] = first_call_seconds(*method.start, compiled=True)
            if method.engine == "Numba":
                row["first_ever"] = first_call_seconds(*method.start, compiled=False)
    verdict = FAIL if any("fault" in row for row in rows) else PASS
    return {"verdict": verdict, "paths": paths, "rounds": rounds, "methods": rows, "published": paper.SECONDS}


def _methods(candidates: Sequence[Candidate], paths: int) -> Iterator[Method]:
    yield Method(Candidate("Closed form", ClosedForm(), {}), "Numba", ("closed-form", ""))
    yield Method(Candidate("Monte Carlo", MonteCarlo(paths=paths), {}), "Numba", ("monte-carlo", str(paths)))
    for candidate in candidates:
        if isinstance(candidate.pricer, models.Network):
            for backend, engine in (("numba", "Numba"), ("tensorflow", "TensorFlow")):
                network = models.Network(candidate.pricer.model, backend)
                yield Method(Candidate(candidate.name, network, candidate.about), engine, (backend, candidate.name))
        else:
            yield Method(candidate, "its own", ("object", candidate.name))


def _error(candidate: Candidate, scenario: Scenario, case: str, chosen: slice | int) -> Record:
    """Also the untimed first call."""
    trade, market = scenario.case(case, chosen)
    answer = candidate.ask(trade, market)
    if not np.isfinite(answer.price).all():
        raise ModelFault(f"{candidate.name} returned prices that are not finite")
    error = (answer.price - ClosedForm().price(trade, market).price)[answer.own]
    return {"worst_error": np.abs(error).max() if error.size else None, "fallback": np.sum(~answer.own)}
