"""Races our engines against one rival at a time, on one thread each.

The rival takes its cheapest setting that meets a goal. We then take our cheapest that is at least as accurate as it.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING

import msgspec
import numba

from bench.speed import peers
from bench.speed.americans.ladders import cheapest
from bench.speed.americans.peers import PEERS
from bench.speed.races import OURS_ALONE, Race, timed
from models.progress import Progress, silent

if TYPE_CHECKING:
    from bench.speed.americans.duels import Duel


class AmericanRaces(msgspec.Struct):
    missing: list[str]
    versions: dict[str, str]
    races: dict[str, Race]


def run_races(rounds: int, progress: Progress = silent) -> AmericanRaces:
    progress("Loading the peers", 0)
    usual = numba.get_num_threads()
    races: dict[str, Race] = {}
    found = peers.installed(PEERS, f"{__package__}.peers")
    if "QuantLib" not in found:
        raise ValueError("these races take their references from QuantLib, which is missing; the peers extra has it")
    from bench.speed.americans.duels import DUELS

    numba.set_num_threads(1)
    try:
        for name, duel in DUELS.items():
            if duel.rival in found:
                races |= {f"{name}-{size}": race for size, race in _fight(duel, found[duel.rival], rounds, progress)}
    finally:
        numba.set_num_threads(usual)
    return AmericanRaces([name for name in PEERS if name not in found], peers.versions(found), races)


def _fight(duel: "Duel", rival: ModuleType, rounds: int, progress: Progress) -> Iterator[tuple[int, Race]]:
    progress(f"{duel.title}: choosing the settings", 0)
    judge, ladder, sizes, caveat = duel.work
    theirs = cheapest(duel.ladders(rival), judge.rows(), judge.error, duel.goal)
    reached = judge.error(theirs.prepare(judge.rows())())
    ours = cheapest([ladder], judge.rows(), judge.error, reached)
    meaning, allowed = (
        f"{judge.meaning}; on the first {judge.judged:,} rows",
        {OURS_ALONE: reached, duel.rival: duel.goal},
    )
    for size in sizes:
        race = Race(f"{duel.title}, {size:,} rows", duel.target, meaning, {}, caveat=caveat)
        race.settings = {OURS_ALONE: ours.setting, duel.rival: theirs.setting}
        contenders = {OURS_ALONE: ours.prepare(judge.draw(size)), duel.rival: theirs.prepare(judge.draw(size))}
        yield size, timed(race, contenders, {duel.rival: OURS_ALONE}, judge.error, allowed, size, rounds, progress)
