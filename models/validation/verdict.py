"""Verdicts and exit codes."""

from collections.abc import Iterable

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
EXIT_CODES = {PASS: 0, FAIL: 1, INCONCLUSIVE: 3}
BAD_INPUT = 2


def overall(verdicts: Iterable[str]) -> str:
    """One failure fails the run, and a run that judged nothing never passes."""
    found = set(verdicts)
    return FAIL if FAIL in found else PASS if found == {PASS} else INCONCLUSIVE


class ClusterLost(ConnectionError):
    """The cluster failed after the work had begun, so the result is not whole."""


class NotConverged(ValueError):
    """A calibration found no best fit, so nothing is priced with it."""
