"""The part of the reproduction report that asks what other seeds might have given."""

import math
import statistics

from bench.experiments.luck import RESAMPLES
from bench.experiments.records import Record
from bench.views.accuracy import figure
from bench.views.document import Document, Heading, Note, Table
from bench.views.formats import money, percent, scientific, significant


def luck_section(record: Record, ensemble: Record) -> Document:
    yield Heading("How much is luck?")
    yield from _surface({case: score["bagging"] for case, score in ensemble["cases"].items()})
    yield from _trades(record["luck"], record["paths"])
    yield figure(record, "luck", "Each member's error on the three trades, with the ensemble's and the band.")


def _surface(cases: dict[str, Record]) -> Document:
    rows = [
        [
            case,
            *(significant(pick(luck["member_mse"]) / luck["mse"][-1]) for pick in (min, statistics.median, max)),
            scientific(luck["mse"][-1]),
            scientific(max(luck["shared_mse"], 0)),
            f"{scientific(luck['mean_error'])} ± {scientific(luck['mean_error_std_error'], 1)}",
        ]
        for case, luck in cases.items()
    ]
    headers = ["CSA", "Gain on best", "On median", "On worst", "MSE", "Shared MSE", "Mean error"]
    yield Table("The ensemble against each of its members, in V/K on the surface", headers, rows)
    yield Note(
        "The paper's gain is one ANN's MSE over the ensemble's, so it depends on how that ANN turned out. Here each "
        "member takes the ANN's place. Shared MSE is what no number of members would remove. The mean error is signed, "
        "and ± is one standard error across members."
    )


def _trades(cases: dict[str, Record], paths: int) -> Document:
    rows = [
        [
            f"{case} {k + 1}",
            money(band),
            f"{money(luck['error'][k])} ± {money(luck['std_error'][k])}",
            f"{luck['members_inside'][k]} of {len(luck['member_errors'])}",
            percent(luck["resamples_inside"][k], 0),
        ]
        for case, luck in cases.items()
        for k, band in enumerate(luck["band"])
    ]
    headers = ["Trade", "Band", "Ensemble's error", "Members inside", "Resamples inside"]
    yield Table(f"The three trades without noise, at {paths:,} paths", headers, rows)
    together = math.prod(luck["resamples_all_inside"] for luck in cases.values())
    yield f"All six are inside the band in {percent(together, 0)} of resampled ensembles."
    yield Note(
        f"A resample draws as many members again, with replacement, and there are {RESAMPLES:,}. They share this "
        "run's training samples, so new samples would add to the spread."
    )
