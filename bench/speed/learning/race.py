"""`models.fit` beside other ways to learn a pricer, on as many labels. Each result is saved, so a run resumes."""

import concurrent.futures
import contextlib
import functools
import hashlib
import importlib
import importlib.metadata
import multiprocessing
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import models
from bench.files.records import as_json
from bench.speed.learning import peers
from bench.speed.learning.cases import Case, Course, Predictor
from bench.speed.learning.inference import Inference, race_inference
from models.atomic import write_files
from models.learning.plan import FEWEST_SAMPLES
from models.progress import Progress, silent
from models.surrogates import folder as surrogates
from pricing.inputs.fields import whole_number

SAMPLES = (4_096, 8_192)
MOST_SAMPLES = 16_384  # the Gaussian process then needs about 10 GB
TARGET, GOAL = 10.0, 30.0  # times lower than the best peer's RMSE
STATED_WITHIN = 2.0
INFERENCE_CASE = "heston"
_METHOD = ("learning/*.py", "tf/*.py", "surrogates/encoding.py")
_ROUNDS = 7
_WATCH_SECONDS = 0.2


class Result(msgspec.Struct):
    rmse: float | None  # over the test points that it answered
    worst: float | None
    unanswered: int
    labels: int
    processor_seconds: float  # tuning included, and the pricer's own time left out
    settings: str = ""


class Ours(Result, kw_only=True):
    stated_rmse: float
    wall_seconds: float  # of a new process, from its start, with the labelling
    peak_bytes: int  # of that process and its workers together


Saved = TypeVar("Saved", bound=Result)


class Heat(msgspec.Struct):
    case: str
    title: str
    inputs: int
    samples: int
    test_points: int
    ours: Ours
    peers: dict[str, Result]

    @property
    def best_peer(self) -> str | None:
        scored = [(result.rmse, name) for name, result in self.peers.items() if result.rmse is not None]
        return min(scored)[1] if scored else None

    @property
    def ratio(self) -> float | None:
        """The best peer's RMSE over ours. We have none unless we answered every point."""
        theirs = self.peers[self.best_peer].rmse if self.best_peer else None
        return theirs / self.ours.rmse if theirs is not None and self.ours.rmse and not self.ours.unanswered else None

    @property
    def stated_over_true(self) -> float | None:
        return self.ours.stated_rmse / self.ours.rmse if self.ours.rmse else None


class LearningRace(msgspec.Struct):
    method: str  # a digest of the code that learns
    missing: list[str]
    versions: dict[str, str]
    heats: list[Heat]
    inference_samples: int | None
    inference: list[Inference]


def sizes_of(samples: Sequence[int] | None) -> list[int]:
    return sorted({whole_number("--samples", size, FEWEST_SAMPLES, MOST_SAMPLES) for size in samples or SAMPLES})


def run_race(cases: Sequence[Case], sizes: Sequence[int], work: Path, progress: Progress = silent) -> LearningRace:
    found, pairs = peers.installed(), [(case, size) for case in cases for size in sizes]
    heats = []
    for done, (case, size) in enumerate(pairs):
        progress(f"Learning {case.name} from {size:,} labels", done / len(pairs))
        ours = our_result(case, size, work)
        heats.append(Heat(case.name, case.title, len(case.box.inputs), size, case.test_points, ours, {}))
    for done, ((case, size), heat) in enumerate(zip(pairs, heats, strict=True)):
        for name in found:
            progress(f"{name} on {case.name}, {size:,} labels", done / len(pairs))
            heat.peers[name] = peer_result(name, case, size, work)
    packages = [*(peer.package for peer in found.values()), "onnxruntime"]
    versions = {package: importlib.metadata.version(package) for package in packages}
    race = LearningRace(method_digest(), [name for name in peers.PEERS if name not in found], versions, heats, None, [])
    if timed := next((pair for pair in pairs if pair[0].name == INFERENCE_CASE), None):
        report = functools.partial(progress, "Inference beside ONNX Runtime")
        race.inference_samples = timed[1]
        race.inference = race_inference(surrogates.read(_our_folder(*timed, work)), _ROUNDS, progress=report)
    return race


def method_digest() -> str:
    files = [file for pattern in _METHOD for file in sorted(Path(models.__file__).parent.glob(pattern))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def peer_result(name: str, case: Case, samples: int, work: Path) -> Result:
    peer = peers.PEERS[name]

    def run() -> Result:
        module, course = importlib.import_module(f"{peers.__name__}.{peer.module}"), Course(case, work)
        with threadpool_limits(1):
            start = time.process_time() - course.asking_seconds
            trained = module.learn(course, samples)
            seconds = time.process_time() - course.asking_seconds - start
            return Result(*_judged(course, trained.predict), trained.labels, seconds, trained.settings)

    version = f"{importlib.metadata.version(peer.package)}-{peers.REVISION}"
    return _saved(work / f"{case.key}-{samples}-{peer.module}-{version}.json", Result, run)


def our_result(case: Case, samples: int, work: Path) -> Ours:
    folder = _our_folder(case, samples, work)

    def run() -> Ours:
        shutil.rmtree(folder, ignore_errors=True)  # a fit that resumed would look quicker than it is
        wall, processor, peak = _watched(functools.partial(_fit, case, samples, folder))
        surrogate = surrogates.read(folder)
        record, judged = surrogate.record, _judged(Course(case, work), lambda fields: surrogate(**fields).value)
        seconds, stated = processor - (record.cost.labelling or 0.0), record.accuracy["value"].rmse
        return Ours(*judged, record.asked, seconds, stated_rmse=stated, wall_seconds=wall, peak_bytes=peak)

    return _saved(work / f"{folder.name}.json", Ours, run)


def _our_folder(case: Case, samples: int, work: Path) -> Path:
    return work / f"{case.key}-{samples}-ours-{method_digest()}"


def _fit(case: Case, samples: int, folder: Path) -> None:
    models.fit(case.function, case.box, samples=samples, out=folder)


def _watched(job: Callable[[], None]) -> tuple[float, float, int]:
    """Runs it in a new process. Gives the wall seconds, the processor seconds and the peak of resident memory."""
    seconds: dict[int, float] = {}
    start, peak = time.perf_counter(), 0
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        root, future = psutil.Process(pool.submit(os.getpid).result()), pool.submit(job)
        while not future.done():
            concurrent.futures.wait([future], _WATCH_SECONDS)
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [root, *root.children(recursive=True)]
                seconds |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
                peak = max(peak, sum(process.memory_info().rss for process in family))
        future.result()
        return time.perf_counter() - start, sum(seconds.values()), peak


def _judged(course: Course, predict: Predictor) -> tuple[float | None, float | None, int]:
    errors = np.abs(course.errors(predict))
    if not len(answered := errors[np.isfinite(errors)]):
        return None, None, len(errors)
    return float(np.sqrt(np.mean(answered**2))), float(answered.max()), len(errors) - len(answered)


def _saved(path: Path, kind: type[Saved], run: Callable[[], Saved]) -> Saved:
    """Runs that share a folder wait for each other, and do nothing twice."""
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_files({path: as_json(run())})
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise ValueError(f"{path} is not a saved result ({error}). Remove it, and it is run again") from None
