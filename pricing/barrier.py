"""Options that a barrier knocks in or out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pricing.batch import Batch
from pricing.fields import Field, limited_numbers, whole_numbers, word_field
from pricing.kernels.barrier_paths import barrier_payoffs
from pricing.kernels.reflection import barrier_prices
from pricing.kernels.rows import LIMITS, Floats
from pricing.market import RATES
from pricing.paths import MAX_DATES, PathOption, Simulation, black
from pricing.results import Unsupported
from pricing.sampler import Payoffs
from pricing.schedules import Schedule, evenly, is_sloped, schedules

STYLES = {"down-out": 0.0, "down-in": 1.0, "up-out": 2.0, "up-in": 3.0}
# A continuous barrier is simulated exactly in one step, unless rates slope or a rebate's timing matters.
CONTINUOUS_STEPS = 64


@dataclass(frozen=True, kw_only=True, eq=False)
class Barrier(PathOption):
    """Barrier options. A knock-out's rebate is paid at the hit, and a knock-in's at expiry if there was none.

    The barrier is watched continuously, or at n `observations`, at i x expiry / n for i from 1 to n.
    In an array of observations, infinity means continuously.
    """

    barrier: Field
    style: Field = "down-out"
    rebate: Field = 0.0
    observations: Field = None

    def __post_init__(self) -> None:
        super().__post_init__()
        observations = math.inf if self.observations is None else self.observations
        self.add_extra("barrier", self.barrier, limited_numbers("barrier", self.barrier, LIMITS["spot"]))
        self.add_extra("rebate", self.rebate, limited_numbers("rebate", self.rebate, LIMITS["strike"]))
        self.add_extra("style", self.style, word_field("style", self.style, STYLES, f"one of {', '.join(STYLES)}"))
        self.add_extra("observations", observations, whole_numbers("observations", observations, MAX_DATES, math.inf))

    def closed_form(self, batch: Batch) -> Floats:
        if np.isfinite(batch.extra("observations")).any():
            raise Unsupported("a barrier with discrete observations has no closed form; use Monte Carlo")
        if is_sloped(batch, *RATES):
            raise Unsupported("a barrier on sloped curves has no closed form; use Monte Carlo")
        own = np.array([batch.extra("barrier"), batch.extra("rebate"), *_side_and_knock_in(batch.extra("style"))])
        return batch.run(barrier_prices, 1, own)[0]

    def simulations(self, batch: Batch, controlled: bool) -> Iterator[Simulation]:
        """The control is the payoff without the barrier."""
        observations, (_, knocks_in) = batch.extra("observations"), _side_and_knock_in(batch.extra("style"))
        needs_steps = is_sloped(batch, *RATES) | ((batch.extra("rebate") > 0) & (knocks_in == 0))
        steps = np.where(np.isfinite(observations), observations, np.where(needs_steps, CONTINUOUS_STEPS, 1))
        return map(_simulation, schedules(batch, steps, evenly, batch.column("expiry")))


def _side_and_knock_in(style: Floats) -> tuple[Floats, Floats]:
    return np.where(style < STYLES["up-out"], 1.0, -1.0), style % 2


def _simulation(schedule: Schedule) -> Simulation:
    spot, sign, times = schedule.column("spot"), schedule.column("sign"), schedule.times
    strike, barrier, rebate = (
        np.minimum(schedule.column(name) / spot, 1e150) for name in ("strike", "barrier", "rebate")
    )
    continuous, interest = np.isinf(schedule.column("observations")), schedule.interest(times)
    discounts = np.exp(-interest)
    (side, knocks_in), level = _side_and_knock_in(schedule.column("style")), np.log(barrier)
    header = [strike, sign, level, side, knocks_in, continuous, discounts[-1], discounts[-1] * rebate]
    at_hit = rebate * (1 - knocks_in) * discounts, np.diff(interest, axis=0, prepend=0.0)
    terms = np.vstack([*header, *schedule.steps(), *at_hit])
    vanilla = black(np.exp(schedule.log_forwards()[-1]), strike, schedule.column("vol") * np.sqrt(times[-1]), sign)
    return Simulation(
        Payoffs(barrier_payoffs, 3, terms, schedule.rows, tuple(schedule.proportions)), discounts[-1] * vanilla, spot
    )
