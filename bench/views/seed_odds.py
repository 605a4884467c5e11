"""The part of the reproduction report that asks what other seeds might have given."""

import math

from bench.paper.bagging import Bagging
from bench.paper.reproduction import Reproduction
from bench.paper.scores import Score
from bench.paper.seed_odds import RESAMPLES, SeedOdds
from bench.views.document import Document, Figure, Heading, Note, Table
from bench.views.formats import money, percent, scientific, significant


def seed_odds_section(record: Reproduction, ensemble: Score) -> Document:
    yield Heading("How much is luck?")
    yield from _surface({case: score.bagging for case, score in ensemble.cases.items() if score.bagging})
    yield from _trades(record.seed_odds, record.paths)
    yield Figure("luck.png", "Each member's error on the three trades, with the ensemble's and the band.")


def _surface(cases: dict[str, Bagging]) -> Document:
    rows = [
        [
            case,
            _gain(curve),
            " to ".join(significant(pick(curve.member_mse) / curve.mse[-1]) for pick in (min, max)),
            f"{scientific(curve.shared_mse)} ± {scientific(curve.shared_mse_std_error, 1)}",
            f"{scientific(curve.mean_error)} ± {scientific(curve.mean_error_std_error, 1)}",
        ]
        for case, curve in cases.items()
    ]
    headers = ["CSA", "Gain on the mean", "On each", "Shared MSE", "Mean error"]
    yield Table("The ensemble against its members, in V/K on the surface", headers, rows)
    yield Note(
        "The paper's gain is one ANN's MSE over the ensemble's, so it depends on how both turned out. Here the members "
        "take the ANN's place: their mean, with a range of two standard errors, and then each alone. Shared MSE "
        "estimates what no number of members would remove, and the mean error is signed. Standard errors (±) are the "
        "jackknife's, over members."
    )


def _gain(curve: Bagging) -> str:
    gain = curve.mse[0] / curve.mse[-1]
    if curve.log_gain_std_error is None:
        return significant(gain)
    spread = math.exp(2 * curve.log_gain_std_error)
    return f"{significant(gain)} ({significant(gain / spread)} to {significant(gain * spread)})"


def _trades(cases: dict[str, SeedOdds], paths: int) -> Document:
    rows = [
        [
            f"{case} {k + 1}",
            money(band),
            f"{money(odds.error[k])} ± {money(odds.std_error[k])}",
            f"{odds.members_inside[k]} of {len(odds.member_errors)}",
            *(percent(chances[k], 0) for chances in (odds.resamples_inside, odds.simulations_inside)),
        ]
        for case, odds in cases.items()
        for k, band in enumerate(odds.band)
    ]
    headers = ["Trade", "Band", "Ensemble's error", "Members inside", "Other members", "Other paths"]
    yield Table(f"The three trades, at {paths:,} paths", headers, rows)
    resampled = math.prod(odds.resamples_all_inside for odds in cases.values())
    simulated = math.prod(chance for odds in cases.values() for chance in odds.simulations_inside)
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
