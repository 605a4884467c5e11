"""Runs every check on a model, and reaches the verdict."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from bench.experiments.bands import judge
from bench.experiments.records import Progress, Record, silent
from bench.pricers import Candidate, ModelFault
from bench.products import EUROPEAN
from bench.validation import errors
from bench.validation.domain import Domain
from bench.validation.hedging import hedge
from bench.validation.no_arbitrage import no_arbitrage
from bench.validation.sensitivities import STRIKE_POWERS, greek_errors
from bench.validation.subject import Subject
from bench.verdict import FAIL, INCONCLUSIVE, PASS
from pricing.kernels.rows import Floats

OWN_TOLERANCES = (*STRIKE_POWERS, "hedging")
_RELATION_POINTS = 2**17  # they cost the reference nothing, so every product gets as many
_REPEATS_OF_THE_WORST = 256  # each with steps of another size


def sign_off(
    model: Candidate,
    domain: Domain,
    tolerances: Mapping[str, float],
    count: int,
    seed: int,
    progress: Progress = silent,
) -> tuple[Record, dict[str, Floats]]:
    """`tolerances` has "price", and may have any of OWN_TOLERANCES. Returns the record and the hedges' profits."""
    record: Record = {
        "model": model.name,
        "about": model.about,
        "domain": domain.record(),
        "tolerances": dict(tolerances),
    }
    record |= {"reference": domain.product.reference_name, "sobol_points": count, "seed": seed}
    subject, profits = Subject(model, domain), {}
    try:
        profits = _examine(subject, record, count, seed, progress)
    except ModelFault as fault:
        record["fault"] = str(fault)
    record["not_finite"] = {"count": subject.not_finite, "example": subject.not_finite_example}
    return _verdict(record) | record, profits


def _examine(subject: Subject, record: Record, count: int, seed: int, progress: Progress) -> dict[str, Floats]:
    domain, tolerance = subject.domain, record["tolerances"]["price"]
    progress("Pricing the domain", 0)
    unit = domain.cover(count, seed)
    points = domain.at(unit)
    found = subject.compare(points, tolerance)
    record |= errors.error_sizes(subject, points, found)

    budget = min(count // 4, 2**16)
    peaks = errors.search(subject, unit, found, budget, seed, functools.partial(progress, "Searching for the worst"))
    finalists = np.hstack([peaks, unit[:, errors.worst_apart(unit, found, errors.WORST_TRADES)]])
    final = subject.compare(domain.at(finalists), tolerance)
    record["worst_trades"] = errors.worst_trades(subject, finalists, final)
    record["worst"] = max(found.size.max(), final.size.max())
    size, noise = np.append(found.size, final.size), np.append(found.noise, final.noise)
    own = np.append(found.answer.own, final.answer.own)
    passes, fails = (own & side for side in judge(size, tolerance, noise))
    fallback = np.abs(found.error[~found.answer.own])
    record["rows"] = {"passed": passes.sum(), "failed": fails.sum(), "inconclusive": (own & ~passes & ~fails).sum()}
    record["fallback"] = {"rows": fallback.size, "worst": np.fmax.reduce(fallback, initial=0.0)}

    around = np.hstack([domain.cover(_RELATION_POINTS, seed + 1), peaks.repeat(_REPEATS_OF_THE_WORST, axis=1)])
    record["arbitrage"] = no_arbitrage(
        subject, domain.at(around), seed, functools.partial(progress, "Checking for arbitrage")
    )
    progress("Comparing Greeks", 0)
    few = slice(0, count // 16)
    record["greeks"] = greek_errors(subject, points[few])
    if subject.model.about.get("members", 1) > 1:
        record["spread"] = errors.spread_coverage(subject, points[few], subject.compare(points[few]))
    if domain.product is not EUROPEAN:
        return {}
    progress("Hedging", 0)
    record["hedging"], profits = hedge(subject, seed)
    return profits


def _verdict(record: Record) -> Record:
    if failures := list(_failures(record)):
        return {"verdict": FAIL, "reasons": failures}
    if doubts := list(_doubts(record)):
        return {"verdict": INCONCLUSIVE, "reasons": doubts}
    reasons = [
        f"The worst price error found, {record['worst']:.1e} of strike, is within {record['tolerances']['price']:g}.",
        "No arbitrage breach is larger than that, and every price is finite.",
    ]
    return {"verdict": PASS, "reasons": reasons}


def _own_measures(record: Record) -> dict[str, float | None]:
    gaps = [row["gap_over_strike"] for row in record.get("hedging", ()) if row["own_deltas"]]
    return {name: row.get("worst") for name, row in record["greeks"]["errors"].items()} | {
        "hedging": max(gaps, default=None)
    }


def _failures(record: Record) -> Iterator[str]:
    tolerances = record["tolerances"]
    if count := record["not_finite"]["count"]:
        yield f"Prices that are not finite: {count:,}."
    if "fault" in record:
        yield f"{record['fault']}."
        return
    if count := record["rows"]["failed"]:
        yield f"Price errors beyond {tolerances['price']:g} of strike: {count:,}. The worst is {record['worst']:.1e}."
    for name, check in record["arbitrage"].items():
        if check.get("worst", 0) > tolerances["price"]:
            yield f"The no-arbitrage check '{name}' is breached by up to {check['worst']:.1e} of strike."
    for name, worst in _own_measures(record).items():
        if name in tolerances and worst is not None and worst > tolerances[name]:
            yield f"The worst {name} error, {worst:.1e}, is beyond its tolerance of {tolerances[name]:g}."


def _doubts(record: Record) -> Iterator[str]:
    if count := record["rows"]["inconclusive"]:
        yield f"Points where the reference is too noisy to tell at this tolerance: {count:,}."
    elif not record["rows"]["passed"]:
        yield "The model handed every row to its fallback, so nothing was judged."
    for name, worst in _own_measures(record).items():
        if name in record["tolerances"] and worst is None:
            yield f"A tolerance was given for {name}, which could not be measured on this domain."
