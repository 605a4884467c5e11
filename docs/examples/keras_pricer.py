"""Wraps a Keras network that maps (S/K, expiry, repo, discount rate, vol) to a call's V/K."""

from types import SimpleNamespace

import keras
import numpy as np

network = keras.saving.load_model("network.keras")


class KerasPricer:
    def price(self, trade, market):
        rate = trade.share * market.collateral + (1 - trade.share) * market.funding
        inputs = np.broadcast_arrays(market.spot / trade.strike, trade.expiry, market.repo, rate, market.vol)
        output = network(np.stack(inputs, axis=-1).reshape(-1, 5)).numpy()
        return SimpleNamespace(price=trade.strike * output.reshape(inputs[0].shape))
