"""Other ways to do our work, each written as its own users would.

A peer is a module with a function for each job in `bench.speed.workloads` that it can do. The function prepares
whatever the library lets it prepare, and returns the call to time; or None if the job is too large for it.
A peer that runs on one thread sets `ONE_THREAD`, and is then compared with one thread of ours.
"""

import importlib.metadata
from collections.abc import Iterable, Mapping
from types import ModuleType

PEERS = {
    "NumPy/SciPy": "numpy_scipy",
    "JAX jit": "jax_jit",
    "Numba prange": "numba_prange",
    "QuantLib": "quantlib",
    "fast-vollib": "fast_vollib",
    "iv-engine": "iv_engine",
    "Paper's 25 in tf.function": "paper_networks",
}


def installed(peers: Mapping[str, str] = PEERS, package: str = __name__) -> dict[str, ModuleType]:
    found = {}
    for name, module in peers.items():
        try:
            found[name] = importlib.import_module(f"{package}.{module}")
        except ModuleNotFoundError:
            continue
    return found


def versions(packages: Iterable[str]) -> dict[str, str]:
    """Of those that are installed."""
    present = {package.name.lower().replace("_", "-"): package for package in importlib.metadata.distributions()}
    return {name: present[name.lower()].version for name in packages if name.lower() in present}
