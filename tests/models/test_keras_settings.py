"""The user's own choices for Keras are none of our concern."""

import json

import models
from tests.references import run_python

PRICE = """
import models, os
from pricing import European, Market
market = Market(spot=100, vol=0.2, repo=0, collateral=0, funding=0)
rows = European(strike=90, expiry=1, kind="call", csa="zero"), market
ours, theirs = (models.load("ann", backend).price(*rows).price for backend in ("numba", "tensorflow"))
assert abs(ours - theirs) < 1e-11
"""


def test_another_backend_and_precision(bench, monkeypatch, tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": "torch", "floatx": "float16"}))
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert bench("train --samples 100 --epochs 1 --members 1 --out model").code == 0
    assert models.load("model").model.heads["all"][0].training_loss[-1] < 1e-9  # beyond float16's reach
    code = PRICE + "models.load('ann').export('ann.keras'); print(os.environ['KERAS_BACKEND'])"
    assert run_python(code) == "jax"


def test_keras_already_loaded_on_another_backend(tmp_path):
    # JAX is no dependency of ours, so only the name is changed.
    loaded = "import keras; keras.config.backend = lambda: 'jax'"
    export = "try: models.load('ann').export('ann.keras')\nexcept ValueError as error: print(error)"
    assert "loaded Keras on jax" in run_python(loaded + PRICE + export, tmp_path)
