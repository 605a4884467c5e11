"""Values positions under thresholds, where prices neither add nor scale."""

import dataclasses

import numpy as np

from bench.files.positions import Group
from models.validation.pricers import Answer, Candidate
from pricing import Csa, Pde, Runner, Status, Unsupported
from pricing.engines.batch import Batch
from pricing.kernels.rows import Floats


def price_under_thresholds(group: Group, pricer: Candidate, funded: Floats, runner: Runner) -> Answer:
    """Each row's price, such that a set's positions add up to its value. `funded` are prices under full collateral."""
    batch, sets = Batch(group.trade, group.market), np.unique(group.sets, return_inverse=True)[1]
    alone, quantity = np.bincount(sets)[sets] == 1, group.quantity
    price, status = np.empty(batch.count), np.zeros(batch.count, np.int8)
    # q options under a threshold H are q times one option under H / q, and a short position meets our threshold.
    threshold = np.where(quantity < 0, batch.column("own_threshold"), batch.column("threshold")) / np.where(
        quantity == 0, 1.0, np.abs(quantity)
    )
    one_lot = dataclasses.replace(group.trade, csa=Csa(threshold=threshold))
    answer = pricer.ask(*Batch(one_lot, group.market).subset(alone))  # which refuses a CSA that it cannot take
    price[alone], status[alone] = answer.price, answer.status
    if not alone.all():
        if pricer.is_foreign:
            raise Unsupported(f"{pricer.name} cannot value a netting set of several rows; use --pricer pde")
        netted, sets = ~alone, np.unique(sets[~alone], return_inverse=True)[1]
        trades, market = batch.subset(netted)
        values = Pde().price_netted(trades, quantity[netted], market, sets, runner).price
        legs = (quantity * funded)[netted]
        gross = np.bincount(sets, np.abs(legs))
        # The set's funding adjustment is shared out in proportion to the size of each leg.
        rate = np.divide(values - np.bincount(sets, legs), gross, out=np.zeros_like(gross), where=gross > 0)
        price[netted] = funded[netted] * (1 + np.sign(legs) * rate[sets])
        status[netted] = Status.OK if isinstance(pricer.pricer, Pde) else Status.FALLBACK
    return Answer(price, status)
