"""A surrogate against ONNX Runtime on its own export: the same networks, in the same precision, on equal threads."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import msgspec
import numba
import numpy as np
import onnxruntime

from bench.clocks.stopwatch import Call, Timing, measure
from models.domain import Fields
from models.surrogates.export import surrogate_graph
from models.surrogates.surrogate import Surrogate

_REST_SECONDS = 0.3
SIZES = (1, 1_000, 100_000)


class Inference(msgspec.Struct):
    """Ours is the public call, which also gives statuses and spreads. Both sides check the ranges."""

    rows: int
    threads: int
    ours: Timing
    onnx_runtime: Timing
    onnx_way: str  # the quickest of those tried
    largest_difference: float  # in the outputs' own units; infinite if only one side gives NaN

    @property
    def ratio(self) -> float:
        return self.onnx_runtime.median / self.ours.median


def race_inference(
    surrogate: Surrogate,
    rounds: int,
    sizes: tuple[int, ...] = SIZES,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Inference]:
    """At each size, on one thread and on all. ONNX Runtime's way is chosen in a heat, and then timed afresh."""
    graphs = {
        way: surrogate_graph(surrogate.networks, surrogate.outputs, batched).content({})
        for way, batched in (("members apart", False), ("members batched", True))
    }
    counts = sorted({1, numba.get_num_threads()})
    found: list[Inference] = []
    for threads in counts:
        sessions = {way: _session(content, threads) for way, content in graphs.items()}
        for rows in sizes:
            progress(len(found) / len(counts) / len(sizes))
            found.append(_race(surrogate, sessions, rows, threads, rounds))
    return found


def _race(surrogate: Surrogate, sessions: dict[str, Any], rows: int, threads: int, rounds: int) -> Inference:
    fields = surrogate.box.uniform(rows, seed=5)
    ours = functools.partial(dataclasses.replace(surrogate, fallback=None), **fields)
    feed = {name: line.astype(object if line.dtype.kind == "U" else float) for name, line in fields.items()}
    ways = {f"{way}, {api}": call for way, each in sessions.items() for api, call in _calls(each, feed, rows).items()}
    expected = np.reshape(ours().value, (rows, -1)).T
    answers = {way: np.array(call()) for way, call in ways.items()}
    rest = _REST_SECONDS * (threads > 1 and rows > 1)
    heat = measure(ways, min(rounds, 3), rest=rest)
    way = min(heat, key=lambda each: min(heat[each]))
    samples = measure({"ours": ours, way: ways[way]}, rounds, threads={"ours": threads}, rest=rest)
    gaps = np.where(np.isnan(expected) & np.isnan(answers[way]), 0, np.abs(expected - answers[way]))
    difference = float(np.where(np.isnan(gaps), np.inf, gaps).max())
    return Inference(rows, threads, Timing.of(samples["ours"]), Timing.of(samples[way]), way, difference)


def _session(content: bytes, threads: int) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])


def _calls(session: Any, feed: Fields, rows: int) -> dict[str, Call]:
    """Binding is done once, outside the clock. It cannot take words."""
    names = [output.name for output in session.get_outputs()]
    calls: dict[str, Call] = {"run": functools.partial(session.run, names, feed)}
    if all(line.dtype.kind == "f" for line in feed.values()):
        binding, out = session.io_binding(), np.empty((len(names), rows))
        for name, line in feed.items():
            binding.bind_cpu_input(name, line)
        for name, line in zip(names, out, strict=True):
            binding.bind_output(name, "cpu", 0, np.float64, line.shape, line.ctypes.data)

        def bound() -> Any:
            session.run_with_iobinding(binding)
            return out

        calls["bound inputs and outputs"] = bound
    return calls
