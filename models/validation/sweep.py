"""Prices a whole domain, for `bench validate` and `bench accuracy` alike."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

import models
from models.features.base import OUTSIDE
from models.validation.bands import WIDTH
from models.validation.domain import Points
from models.validation.landmarks import landmarks
from models.validation.pricers import Candidate, ModelFault
from models.validation.subject import Comparison, Subject
from pricing import Market
from pricing.kernels.rows import Floats

SCOUTED_POINTS = 2**17  # of each sort: landmarks, and Sobol points

_POINTS_PER_LANDMARK = 4
_SUSPECTS = 32
_SUSPICIOUS_GAP = 0.5  # of the tolerance
_BOOK_ROWS = 256


def sweep(subject: Subject, count: int, seed: int) -> tuple[Comparison, Comparison]:
    """The comparison on `count` Sobol points with edges and corners; and on landmarks and suspects."""
    domain = subject.domain
    marks = landmarks(domain, min(count // _POINTS_PER_LANDMARK, SCOUTED_POINTS), seed)
    points = domain.at(domain.cover(count, seed)) + marks
    found = subject.compare(points)
    more = affordable(subject, found, SCOUTED_POINTS)
    scouted = landmarks(domain, more, seed + 1, every_count=True) + domain.at(domain.cover(more, seed + 1))
    special = found[-len(marks) :] + _suspects(subject, scouted)
    if subject.model.is_foreign:  # ours always get a mix
        _try_as_a_book(subject, special[:_BOOK_ROWS])
    return found[: -len(marks)], special


def affordable(subject: Subject, found: Comparison, wanted: int, calls: int = 1) -> int:
    """How many more rows to ask of the model, that many times over. Its fallback may be as slow as the reference."""
    return int(min(wanted, subject.domain.product.points / calls / np.mean(~found.own).clip(1e-9)))


def _suspects(subject: Subject, points: Points) -> Comparison:
    """A quick pricer picks the rows that look most wrong. Only the reference judges them."""
    guesses = _guesses(subject, points)
    known = np.isfinite(guesses[0])
    points, (guess, noise) = points[known], guesses[:, known]
    answer = subject.ask(subject.model, points)
    gap = np.nan_to_num((np.abs(answer.price - guess) - WIDTH * noise) / points.strike / subject.tolerance(points))
    rows = np.argsort(-gap)[:_SUSPECTS]
    rows = rows[gap[rows] > _SUSPICIOUS_GAP]
    return subject.compare(points[rows], answer[rows])


def _guesses(subject: Subject, points: Points) -> Floats:
    """Prices and their errors: by the product's shipped network where it can, and else by the rough reference."""
    product, guesses = subject.domain.product, np.full((2, len(points)), np.nan)
    known = np.zeros(len(points), bool)
    pricers = []
    if product.scout:
        network = models.load(product.scout)

        def is_known(trade: Any, market: Market) -> Any:
            return network.features(trade, market).head != OUTSIDE

        known = subject.gather(points, is_known, 1)[0] > 0
        pricers.append((network, np.flatnonzero(known)))
    pricers.append((product.rough_reference, np.flatnonzero(~known)[: product.rough_points]))
    for pricer, rows in pricers:
        answer = subject.ask(Candidate("the scout", pricer, {}), points[rows])
        guesses[:, rows] = answer.price, answer.std_error
    return guesses


def _try_as_a_book(subject: Subject, alone: Comparison) -> None:
    """The same rows with kinds and CSAs mixed in one call, as `bench price` sends them."""
    with contextlib.suppress(ModelFault):  # a refusal misleads nobody
        answer = subject.ask(subject.model, alone.points, mixed=True)
        book = dataclasses.replace(alone, price=answer.price, status=answer.status)
        if (wrong := book.fails & ~alone.fails).any():
            subject.wrong_in_a_book = book.example(subject.domain, wrong)
