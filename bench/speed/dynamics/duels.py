"""Who meets whom, on what work, and to what accuracy."""

import functools
from collections.abc import Callable
from typing import Any

from bench.speed.duels import Duel, Judge, Work
from bench.speed.dynamics import jobs, references
from bench.speed.dynamics.peers import quantlib
from bench.speed.dynamics.rows import Quoted
from bench.speed.ladders import Call, Rung, by_work
from pricing import Heston

_STEPS, _PATHS = (4, 8, 16, 32, 64, 128), tuple(2**power for power in range(8, 20))
_NEAR_THE_LEAST, _ROUNDING = 1.0004, 1e-4  # of a sum of squares, in vol points


def _to_1e9(title: str, work: Work, ladders: Callable[..., Any], target: float) -> Duel:
    return Duel(f"{title} to 1e-9", work, "QuantLib", ladders, 1e-9, target, is_goal_enough=True)


def _on_paths(judge: Judge, job: Callable[..., Call], caveat: str) -> Work:
    return Work(judge, by_work(jobs.SIMULATION, job, _STEPS, _PATHS), (judge.judged,), caveat)


_FOURIER = [Rung("Fourier()", jobs.hestons)]
_ONE = Work(
    references.HESTONS,
    [Rung("Auto()", jobs.hestons_one_by_one)],
    (1_000,),
    "Each side builds the trade in the call. We build a Market and a Heston too",
)
_SHARED = "Ours are four calls on four seeds, and also measure their own noise and bias. QuantLib states no error"
_HESTON_PATHS = _on_paths(
    references.HESTON_PATHS, jobs.heston_paths, f"{_SHARED}, and has no bridge. Both are antithetic"
)
_LOCAL_PATHS = _on_paths(references.LOCAL_VOL, jobs.local_vol_paths, f"{_SHARED}. Both have their local vols ready")
_ROUGH = _on_paths(references.ROUGH, jobs.rough_paths, "A lucky seed can pass a cheaper setting, on either side")
_NETWORK = Work(
    references.ROUGH_FIT,
    [Rung("calibrate(RoughBergomi, pricer=network)", jobs.network_calibration)],
    (references.ROUGH_FIT.judged,),
    "The network's time leaves out the one repricing by simulation that checks its fit",
)

DUELS = {
    "heston": _to_1e9("Heston, own terms,", Work(references.HESTONS, _FOURIER), lambda p: p.formulas(), 10),
    "heston-surface": _to_1e9(
        "Heston surface", Work(references.HESTON_SURFACE, _FOURIER, (1_000,)), lambda p: p.formulas(), 50
    ),
    "heston-one": _to_1e9("Heston, one in each call,", _ONE, lambda p: p.one_by_one(), 1),
    "heston-paths": Duel("Heston paths to 4e-4", _HESTON_PATHS, "QuantLib", lambda p: p.heston_paths(), 4e-4, 10),
    "local-vol-paths": Duel(
        "Local-vol paths to 1e-4", _LOCAL_PATHS, "QuantLib", lambda p: p.local_vol_paths(), 1e-4, 10
    ),
    "rough": Duel("Rough Bergomi to 3e-4", _ROUGH, "NumPy", lambda p: p.plain(), 3e-4, 10),
    "rough-finer": Duel("Rough Bergomi to 2e-4", _ROUGH, "NumPy", lambda p: p.plain(), 2e-4, 10),
    "rough-conditional": Duel(
        "Rough Bergomi to 2e-4, NumPy conditioning too", _ROUGH, "NumPy", lambda p: p.conditional(), 2e-4, 1
    ),
    "rough-calibration": Duel(
        "Network's calibration to 0.1 vol points",
        _NETWORK,
        "Our simulation",
        lambda p: p.calibrations(),
        0.1,
        1_000,
        True,
    ),
}


def heston_calibrations(quotes: Quoted) -> dict[str, Duel]:
    """Both sides must come as near the quotes as QuantLib can at its finest."""
    judge = references.heston_fit(quotes)
    goal = _NEAR_THE_LEAST * judge.error(quantlib.best_fit(quotes)) + _ROUNDING
    ours = [Rung("calibrate(Heston)", functools.partial(jobs.calibration, dynamics=Heston))]
    work = Work(judge, ours, (judge.judged,), "QuantLib is given a starting guess, and we find our own")
    rivals = {
        "tuned": ("Heston calibration, QuantLib tuned to the quotes", lambda p: p.tuned_calibrations()),
        "usual": ("Heston calibration, QuantLib on 64 nodes", lambda p: p.usual_calibration()),
    }
    return {name: Duel(title, work, "QuantLib", ladders, goal, 20, True) for name, (title, ladders) in rivals.items()}
