"""What makes a lognormal simulation quieter: a control variate's exact mean, parity, and the share measure."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pricing.engines.formulas import average, black
from pricing.inputs.fields import Column
from pricing.inputs.payoffs import Payoff, Schedule
from pricing.products.asian import Asian
from pricing.products.barrier import Barrier


class Reduced(NamedTuple):
    """The price is the payoff's scale times the sum of `offset` and its mean."""

    payoff: Payoff
    control: Column | None = None  # the exact mean of the payoff's control variate
    offset: Column = 0.0
    per_forward: Column = 0.0  # spot over the forward, on rows to be walked under the share measure too
    unseen: Column = 0.0  # what a path is worth, on rows whose rare paths may go unseen


def reduced(product: type, schedule: Schedule, payoff: Payoff, controlled: bool, plain_limit: float) -> Reduced:
    volatile = schedule.column("vol") * np.sqrt(schedule.times[-1]) > plain_limit
    plan = _CONTROLS[product](schedule, payoff, controlled, volatile) if product in _CONTROLS else Reduced(payoff)
    if not volatile.any():
        return plan
    forward, grows = np.exp(schedule.log_forwards[-1]), plan.payoff.row["sign"] > 0
    bound = np.where(grows, forward, payoff.row["strike"]) if payoff.bound is None else payoff.bound
    return plan._replace(per_forward=(volatile & grows) / np.maximum(forward, 1e-300), unseen=volatile * bound)


def _asian(schedule: Schedule, payoff: Payoff, controlled: bool, volatile: Any) -> Reduced:
    """Parity gives either side from the other, and a put's bounded payoff is the quieter unless it is deep."""
    (forward, geometric, total_vol), strike, sign = average(schedule), payoff.row["strike"], payoff.row["sign"]
    as_call = strike > forward * np.exp(np.minimum(total_vol, 1) * (1 + total_vol)) if controlled else sign > 0
    side = 2.0 * (as_call & ~volatile) - 1.0
    return Reduced(
        dataclasses.replace(payoff, row={**payoff.row, "sign": side}),
        black(geometric, strike, total_vol, side),
        (sign - side) / 2 * (forward - strike),
    )


def _barrier(schedule: Schedule, payoff: Payoff, controlled: bool, volatile: Any) -> Reduced:
    forward, total_vol = np.exp(schedule.log_forwards[-1]), schedule.column("vol") * np.sqrt(schedule.times[-1])
    return Reduced(payoff, payoff.row["discount"] * black(forward, payoff.row["strike"], total_vol, payoff.row["sign"]))


_CONTROLS: dict[type, Callable[[Schedule, Payoff, bool, Any], Reduced]] = {Asian: _asian, Barrier: _barrier}
