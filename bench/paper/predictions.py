"""A trained member's prices on the paper's test points: 40 KB that stand for a megabyte of weights."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from bench.paper.scenario import Scenario
from models import Model, Network
from models.model import Member
from models.recipes import Recipe
from models.records import Record
from models.store import npz_arrays, npz_bytes
from models.training.epoch import Job
from pricing.kernels.rows import Floats

VERSION = 1
CASES = {"zero": "ZC", "full": "FC"}


@dataclass(frozen=True)
class Predictions:
    over_strike: Floats
    about: Record


def as_bytes(job: Job, member: Member, machine: Record) -> bytes:
    trade, market = Scenario.of_paper().case(CASES[job.head])
    alone = Model(dataclasses.replace(job.recipe, members=1), {head: [member] for head in CASES})
    about = {
        "version": VERSION,
        "name": job.name,
        "recipe": dataclasses.asdict(job.recipe),
        "seed": member.seed,
        "seconds": member.seconds,
        "validation_loss": min(member.validation_loss),
        "sha256": member.hash,
        "machine": machine,
    }
    over_strike = Network(alone).price(trade, market).price / trade.strike
    return npz_bytes(
        {"over_strike": over_strike.astype(np.float32), "about": np.frombuffer(json.dumps(about).encode(), np.uint8)}
    )


def read(path: Path, job: Job, weights: Model | None = None) -> Predictions:
    """A report must not give one set of weights the credit for another's predictions."""
    try:
        stored = npz_arrays(path.read_bytes())
        found = Predictions(stored["over_strike"].astype(float), json.loads(stored["about"].tobytes()))
        conflict = _conflict(found.about, job, weights)
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is damaged; delete it, and that member is recorded again") from None
    if conflict:
        raise ValueError(f"{path} cannot be used: {conflict}")
    return found


def _conflict(about: Record, job: Job, weights: Model | None) -> str | None:
    if about["version"] > VERSION:
        return "a newer release wrote it"
    if dataclasses.replace(msgspec.convert(about["recipe"], Recipe), members=job.recipe.members) != job.recipe:
        return "it comes from a run of another size; choose another --out"
    if about["name"] != job.name:
        return f"it holds the member {about['name']}"
    if weights and about["sha256"] != weights.heads[job.head][job.index].hash:
        return "it was recorded from other weights than those in --weights; choose another --out"
    return None
