"""Runs the duels of the American engines."""

from bench.speed.americans.peers import PEERS
from bench.speed.duels import DuelRaces, fight_all, rivals_in
from models.progress import Progress, silent


def run_races(rounds: int, progress: Progress = silent) -> DuelRaces:
    progress("Loading the peers", 0)
    rivals = rivals_in(__package__, PEERS)
    from bench.speed.americans.duels import DUELS  # which needs QuantLib

    return fight_all(DUELS, rivals, rounds, progress)
