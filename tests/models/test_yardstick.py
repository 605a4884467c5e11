from types import SimpleNamespace

from models.validation import yardstick


def test_a_wait_between_the_clocks_two_readings_does_not_move_it(monkeypatch):
    """The thread loses its core for 5 s, just after the first reading."""
    waits, times = iter([0.0, 5.0, 5.0, 5.0]), iter([105.0, 105.0])
    monkeypatch.setattr(yardstick, "_waited", lambda: next(waits))
    monkeypatch.setattr(yardstick, "time", SimpleNamespace(perf_counter=lambda: next(times)))
    assert yardstick._clock() == 100.0
