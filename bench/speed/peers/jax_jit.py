import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc

from bench.speed.peers.textbook import arguments, call_greeks, call_price
from bench.speed.workloads import Call, CallOptions

jax.config.update("jax_enable_x64", True)

_DRAWS_AT_ONCE = 2**20


def _ndtr(x: Any) -> Any:
    """Faster than JAX's own, which evaluates both erf and erfc."""
    return 0.5 * erfc(-x * 0.5**0.5)


_price = jax.jit(functools.partial(call_price, jnp, _ndtr))
_greeks = jax.jit(functools.partial(call_greeks, jnp, _ndtr))


def price(calls: CallOptions) -> Call:
    return lambda: np.asarray(_price(*arguments(calls)))


def greeks(calls: CallOptions) -> Call:
    return lambda: {name: np.asarray(values) for name, values in _greeks(*arguments(calls)).items()}


@functools.partial(jax.jit, static_argnums=0)
def _simulate(paths: int, *columns: Any) -> Any:
    def one(row: Any) -> Any:
        key, spot, strike, expiry, vol, repo, funding = row
        shocks = vol * jnp.sqrt(expiry) * jax.random.normal(key, (paths,))
        payoff = jnp.maximum(spot * jnp.exp((repo - 0.5 * vol * vol) * expiry + shocks) - strike, 0.0)
        return jnp.exp(-funding * expiry) * payoff.mean(), (payoff * payoff).mean()

    keys = jax.random.split(jax.random.key(0), len(columns[0]))
    return jax.lax.map(one, (keys, *columns), batch_size=max(_DRAWS_AT_ONCE // paths, 1))


def simulate(calls: CallOptions, paths: int) -> Call:
    return lambda: np.asarray(_simulate(paths, *arguments(calls))[0])
