"""What `bench accuracy` adds for a reviewer: each model's worst point on the surface, errors by input and speed."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence

import msgspec
import numpy as np

from bench.paper.accuracy import Maps
from bench.paper.scenario import SURFACE, Scenario
from bench.paper.scores import Accuracy
from models.box import Box
from models.domain import Range, Row
from models.functions.by_input import ByInput, errors_by_input
from models.validation.pricers import Candidate, ModelFault
from models.validation.products import Product
from models.validation.report import Speed
from models.validation.speed import rows_to_time, seconds_to_price


class Profile(msgspec.Struct, omit_defaults=True):
    """Of the finite prices that a model gave itself. Errors are shares of strike."""

    worst: Row
    by_input: ByInput
    speed: Speed | None = None


class ProfiledAccuracy(Accuracy, kw_only=True):
    profiles: dict[str, Profile] = msgspec.field(default_factory=dict)  # by model


def profiled(record: Accuracy, maps: Maps, scenario: Scenario, candidates: Sequence[Candidate]) -> ProfiledAccuracy:
    profiles = {name: profile for name in maps.predicted if (profile := _profile(maps, name, scenario.product))}
    product = scenario.product
    rows = slice(SURFACE.start, SURFACE.stop, math.ceil(SURFACE.stop / rows_to_time(product)))

    def seconds(who: Candidate) -> float:
        return seconds_to_price(who, lambda: [dataclasses.replace(scenario).case(next(iter(product.cases)), rows)])

    reference = seconds(scenario.reference)
    for model in (candidate for candidate in candidates if candidate.name in profiles):
        with contextlib.suppress(ModelFault):  # the verdict is made, and a speed has no part in it
            profiles[model.name].speed = Speed(len(range(SURFACE.stop)[rows]), seconds(model), reference)
    return ProfiledAccuracy(**msgspec.structs.asdict(record), profiles=profiles)


def _profile(maps: Maps, model: str, product: Product) -> Profile | None:
    cases = tuple(maps.exact)
    price, exact = (np.ravel([by_case[case] for case in cases]) for by_case in (maps.predicted[model], maps.exact))
    grid = {name: np.tile(getattr(maps, name).ravel(), len(cases)) for name in ("strike", "expiry", "vol")}
    fields = grid | {"CSA": np.repeat(cases, maps.strike.size)}
    with np.errstate(over="ignore"):
        error = (price - exact) / grid["strike"]
    if not np.isfinite(error).any():
        return None
    place = np.argmax(np.where(np.isfinite(error), np.abs(error), -1))
    found = grid | {"model_price": price, "reference_price": exact, "error": error}
    worst = {name: float(line[place]) for name, line in found.items()}
    terms = {"kind": "call", "csa": "threshold"} | product.terms(fields["CSA"][place], grid["strike"][place])
    ranges = {name: Range(*np.round([line.min(), line.max()], 12)) for name, line in grid.items()}
    box = Box(ranges, (), {"CSA": cases}, tuple(fields))
    return Profile(terms | worst, errors_by_input(box, fields, error))
