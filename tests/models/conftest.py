from concurrent.futures import ThreadPoolExecutor

import pytest

from models.training.workers import Workers


@pytest.fixture
def in_process(monkeypatch):
    """Trains without the seconds that a worker takes to import TensorFlow, whose threads are already set here."""
    monkeypatch.setattr("models.tf.use_one_core", lambda: None)
    with ThreadPoolExecutor(1) as executor:
        yield Workers(executor, 1)
