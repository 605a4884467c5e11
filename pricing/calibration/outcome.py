"""What a calibration found."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pricing.calibration.quotes import Quotes
from pricing.calibration.smile import Ranges
from pricing.calibration.solver import Solution
from pricing.kernels.rows import Floats
from pricing.results import ImpliedVols, Status

_LEAST_NOISE = 1e-3  # in vol; quotes that are met more closely than this are still not known any better
_LOOSE, _LOOSE_RHO = 0.5, 0.2  # standard errors: a share of a positive parameter, and in a correlation
_POOR_RMSE = 0.25  # as a share of the mean quoted vol


def is_poor_fit(rmse: float, vols: Floats) -> bool:
    return bool(rmse > _POOR_RMSE * np.mean(vols))


class Calibration:
    """A fitted `model`, and how well it fits. Errors are the model's vols less the quoted ones.

    `rmse` is their plain root mean square. `seconds` is the solver's time after the first of its `evaluations`, which
    may compile. A fit by a network is repriced by `Auto` when `reference_rmse`, `gap` or the quotes are first read.
    A fit `is_poor` if its RMSE is over a quarter of the mean quoted vol; none of its quotes is then OK.
    """

    def __init__(
        self,
        dynamics: type,
        ranges: Ranges,
        quotes: Quotes,
        solution: Solution,
        *,
        seconds: float,
        evaluations: int,
        reprice: Callable[[Any], ImpliedVols] | None,
    ) -> None:
        self._ranges, self._quotes, self._solution, self._reprice = ranges, quotes, solution, reprice
        self._model = dynamics(**dict(zip(ranges, solution.point.parameters.tolist(), strict=True)))
        self.converged, self.seconds, self.evaluations = solution.converged, seconds, evaluations
        self._vols = np.where((quotes.weights > 0) | (solution.point.vols > 0), solution.point.vols, np.nan)
        self.rmse = _rms(self._vols - quotes.vols)
        self.is_poor = is_poor_fit(self.rmse, quotes.vols)

    @property
    def model(self) -> Any:
        """What goes where a Market's vol goes. A fit that did not converge has none."""
        if not self.converged:
            raise ValueError(
                f"the calibration did not converge in {self.evaluations:,} evaluations, so it has no model; "
                "parameters() and to_frame() show where it stopped"
            )
        return self._model

    @property
    def reference_rmse(self) -> float | None:
        """With a network: the RMSE of the reference's vols, at the same parameters."""
        return self._rms_from_reference(self._quotes.vols)

    @property
    def gap(self) -> float | None:
        """With a network: the root mean square of its vols less the reference's."""
        return self._rms_from_reference(self._vols)

    def parameters(self) -> Any:
        """A frame by name. A standard error takes the errors for independent noise, and needs spare quotes.

        A parameter is `poorly_determined` if such noise, or 0.1 vol points if that is more, gives it a standard error
        of over half its size; or of 0.2, for rho.
        """
        import pandas as pd

        lower, upper = np.array(list(self._ranges.values())).T
        std_error, is_poor = self._uncertainty
        columns = {"value": self._solution.point.parameters, "std_error": std_error, "lower": lower, "upper": upper}
        flags = {"at_bound": self._solution.at_bound, "poorly_determined": is_poor}
        return pd.DataFrame(columns | flags, pd.Index(self._ranges, name="name"))

    def to_frame(self) -> Any:
        """A row for each quote. `weight` is what its error was multiplied by: 0 if it is too far out for a price."""
        import pandas as pd

        quotes, vols = self._quotes, self._vols
        usual = Status.EXTRAPOLATED if self.is_poor else Status.OK
        codes = np.where(vols > 0, usual, Status.NO_TIME_VALUE) if self.converged else [Status.NOT_CONVERGED]
        status = pd.Categorical.from_codes(np.broadcast_to(codes, vols.shape), [status.name for status in Status])
        columns = {"expiry": quotes.expiries, "strike": quotes.strikes, "vol": quotes.vols, "model_vol": vols}
        columns |= {"error": vols - quotes.vols, "weight": quotes.weights, "status": status}
        if (reference := self._reference_vols) is not None:
            columns |= {"reference_vol": reference, "reference_error": reference - quotes.vols}
        return pd.DataFrame(columns)

    def by_expiry(self) -> Any:
        """A frame by expiry: its count of quotes, their RMSE, and their mean and largest errors."""
        rows = self.to_frame()
        columns = {"quotes": ("error", "size"), "rmse": ("error", _rms), "mean_error": ("error", "mean")}
        columns["worst_error"] = ("error", lambda errors: errors.abs().max())
        if "reference_error" in rows:
            columns["reference_rmse"] = ("reference_error", _rms)
        return rows.groupby("expiry").agg(**columns)

    def __repr__(self) -> str:
        flags = {"at_bound": self._solution.at_bound, "poorly_determined": self._uncertainty[1]}
        names = np.array(list(self._ranges))
        doubts = "".join(f", {doubt}={names[flag].tolist()}" for doubt, flag in flags.items() if flag.any())
        doubts += ", is_poor=True" * self.is_poor
        return f"Calibration({self._model!r}, rmse={self.rmse:.3g}, converged={self.converged}{doubts})"

    @functools.cached_property
    def _reference_vols(self) -> Floats | None:
        """NaN where the simulation's price is too small to give a vol."""
        if self._reprice is None:
            return None
        found = self._reprice(self._model)
        return np.where(found.status == Status.OK, found.vol, np.nan)

    def _rms_from_reference(self, vols: Floats) -> float | None:
        return None if self._reference_vols is None else _rms(self._reference_vols - vols)

    @functools.cached_property
    def _uncertainty(self) -> tuple[Floats, Any]:
        point, is_logged = self._solution.point, np.array([low > 0 for low, _ in self._ranges.values()])
        count, spare = len(is_logged), int(np.count_nonzero(self._quotes.weights)) - len(is_logged)
        directions, sizes, _ = np.linalg.svd(np.hstack([point.slopes, np.zeros((count, count))]), full_matrices=False)
        per_noise = np.linalg.norm(directions / np.maximum(sizes, 1e-12), axis=1)
        noise = np.sqrt(self._solution.cost / max(spare, 1))
        std_error = noise * per_noise * np.where(is_logged, point.parameters, 1.0)
        is_poor = max(noise, _LEAST_NOISE) * per_noise > np.where(is_logged, _LOOSE, _LOOSE_RHO)
        return std_error if spare > 0 else np.full(count, np.inf), is_poor


def _rms(errors: Floats) -> float:
    """Of those that are known."""
    known = errors[errors == errors]
    return float(np.sqrt(known @ known / len(known))) if len(known) else np.nan
