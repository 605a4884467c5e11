"""From prices back to vols."""

import dataclasses

import numpy as np

from pricing.engines.batch import Batch, require
from pricing.inputs.fields import Field
from pricing.kernels.inversion import implied_vols
from pricing.market.market import Market
from pricing.products.option import European
from pricing.results import ImpliedVols


def implied_vol(price: Field, trade: European, market: Market) -> ImpliedVols:
    """The vols at which ClosedForm gives these prices. A bad quote gets a status, and spoils no other row.

    The market needs no vol, and any that it has is ignored.
    """
    require("implied_vol", trade, market, European)
    batch = Batch(trade, dataclasses.replace(market, vol=1.0), price=price)
    vol, status, bound = batch.run(implied_vols, 3, batch.extra("price"))
    return ImpliedVols(batch.shaped(vol), batch.statuses(status.astype(np.int8)), batch.shaped(bound))
