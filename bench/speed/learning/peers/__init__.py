"""Other ways to learn a pricer, each tuned as its own experts would.

A peer is a module with `learn(course, samples) -> Trained`.
"""

import importlib.util
from typing import NamedTuple

from bench.speed.learning.cases import Predictor

REVISION = 1  # raise it when a peer changes, so that no saved result is used


class Trained(NamedTuple):
    predict: Predictor
    labels: int
    settings: str  # those that it chose, in words


class Peer(NamedTuple):
    module: str
    imports: str
    package: str


PEERS = {
    "Keras MLP": Peer("mlp", "keras", "keras"),
    "Gaussian process": Peer("gaussian_process", "sklearn", "scikit-learn"),
    "Chebyshev": Peer("chebyshev", "pychebyshev", "pychebyshev"),
}


def installed() -> dict[str, Peer]:
    return {name: peer for name, peer in PEERS.items() if importlib.util.find_spec(peer.imports)}
