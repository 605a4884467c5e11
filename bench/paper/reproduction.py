"""The paper's experiments on its own ensemble, scored from each member's recorded predictions."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

import models
from bench.paper.accuracy import Maps, run_accuracy
from bench.paper.predictions import Predictions, TrainedMember
from bench.paper.scenario import TRADES, Scenario
from bench.paper.scores import Accuracy, Reference
from bench.paper.seed_odds import SeedOdds, seed_odds
from bench.paper.timing import Timings, run_timing
from models.features.recipes import RECIPES
from models.progress import Progress, silent
from models.recipes import Recipe
from models.validation import pricers
from models.validation.pricers import Candidate
from models.validation.products import EUROPEAN
from pricing import European, Market, Prices, Status

REPRODUCED = "paper-ensemble"
_ROUNDS = 7


class Reproduction(Accuracy, kw_only=True):
    timing: Timings
    timed_on_real_weights: bool = msgspec.field(name="timed_on_its_own_weights")
    is_full_size: bool
    members: list[TrainedMember]
    seed_odds: dict[str, SeedOdds] = msgspec.field(name="luck")  # by case


@dataclass(frozen=True)
class Recorded:
    """A pricer for the paper's test points alone."""

    heads: Mapping[str, Sequence[Predictions]]

    def price(self, trade: European, market: Market) -> Prices:
        return Prices(
            trade.strike * np.mean([member.over_strike for member in self.heads[trade.csa]], axis=0), Status.OK
        )

    def members(self) -> list["Recorded"]:
        pairs = zip(*self.heads.values(), strict=True)
        return [Recorded({head: [member] for head, member in zip(self.heads, pair, strict=True)}) for pair in pairs]


def run_reproduction(
    recipe: Recipe, recorded: Recorded, weights: models.Model | None, paths: int, progress: Progress = silent
) -> tuple[Reproduction, Maps]:
    """Without the weights, the shipped ANN's stand in for each member's in the timings."""
    members = [member.about for head in recorded.heads.values() for member in head]
    timed = weights or repeated_paper_ann(recipe.members)
    about = pricers.describe(recipe, weights.hash if weights else None)
    ann, compact_ann, compact = map(pricers.load, ("paper-ann", "ann", "ensemble"))
    candidates = [ann, Candidate(REPRODUCED, recorded, about), compact_ann, compact]
    record, maps = run_accuracy(Scenario.of_paper(), candidates, paths, 0, progress)
    contenders = [Candidate(REPRODUCED, models.Network(timed), about), compact]
    reproduction = Reproduction(
        **msgspec.structs.asdict(record),
        timing=run_timing(EUROPEAN, contenders, paths, _ROUNDS, False, progress),
        timed_on_real_weights=weights is not None,
        is_full_size=recipe == RECIPES["paper"],
        members=members,
        seed_odds={
            case: _odds(recorded, case, exact, seed) for seed, (case, exact) in enumerate(record.reference.items())
        },
    )
    return reproduction, dataclasses.replace(maps, predicted={c.name: maps.predicted[c.name] for c in candidates[:2]})


def _odds(recorded: Recorded, case: str, reference: Reference, seed: int) -> SeedOdds:
    points = Scenario.of_paper().case(case)
    prices = np.array([member.price(*points).price[TRADES] for member in recorded.members()])
    return seed_odds(prices - reference.trades, np.array(reference.simulated[-1].band), seed)


def repeated_paper_ann(members: int) -> models.Model:
    single = models.load("paper-ann").model
    heads = {head: networks * members for head, networks in single.heads.items()}
    return models.Model(dataclasses.replace(single.recipe, members=members), heads)
