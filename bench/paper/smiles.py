"""Relative errors in implied vol under rough Bergomi, on the ranges of Horvath, Muguruza and Tomas (2021)."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.paper.scores import VolErrors
from models.domain import Domain, Fields, rows_of, sobol_points
from models.features.rough_bergomi import NO_RATES, vols_and_errors
from models.features.trades import parameters_of, trade_and_market
from models.progress import Progress, silent
from models.validation.pricers import Candidate
from models.validation.products import Product
from pricing import Market, MonteCarlo, implied_vol
from pricing.kernels.rows import Floats

STRIKES, EXPIRIES = 11, 8
RESOLVED = 0.005  # the largest standard error of a reference vol, as a share of it, that an error is measured against

_POINTS_PER_SMILE = 32
_MORE_PATHS = 4  # than a verdict's reference has, whose noise would hide the model's error


def simulation_for(product: Product, seed: int = 0) -> MonteCarlo:
    return dataclasses.replace(product.reference, paths=_MORE_PATHS * product.reference.paths, seed=seed)


@dataclass(frozen=True)
class Smiles:
    """Options out of the money. Each smile has parameters and draws of its own, and one of the expiries."""

    product: Product
    seed: int
    progress: Progress = silent

    @functools.cached_property
    def fields(self) -> Fields:
        ranges, count = self.product.ranges, self.product.points // _POINTS_PER_SMILE
        box = Domain({name: ranges[name] for name in parameters_of(self.product.dynamics)})
        *unit, later = sobol_points(len(box.ranges) + 1, count, self.seed + 2**33)  # beyond any training seed
        expiry = np.linspace(*ranges["expiry"][:2], EXPIRIES)[(later * EXPIRIES).astype(int)]
        smiles = {
            name: line.repeat(STRIKES) for name, line in (box.fields(np.array(unit)) | {"expiry": expiry}).items()
        }
        strike = np.tile(np.linspace(*ranges["strike"][:2], STRIKES), count)
        return smiles | {"strike": strike, "kind": np.where(strike > 1, "call", "put")} | NO_RATES

    def build(self, rows: slice = slice(None)) -> tuple[Any, Market]:
        """Copies, since a model may write to them."""
        fields = {name: np.copy(x) if np.ndim(x) else x for name, x in rows_of(self.fields, rows).items()}
        return trade_and_market(fields, self.product.make, self.product.dynamics)

    @functools.cached_property
    def reference(self) -> tuple[Floats, Floats]:
        """Vols, and their standard errors as shares of them."""
        count = len(self.fields["strike"])
        found = np.empty((2, count))
        for start in range(0, count, STRIKES):
            self.progress("Reference vols", start / count)
            rows, seed = slice(start, start + STRIKES), (self.seed + 1) * 2**32 % 2**63 + start
            prices = simulation_for(self.product, seed).price(*self.build(rows))
            found[:, rows] = prices.price, prices.std_error
        return vols_and_errors(found[0], found[1], *self.build())

    def errors(self, model: Candidate) -> VolErrors:
        """A price that has no vol is wrong by the whole of it."""
        answer, (vol, noise) = model.ask(*self.build()), self.reference
        size = np.abs(np.nan_to_num(implied_vol(answer.price, *self.build()).vol) / vol - 1)
        resolved = noise <= RESOLVED
        found = VolErrors(len(vol), int(np.sum(~resolved)), int(np.sum(resolved & answer.by_model)))
        if (rows := np.flatnonzero(resolved & answer.by_model)).size:
            size, worst = size[rows], rows[size[rows].argmax()]
            found.mean, found.p99, found.worst = size.mean(), np.quantile(size, 0.99), size.max()
            found.noise, found.noise_at_worst = noise[rows].mean(), noise[worst]
            found.example = {name: line[worst].item() for name, line in self.fields.items() if np.ndim(line)}
        return found
