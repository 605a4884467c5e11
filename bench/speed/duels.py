"""Races our engines against one rival at a time, on one thread each.

The rival takes its cheapest setting that meets a goal. We then take our cheapest that is at least as accurate as it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from bench.speed import peers
from bench.speed.ladders import Ladder, cheapest
from bench.speed.races import OURS_ALONE, Race, timed
from models.progress import Progress
from models.threads import numba_threads
from pricing.kernels.rows import Floats


def worst_rmse(gaps: Floats) -> Any:
    return np.max(np.sqrt(np.mean(gaps**2, axis=0)))


class Judge(NamedTuple):
    meaning: str
    draw: Callable[[int], Any]  # so many rows
    judged: int  # how many of the first rows
    gaps: Callable[[Any, Any], Floats]  # of an answer on those rows; with a column for each thing that it holds
    summary: Callable[[Floats], Any] = worst_rmse

    def rows(self) -> Any:
        return self.draw(self.judged)

    def error(self, answer: Any) -> float:
        """An answer is an array with an entry for each row, or one thing for them all."""
        judged = answer[: self.judged] if isinstance(answer, np.ndarray) else answer
        return float(self.summary(self.gaps(judged, self.rows())))


class Work(NamedTuple):
    judge: Judge
    ours: Ladder
    sizes: tuple[int, ...] = (1_000, 100_000)
    caveat: str = ""


@dataclass(frozen=True)
class Duel:
    title: str
    work: Work
    rival: str
    ladders: Callable[[Any], Iterable[Ladder]]  # from the rival's module
    goal: float  # for the rival's error; if it has only one setting, a cap that shows that it was rightly driven
    target: float = 2
    is_goal_enough: bool = False  # for us too, where neither side can choose to come nearer to it


class DuelRaces(msgspec.Struct):
    missing: list[str]
    versions: dict[str, str]
    races: dict[str, Race]


def rivals_in(package: str, names: Mapping[str, str]) -> dict[str, ModuleType]:
    """Those that are installed."""
    found = peers.installed(names, f"{package}.peers")
    if "QuantLib" not in found:
        raise ValueError("these races take their references from QuantLib, which is missing; the peers extra has it")
    return found


def fight_all(
    duels: Mapping[str, Duel], rivals: Mapping[str, ModuleType], rounds: int, progress: Progress
) -> DuelRaces:
    races: dict[str, Race] = {}
    with numba_threads(1), threadpool_limits(1, "blas"):
        for name, duel in duels.items():
            if duel.rival in rivals:
                races |= {f"{name}-{size}": race for size, race in _fight(duel, rivals[duel.rival], rounds, progress)}
    missing = dict.fromkeys(duel.rival for duel in duels.values() if duel.rival not in rivals)
    return DuelRaces(list(missing), peers.versions(rivals), races)


def _fight(duel: Duel, rival: ModuleType, rounds: int, progress: Progress) -> Iterator[tuple[int, Race]]:
    progress(f"{duel.title}: choosing the settings", 0)
    judge, ladder, sizes, caveat = duel.work
    theirs = cheapest(duel.ladders(rival), judge.rows(), judge.error, duel.goal)
    our_goal = duel.goal if duel.is_goal_enough else judge.error(theirs.prepare(judge.rows())())
    ours = cheapest([ladder], judge.rows(), judge.error, our_goal)
    allowed = {OURS_ALONE: our_goal, duel.rival: duel.goal}
    for size in sizes:
        meaning = judge.meaning + f"; on the first {judge.judged:,} rows" * (judge.judged < size)
        race = Race(f"{duel.title}, {size:,} rows", duel.target, meaning, {}, caveat=caveat)
        race.settings = {OURS_ALONE: ours.setting, duel.rival: theirs.setting}
        contenders = {OURS_ALONE: ours.prepare(judge.draw(size)), duel.rival: theirs.prepare(judge.draw(size))}
        yield size, timed(race, contenders, {duel.rival: OURS_ALONE}, judge.error, allowed, size, rounds, progress)
