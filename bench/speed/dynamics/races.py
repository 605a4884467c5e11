"""Runs the duels of the smile dynamics."""

from msgspec.structs import asdict

from bench.files.quotes import Quotes
from bench.speed import smiles
from bench.speed.duels import DuelRaces, fight_all, rivals_in
from bench.speed.dynamics.peers import PEERS
from bench.speed.dynamics.repricing import Repricing, repricings
from bench.speed.dynamics.rows import Quoted
from models.progress import Progress, silent

CALIBRATION = "heston-calibration"


class DynamicsRaces(DuelRaces):
    quotes: str  # that Heston is calibrated to, and local vol reprices
    repricings: list[Repricing]


def run_races(rounds: int, quotes: Quotes | None = None, progress: Progress = silent) -> DynamicsRaces:
    progress("Loading the peers", 0)
    rivals, surface = rivals_in(__package__, PEERS), quotes or smiles.surface_of(*smiles.grid())
    from bench.speed.dynamics.duels import DUELS, heston_calibrations  # which need QuantLib

    fits = {f"{CALIBRATION}-{name}": duel for name, duel in heston_calibrations(Quoted.of(surface)).items()}
    races = fight_all(fits | DUELS, rivals, rounds, progress)
    progress("Repricing the surface under local vol", 0)
    name = quotes.name if quotes else "a grid of our own making"
    return DynamicsRaces(**asdict(races), quotes=name, repricings=repricings(surface))
