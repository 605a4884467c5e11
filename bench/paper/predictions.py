"""A trained member's prices on the paper's test points: 40 KB that stand for a megabyte of weights."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from bench.files.records import Environment, as_json
from bench.paper.scenario import Scenario
from models import Model, Network
from models.model import Member
from models.recipes import Recipe
from models.store import npz_arrays, npz_bytes
from models.training.epoch import Job
from pricing.kernels.rows import Floats

VERSION = 1
CASES = {"zero": "ZC", "full": "FC"}


class Versioned(msgspec.Struct):
    version: int


class TrainedMember(Versioned):
    name: str
    recipe: Recipe
    seed: int
    seconds: float
    validation_loss: float
    sha256: str  # of its weights
    machine: Environment


@dataclass(frozen=True)
class Predictions:
    over_strike: Floats
    about: TrainedMember


def as_bytes(job: Job, member: Member) -> bytes:
    trade, market = Scenario.of_paper().case(CASES[job.head])
    alone = Model(dataclasses.replace(job.recipe, members=1), {head: [member] for head in CASES})
    losses, machine = member.validation_loss, Environment.here()
    about = TrainedMember(VERSION, job.name, job.recipe, member.seed, member.seconds, min(losses), member.hash, machine)
    over_strike = Network(alone).price(trade, market).price / trade.strike
    return npz_bytes({"over_strike": over_strike.astype(np.float32), "about": np.frombuffer(as_json(about), np.uint8)})


def read(path: Path, job: Job, weights: Model | None = None) -> Predictions:
    """A report must not give one set of weights the credit for another's predictions."""
    try:
        stored = npz_arrays(path.read_bytes())
        about, over_strike = stored["about"].tobytes(), stored["over_strike"].astype(float)
        is_newer = msgspec.json.decode(about, type=Versioned).version > VERSION
        member = None if is_newer else msgspec.json.decode(about, type=TrainedMember)
    except (ValueError, KeyError):
        raise ValueError(f"{path} is damaged; delete it, and that member is recorded again") from None
    if conflict := _conflict(member, job, weights) if member else "a newer release wrote it":
        raise ValueError(f"{path} cannot be used: {conflict}")
    assert member
    return Predictions(over_strike, member)


def _conflict(about: TrainedMember, job: Job, weights: Model | None) -> str | None:
    if dataclasses.replace(about.recipe, members=job.recipe.members) != job.recipe:
        return "it comes from a run of another size; choose another --out"
    if about.name != job.name:
        return f"it holds the member {about.name}"
    if weights and about.sha256 != weights.heads[job.head][job.index].hash:
        return "it was recorded from other weights than those in --weights; choose another --out"
    return None
