"""Times us beside the peers that are installed, in one interleaved run."""

import functools
import math
import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import msgspec
import numba
import numpy as np

from bench.clocks.stopwatch import Timing, measure
from bench.paper.timing import Timings
from bench.speed import peers, workloads
from bench.speed.agreement import CHECKS
from bench.speed.workloads import WORKLOADS, Call, CallOptions, Workload
from models.progress import Progress, silent
from models.validation.bands import payoff_spread

OURS = "piterbarg-bench"
OURS_ALONE = f"{OURS}, one thread"
SIZES = tuple(10**power for power in range(8))
ACCURACIES = (1e-3, 3e-4, 1e-4)  # standard errors, as shares of the strike
_THREADED = ("closed-form-large", "implied-vol-large", "monte-carlo-surface", "ensemble-surface")
_CURVE_ROUNDS = 3
_PACKAGES = ("jax", "QuantLib", "fast-vollib", "iv-engine")

Peers = Mapping[str, ModuleType]


class Contender(Timing):
    error: float | None
    agrees: bool
    share_run: float  # of the rows; its time is scaled up to all of them
    against: str | None = None  # which of ours a peer meets
    ratio: float | None = None


class Race(msgspec.Struct, omit_defaults=True):
    title: str
    target: float | None
    error: str  # what a contender's error measures
    contenders: dict[str, Contender]
    fastest: str | None = None
    ratio: float | None = None
    spread: float | None = None
    threads: int | None = None
    met: bool | None = None
    caveat: str | None = None
    settings: dict[str, str] = {}  # by contender


class Throughput(msgspec.Struct):
    rows: int
    seconds: dict[str, float]


class TimeToAccuracy(msgspec.Struct):
    accuracy: float
    paths: int
    seconds: dict[str, float]


class Races(msgspec.Struct):
    missing: list[str]
    versions: dict[str, str]
    races: dict[str, Race]
    shared_draws: dict[str, float]
    threads: dict[str, dict[str, float]]  # seconds, by work and number of threads
    throughput: list[Throughput]
    time_to_accuracy: list[TimeToAccuracy]


class TimingsWithPeers(Timings):
    peers: Races | None = None


def run_peers(rounds: int, progress: Progress = silent) -> Races:
    progress("Loading the peers", 0)
    found = peers.installed()
    with warnings.catch_warnings(action="ignore"):  # some peers warn of every quote that has no vol
        races = {
            name: race(workload, found, rounds, progress) for name, workload in WORKLOADS.items() if workload.target
        }
        curves = _throughput(found, progress), _time_to_accuracy(found, progress)
    progress("Timing shared draws and thread counts", 0)
    versions = peers.versions(_PACKAGES)
    shared_draws = _side_by_side({name: WORKLOADS[f"monte-carlo-{name}"].ours() for name in ("surface", "shared")})
    return Races(
        [name for name in peers.PEERS if name not in found], versions, races, shared_draws, _threads(), *curves
    )


def _contenders(job: Any, found: Peers, calls: CallOptions, *arguments: Any) -> dict[str, Call]:
    jobs = {OURS: job} | {
        name: getattr(peer, job.__name__) for name, peer in found.items() if hasattr(peer, job.__name__)
    }
    return {name: call for name, prepare in jobs.items() if (call := prepare(calls, *arguments))}


def race(workload: Workload, found: Peers, rounds: int, progress: Progress = silent) -> Race:
    """The ratio is the least against any peer whose answers agree, at equal threads."""
    progress(workload.title, 0)
    calls, check = workload.calls(), CHECKS[workload.job.__name__]
    contenders = _contenders(workload.job, found, calls, *workload.arguments)
    ours = {name: OURS_ALONE if hasattr(found[name], "ONE_THREAD") else OURS for name in contenders if name != OURS}
    if OURS_ALONE in ours.values():
        contenders[OURS_ALONE] = contenders[OURS]

    def error(answer: Any) -> float:
        return float(check.error(answer, calls, *workload.arguments))

    result = Race(workload.title, workload.target, check.meaning, {}, caveat=workload.caveat)
    allowed = dict.fromkeys(contenders, check.allowed)
    return timed(result, contenders, ours, error, allowed, len(calls.strike), rounds, progress)


def timed(
    result: Race,
    contenders: Mapping[str, Call],
    ours: Mapping[str, str],
    error: Callable[[Any], float],
    allowed: Mapping[str, float],
    count: int,
    rounds: int,
    progress: Progress,
) -> Race:
    """Fills in a race on `count` rows. `ours` says which of ours each peer meets."""
    report, errors, shares, rows = functools.partial(progress, result.title), {}, {}, result.contenders
    for name, call in contenders.items():
        errors[name] = error(answer := call())
        shares[name] = len(answer) / count if isinstance(answer, np.ndarray) else 1.0
    for name, samples in measure(contenders, rounds, report, threads={OURS_ALONE: 1}).items():
        scaled, agrees = [seconds / shares[name] for seconds in samples], errors[name] <= allowed[name]
        rows[name] = Contender.of(scaled, error=errors[name], agrees=agrees, share_run=shares[name])
    for name, against in ours.items():
        rows[name].against, rows[name].ratio = against, rows[name].median / rows[against].median
    if rivals := [(rows[name].ratio or 0.0, name) for name in ours if rows[name].agrees]:
        result.ratio, result.fastest = ratio, fastest = min(rivals)
        result.spread = math.hypot(rows[fastest].spread, rows[ours[fastest]].spread)
        result.threads = 1 if ours[fastest] == OURS_ALONE else numba.get_num_threads()
        result.met = rows[ours[fastest]].agrees and ratio >= (result.target or 1)
    return result


def _side_by_side(calls: Mapping[Any, Call], threads: Mapping[Any, int] | None = None) -> dict[Any, float]:
    for call in calls.values():
        call()
    return {name: float(np.median(samples)) for name, samples in measure(calls, _CURVE_ROUNDS, threads=threads).items()}


def _throughput(found: Peers, progress: Progress) -> list[Throughput]:
    points = []
    for done, rows in enumerate(SIZES):
        progress("Throughput by batch size", done / len(SIZES))
        points.append(Throughput(rows, _side_by_side(_contenders(workloads.price, found, workloads.table_1(rows)))))
    return points


def _time_to_accuracy(found: Peers, progress: Progress) -> list[TimeToAccuracy]:
    calls, points = workloads.stand_in(False), []
    deviation = (payoff_spread(calls.trade(), calls.market())[0] / calls.strike).item()
    for done, accuracy in enumerate(ACCURACIES):
        progress("Time to a given accuracy", done / len(ACCURACIES))
        paths = math.ceil((deviation / accuracy) ** 2)
        contenders = _contenders(workloads.simulate, found, calls, paths) | {"Our ensemble": workloads.network(calls)}
        points.append(TimeToAccuracy(accuracy, paths, _side_by_side(contenders)))
    return points


def _threads() -> dict[str, dict[str, float]]:
    most = numba.get_num_threads()
    counts = {str(count): count for count in sorted({most, *(2**power for power in range(most.bit_length()))})}
    return {
        WORKLOADS[name].title: _side_by_side(dict.fromkeys(counts, WORKLOADS[name].ours()), counts)
        for name in _THREADED
    }
