"""From prices back to vols."""

import dataclasses

import numpy as np

from pricing.engines.batch import Batch
from pricing.engines.takes import Takes
from pricing.inputs.fields import Field
from pricing.kernels.inversion import implied_vols
from pricing.market.market import Market
from pricing.products.european import European
from pricing.results import ImpliedVols

_TAKES = Takes("implied_vol", (European,), any_dynamics=True)


def implied_vol(price: Field, trade: European, market: Market) -> ImpliedVols:
    """The vols at which ClosedForm gives these prices. A bad quote gets a status, and spoils no other row.

    The market needs no vol, and any that it has is ignored. Prices are in currency, and vols decimal.

    >>> market = Market(spot=100, repo=0.04, collateral=0.03, funding=0.05)
    >>> quoted = implied_vol([9.8263, 200], European(strike=100, expiry=1, kind="call", csa="zero"), market)
    >>> quoted.to_frame().round(4)
       vol       status   bound
    0  0.2           OK     NaN
    1  NaN  ABOVE_BOUND  99.005
    """
    _TAKES.check(trade, market)
    batch = Batch(trade, dataclasses.replace(market, vol=1.0), price=price)
    vol, status, bound = batch.run(implied_vols, 3, batch.column("price"))
    return ImpliedVols(batch.shaped(vol), batch.statuses(status.astype(np.int8)), batch.shaped(bound))
