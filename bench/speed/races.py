"""Times us beside the peers that are installed, in one interleaved run."""

import functools
import importlib.metadata
import math
import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numba
import numpy as np

from bench.clocks.stopwatch import measure, summary
from bench.speed import peers, workloads
from bench.speed.agreement import CHECKS
from bench.speed.workloads import WORKLOADS, Call, Calls, Workload
from models.records import Progress, Record, silent
from models.validation.bands import payoff_spread

OURS = "piterbarg-bench"
OURS_ALONE = f"{OURS}, one thread"
SIZES = tuple(10**power for power in range(8))
ACCURACIES = (1e-3, 3e-4, 1e-4)  # standard errors, as shares of the strike
_THREADED = ("closed-form-large", "implied-vol-large", "monte-carlo-surface", "ensemble-surface")
_CURVE_ROUNDS = 3
_PACKAGES = ("jax", "QuantLib", "fast-vollib", "iv-engine")

Peers = Mapping[str, ModuleType]


def run_peers(rounds: int, progress: Progress = silent) -> Record:
    progress("Loading the peers", 0)
    found = peers.installed()
    with warnings.catch_warnings(action="ignore"):  # some peers warn of every quote that has no vol
        races = {
            name: race(workload, found, rounds, progress) for name, workload in WORKLOADS.items() if workload.target
        }
        curves = {"throughput": _throughput(found, progress), "time_to_accuracy": _time_to_accuracy(found, progress)}
    progress("Timing shared draws and thread counts", 0)
    present = {
        distribution.name.lower().replace("_", "-"): distribution for distribution in importlib.metadata.distributions()
    }
    return {
        "missing": [name for name in peers.PEERS if name not in found],
        "versions": {name: present[name.lower()].version for name in _PACKAGES if name.lower() in present},
        "races": races,
        "shared_draws": _side_by_side(
            {name: WORKLOADS[f"monte-carlo-{name}"].ours() for name in ("surface", "shared")}
        ),
        "threads": _threads(),
        **curves,
    }


def _contenders(job: Any, found: Peers, calls: Calls, *arguments: Any) -> dict[str, Call]:
    jobs = {OURS: job} | {
        name: getattr(peer, job.__name__) for name, peer in found.items() if hasattr(peer, job.__name__)
    }
    return {name: call for name, prepare in jobs.items() if (call := prepare(calls, *arguments))}


def race(workload: Workload, found: Peers, rounds: int, progress: Progress = silent) -> Record:
    """The ratio is the least against any peer whose answers agree, at equal threads."""
    report = functools.partial(progress, workload.title)
    report(0)
    calls, check = workload.calls(), CHECKS[workload.job.__name__]
    contenders = _contenders(workload.job, found, calls, *workload.arguments)
    ours = {name: OURS_ALONE if hasattr(found[name], "ONE_THREAD") else OURS for name in contenders if name != OURS}
    if OURS_ALONE in ours.values():
        contenders[OURS_ALONE] = contenders[OURS]
    rows: dict[str, Record] = {}
    for name, call in contenders.items():
        error = check.error(answer := call(), calls, *workload.arguments)
        done = len(answer) if isinstance(answer, np.ndarray) else len(calls.strike)
        rows[name] = {"error": error, "agrees": error <= check.allowed, "share_run": done / len(calls.strike)}
    for name, samples in measure(contenders, rounds, report, threads={OURS_ALONE: 1}).items():
        rows[name] |= summary([seconds / rows[name]["share_run"] for seconds in samples])
    for name, against in ours.items():
        rows[name] |= {"against": against, "ratio": rows[name]["median"] / rows[against]["median"]}
    record = {"title": workload.title, "target": workload.target, "error": check.meaning, "contenders": rows}
    if rivals := [name for name in ours if rows[name]["agrees"]]:
        fastest = min(rivals, key=lambda name: rows[name]["ratio"])
        ratio = rows[fastest]["ratio"]
        record |= {
            "fastest": fastest,
            "ratio": ratio,
            "spread": math.hypot(rows[fastest]["spread"], rows[ours[fastest]]["spread"]),
            "threads": 1 if ours[fastest] == OURS_ALONE else numba.get_num_threads(),
            "met": rows[OURS]["agrees"] and ratio >= (workload.target or 1),
        }
    return record | {"caveat": workload.caveat}


def _side_by_side(calls: Mapping[Any, Call], threads: Mapping[Any, int] | None = None) -> dict[Any, float]:
    for call in calls.values():
        call()
    return {name: float(np.median(samples)) for name, samples in measure(calls, _CURVE_ROUNDS, threads=threads).items()}


def _throughput(found: Peers, progress: Progress) -> list[Record]:
    points = []
    for done, rows in enumerate(SIZES):
        progress("Throughput by batch size", done / len(SIZES))
        points.append(
            {"rows": rows, "seconds": _side_by_side(_contenders(workloads.price, found, workloads.table_1(rows)))}
        )
    return points


def _time_to_accuracy(found: Peers, progress: Progress) -> list[Record]:
    calls, points = workloads.stand_in(False), []
    deviation = (payoff_spread(calls.trade(), calls.market())[0] / calls.strike).item()
    for done, accuracy in enumerate(ACCURACIES):
        progress("Time to a given accuracy", done / len(ACCURACIES))
        paths = math.ceil((deviation / accuracy) ** 2)
        contenders = _contenders(workloads.simulate, found, calls, paths) | {"Our ensemble": workloads.network(calls)}
        points.append({"accuracy": accuracy, "paths": paths, "seconds": _side_by_side(contenders)})
    return points


def _threads() -> Record:
    most = numba.get_num_threads()
    counts = {str(count): count for count in sorted({most, *(2**power for power in range(most.bit_length()))})}
    return {
        WORKLOADS[name].title: _side_by_side(dict.fromkeys(counts, WORKLOADS[name].ours()), counts)
        for name in _THREADED
    }
