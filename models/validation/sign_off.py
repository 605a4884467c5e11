"""Runs every check on a model, and reaches the verdict."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from bench.paper.hedging import hedge
from models.records import Progress, Record, silent
from models.validation import errors
from models.validation.domain import Domain
from models.validation.findings import faults, finding, undecided, verdict_of
from models.validation.landmarks import landmarks
from models.validation.no_arbitrage import no_arbitrage
from models.validation.pricers import Candidate, ModelFault
from models.validation.products import EUROPEAN
from models.validation.sensitivities import STRIKE_POWERS, greek_errors
from models.validation.subject import Comparison, Subject
from models.validation.sweep import affordable, sweep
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
    record: Record = {"model": model.name, "domain": domain.record(), "tolerances": dict(tolerances)}
    record |= {"reference": domain.product.reference_name, "sobol_points": count, "seed": seed}
    subject = Subject(model, domain, lambda _: tolerances["price"])
    try:
        found, profits = _examine(subject, record, count, seed, progress)
    except ModelFault as fault:
        record["fault"], profits = str(fault), {}
        verdict = verdict_of([*faults(subject), finding(str(fault).removeprefix(f"{model.name} "))], [], [])
    else:
        verdict = verdict_of(_failures(subject, found, record), _doubts(subject, found, record), _merits(record))
    record["not_finite"] = {"count": subject.not_finite, "example": subject.not_finite_example}
    return verdict | record | {"about": model.described()}, profits


def _examine(
    subject: Subject, record: Record, count: int, seed: int, progress: Progress
) -> tuple[Comparison, dict[str, Floats]]:
    domain = subject.domain
    progress("Pricing the domain", 0)
    sampled, special = sweep(subject, count, seed)
    record |= errors.error_sizes(subject, sampled)

    found, budget = sampled + special, min(count // 4, 2**16)
    peaks = errors.search(subject, found, budget, seed, functools.partial(progress, "Searching for the worst"))
    found = subject.settled(found + peaks)
    record |= {"worst_trades": errors.worst_trades(domain, found), "worst": found.size.max()}
    record["rows"] = {"passed": found.passes.sum(), "failed": found.fails.sum(), "inconclusive": found.undecided.sum()}
    record["fallback"] = {"rows": np.sum(~found.own), "worst": found.size[~found.own].max(initial=0.0)}

    more = affordable(subject, sampled, _RELATION_POINTS, calls=len(domain.product.checks))
    around = domain.at(domain.cover(more, seed + 2)) + landmarks(domain, more // 8, seed + 2)
    around += peaks.points[np.arange(len(peaks.points)).repeat(_REPEATS_OF_THE_WORST)]
    record["arbitrage"] = no_arbitrage(subject, around, seed, functools.partial(progress, "Checking for arbitrage"))
    progress("Comparing Greeks", 0)
    few = sampled[: count // 16]
    record["greeks"] = greek_errors(subject, few.points + special.points[: count // 64])
    if subject.model.about.get("members", 1) > 1:
        record["spread"] = errors.spread_coverage(subject, few)
    if domain.product is not EUROPEAN:
        return found, {}
    progress("Hedging", 0)
    record["hedging"], profits = hedge(subject, seed)
    return found, profits


def _own_measures(record: Record) -> dict[str, Record]:
    """The worst error of each measure that has a tolerance. One that was not tested has no "worst"."""
    hedges = [row for row in record.get("hedging", ()) if "gap" in row]
    worst = max(hedges, key=lambda row: row["gap_over_strike"], default=None)
    hedging = {"worst": worst["gap_over_strike"], "example": {"hedge": worst["trade"]}} if worst else {}
    measures = record["greeks"]["errors"] | {"hedging": hedging}
    return {name: measure for name, measure in measures.items() if name in record["tolerances"]}


def _failures(subject: Subject, found: Comparison, record: Record) -> Iterator[Record]:
    tolerances = record["tolerances"]
    yield from faults(subject)
    if count := record["rows"]["failed"]:
        yield finding(
            f"has {count:,} price errors beyond {tolerances['price']:g} of strike, of up to {record['worst']:.1e}",
            found.example(subject.domain, found.fails),
        )
    for name, check in record["arbitrage"].items():
        if check.get("worst", 0) > tolerances["price"]:
            reason = f"breaches the no-arbitrage check '{name}' by up to {check['worst']:.1e} of strike"
            yield finding(reason, check["example"])
    for name, measure in _own_measures(record).items():
        if measure.get("worst", 0) > tolerances[name]:
            reason = f"has a {name} error of {measure['worst']:.1e}, beyond its tolerance of {tolerances[name]:g}"
            yield finding(reason, measure["example"])


def _doubts(subject: Subject, found: Comparison, record: Record) -> Iterator[Record]:
    yield from undecided(subject, found)
    if not found.own.any():
        yield finding("handed every row to its fallback, so nothing was judged that is its own")
    for name, measure in _own_measures(record).items():
        if "worst" not in measure:
            yield finding(f"has a tolerance for {name}, which was not tested on this domain")


def _merits(record: Record) -> Iterator[Record]:
    yield finding(
        f"is within {record['tolerances']['price']:g} of strike at all {record['rows']['passed']:,} points judged, "
        f"with a worst error of {record['worst']:.1e}"
    )
    yield finding("gives only finite prices, with no arbitrage beyond that tolerance")
