"""Decides what is slower. A slowdown must be large, significant, and there again on a second pass."""

from collections import defaultdict
from collections.abc import Callable, Collection

import msgspec
import numpy as np
from scipy.stats import mannwhitneyu

from models.progress import Progress, silent
from models.validation.verdict import FAIL, INCONCLUSIVE, PASS

SIGNIFICANCE = 0.05
FAILING = ("slower", "vanished")

# One new process: from the benchmarks to run, or none for all, to the seconds of each.
Run = Callable[[Collection[str]], dict[str, float]]
Samples = dict[str, list[float]]


class Benchmark(msgspec.Struct, omit_defaults=True):
    base: list[float] | None  # seconds, from each process
    head: list[float] | None
    finding: str
    ratio: float | None = None
    p_value: float | None = None
    second_pass: "Benchmark | None" = None


class Gate(msgspec.Struct):
    verdict: str
    threshold: float
    rounds: int
    benchmarks: dict[str, Benchmark]
    base: str = ""  # the commits
    head: str = ""
    has_history: bool = False


class NoBaseline(msgspec.Struct, kw_only=True):
    verdict: str = INCONCLUSIVE
    reason: str
    benchmarks: dict[str, Benchmark] = {}


def compare(base: Run, head: Run, rounds: int, threshold: float, progress: Progress = silent) -> Gate:
    """The first pass only looks for what is large. The second, twice as long, must also find it significant."""
    before, after = _alternate(base, head, (), rounds, lambda share: progress("Measuring", share))
    rows = {name: _judge(before.get(name), after.get(name), threshold) for name in before | after}
    if suspects := [name for name, row in rows.items() if (row.ratio or 0) > 1 + threshold]:
        before, after = _alternate(base, head, suspects, 2 * rounds, lambda share: progress("Measuring again", share))
        for name in suspects:
            again = rows[name].second_pass = _judge(before.get(name), after.get(name), threshold)
            rows[name].finding = again.finding if again.finding in FAILING else "did not repeat"
    failed = any(row.finding in FAILING for row in rows.values())
    verdict = FAIL if failed else PASS if any(row.ratio for row in rows.values()) else INCONCLUSIVE
    return Gate(verdict, threshold, rounds, rows)


def _alternate(
    base: Run, head: Run, only: Collection[str], rounds: int, progress: Callable[[float], None]
) -> list[Samples]:
    """In the order ABBA, which cancels a steady drift. A process is one sample, since its calls share their noise."""
    samples: list[Samples] = [defaultdict(list), defaultdict(list)]
    for turn in range(2 * rounds):
        progress(turn / (2 * rounds))
        side = (turn + 1) // 2 % 2
        for name, seconds in (base, head)[side](only).items():
            samples[side][name].append(seconds)
    return samples


def typical(samples: list[float]) -> float:
    """The lower quartile, since a busy machine only ever adds time."""
    return float(np.quantile(samples, 0.25))


def _judge(before: list[float] | None, after: list[float] | None, threshold: float) -> Benchmark:
    if not (before and after):
        return Benchmark(before, after, "vanished" if before else "new")
    ratio = typical(after) / typical(before)
    p_value = mannwhitneyu(after, before, alternative="greater" if ratio > 1 else "less").pvalue
    changed = max(ratio, 1 / ratio) > 1 + threshold and p_value < SIGNIFICANCE
    return Benchmark(before, after, ("slower" if ratio > 1 else "faster") if changed else "same", ratio, p_value)
