"""A rough Bergomi network's vols at fixed quotes, as a function of the four parameters."""

import numpy as np

from models.domain import SLACK
from models.features.rough_bergomi import DOMAIN, ROUGH_BERGOMI
from models.kernels.dense import ACTIVATIONS, padded
from models.kernels.rough_bergomi import PARAMETERS, Members, smile
from models.model import Model
from pricing.kernels.rows import Floats


def members_of(model: Model) -> Members:
    """As the kernel takes them."""
    shape = model.recipe.architecture
    if shape.output != "linear":
        raise ValueError(f"a smile needs a network that is linear at its end, not {shape.output}")
    weights = padded(shape.both_ways(model.stacked(ROUGH_BERGOMI.heads[0])))
    return ACTIVATIONS.index(shape.activation), weights, np.array(shape.widths, np.int64)


class NetworkSmile:
    """What a calibration solves: `ranges` by name, and a call from parameters to vols and their derivatives."""

    def __init__(self, members: Members, expiries: Floats, log_moneyness: Floats) -> None:
        self.ranges = {name: DOMAIN.ranges[name][:2] for name in PARAMETERS}
        self._members = members
        self._quotes = np.array(np.broadcast_arrays(expiries, log_moneyness), float).reshape(2, -1)
        if not (covered := ROUGH_BERGOMI.covers(*self._quotes)).all():
            (expiry, moneyness), limits = self._quotes[:, covered.argmin()], DOMAIN.ranges
            raise ValueError(
                f"{np.sum(~covered):,} of {covered.size:,} quotes are outside the network's domain, the first at an "
                f"expiry of {expiry:.4g} and a ln(forward / strike) of {moneyness:.4g}. It covers expiries of "
                f"{limits['expiry'].low:g} to {limits['expiry'].high:g} years, and a ln(forward / strike) no larger "
                f"than {limits['log_moneyness'].high:g} or {limits['scaled_moneyness'].high:g} x sqrt(expiry)"
            )

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The vols, and a line of their derivatives for each parameter."""
        parameters = np.array(parameters, float)
        if parameters.shape != (len(PARAMETERS),):
            raise ValueError(f"the parameters are {', '.join(PARAMETERS)}, but their shape is {parameters.shape}")
        for (name, (low, high)), value in zip(self.ranges.items(), parameters.tolist(), strict=True):
            if not low - SLACK <= value <= high + SLACK:
                raise ValueError(f"the network covers {name} from {low:g} to {high:g}, but it is {value:g}")
        out = np.empty((len(PARAMETERS) + 1, self._quotes.shape[1]))
        smile(parameters, self._quotes, self._members, out)
        return out[-1], out[:-1]
