"""The part of the reproduction report that asks what other seeds might have given."""

import math

from bench.paper.seed_odds import RESAMPLES
from bench.views.accuracy import figure
from bench.views.document import Document, Heading, Note, Table
from bench.views.formats import money, percent, scientific, significant
from models.records import Record


def luck_section(record: Record, ensemble: Record) -> Document:
    yield Heading("How much is luck?")
    yield from _surface({case: score["bagging"] for case, score in ensemble["cases"].items()})
    yield from _trades(record["luck"], record["paths"])
    yield figure(record, "luck", "Each member's error on the three trades, with the ensemble's and the band.")


def _surface(cases: dict[str, Record]) -> Document:
    rows = [
        [
            case,
            _gain(luck),
            " to ".join(significant(pick(luck["member_mse"]) / luck["mse"][-1]) for pick in (min, max)),
            *(_with_error(luck, name) for name in ("shared_mse", "mean_error")),
        ]
        for case, luck in cases.items()
    ]
    headers = ["CSA", "Gain on the mean", "On each", "Shared MSE", "Mean error"]
    yield Table("The ensemble against its members, in V/K on the surface", headers, rows)
    yield Note(
        "The paper's gain is one ANN's MSE over the ensemble's, so it depends on how both turned out. Here the members "
        "take the ANN's place: their mean, with a range of two standard errors, and then each alone. Shared MSE "
        "estimates what no number of members would remove, and the mean error is signed. Standard errors (±) are the "
        "jackknife's, over members."
    )


def _gain(luck: Record) -> str:
    gain = luck["mse"][0] / luck["mse"][-1]
    if luck.get("log_gain_std_error") is None:
        return significant(gain)
    spread = math.exp(2 * luck["log_gain_std_error"])
    return f"{significant(gain)} ({significant(gain / spread)} to {significant(gain * spread)})"


def _with_error(luck: Record, name: str) -> str:
    return f"{scientific(luck[name])} ± {scientific(luck.get(f'{name}_std_error'), 1)}"


def _trades(cases: dict[str, Record], paths: int) -> Document:
    rows = [
        [
            f"{case} {k + 1}",
            money(band),
            f"{money(luck['error'][k])} ± {money(luck['std_error'][k])}",
            f"{luck['members_inside'][k]} of {len(luck['member_errors'])}",
            *(percent(luck[name][k], 0) for name in ("resamples_inside", "simulations_inside")),
        ]
        for case, luck in cases.items()
        for k, band in enumerate(luck["band"])
    ]
    headers = ["Trade", "Band", "Ensemble's error", "Members inside", "Other members", "Other paths"]
    yield Table(f"The three trades, at {paths:,} paths", headers, rows)
    resampled = math.prod(luck["resamples_all_inside"] for luck in cases.values())
    simulated = math.prod(chance for luck in cases.values() for chance in luck["simulations_inside"])
    yield (
        f"With other members, all six would be inside the band around the exact price {percent(resampled, 0)} of the "
        f"time. With other paths, this ensemble would pass the paper's test on all six {percent(simulated, 0)} of "
        "the time."
    )
    yield Note(
        f"Other members are {RESAMPLES:,} draws of as many members again, with replacement. They share this run's "
        "training samples, so new samples would add to the spread. Other paths are normal noise on each Monte "
        "Carlo price."
    )
