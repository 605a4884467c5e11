"""Greeks from the PDE."""

from typing import Any

import numpy as np

from pricing.engines.batch import Batch
from pricing.engines.bumps import MOMENT, Bump, Local, decay, exercised_lines, greek_lines
from pricing.engines.executor import Runner
from pricing.engines.sets import Sets
from pricing.kernels.rows import Floats
from pricing.market.market import RATES
from pricing.products.csa import Csa

_BUMP = 0.01  # of the vol. The boundary's place between two nodes leaves noise, which a smaller one would magnify
_ROLL = 1e-3  # years
_LEAST_TOTAL_VOL = 1e-5  # a grid needs some width to have a slope


def grid_greeks(batch: Batch, steps: Any, runner: Runner) -> Floats:
    """The value and the GREEKS of each row, all on grids of its own `steps`."""
    expiry = np.maximum(batch.column("expiry"), MOMENT)
    batch = batch.moved(expiry=expiry, vol=np.maximum(batch.column("vol"), _LEAST_TOTAL_VOL / np.sqrt(expiry)))
    sets, spot, quiet = Sets(batch), batch.column("spot"), Runner(executor=runner.executor)

    def local(value: Floats, slope: Floats, bend: Floats, *_: Floats) -> Local:
        return Local(value, slope / spot, (bend - slope) / spot / spot)

    def moved(bump: Bump) -> Local:
        return local(*sets.solve(steps, quiet, **bump._asdict()))

    *found, exercised, _ = sets.solve(steps, quiet)
    theta = _theta(batch, base := local(*found))
    if batch.is_sloped(*RATES):
        later, earlier = (sets.solve(steps, quiet, roll=roll)[0] for roll in (_ROLL, -_ROLL))
        theta += (later - earlier) / (2 * _ROLL)
    lines = greek_lines(batch, base, moved, _BUMP, theta)
    runner.report(1.0)
    return np.where(exercised > 0, exercised_lines(batch), lines)


def _theta(batch: Batch, local: Local) -> Floats:
    if type(batch.trade.csa) is Csa:
        funded = np.minimum(batch.column("threshold"), local.value)
        batch = batch.moved(share=1 - np.divide(funded, local.value, out=np.ones(batch.count), where=local.value > 0))
    return decay(batch, local)
