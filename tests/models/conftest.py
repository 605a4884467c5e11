from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def in_process(monkeypatch):
    """Trains in threads, without the seconds that each worker takes to import TensorFlow."""
    monkeypatch.setattr("models.tf.use_one_core", lambda: None)
    monkeypatch.setattr("models.training.workers._worker_pool", ThreadPoolExecutor)
