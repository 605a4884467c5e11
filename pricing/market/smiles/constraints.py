"""Finds where splines allow arbitrage, and gives the linear constraints that would stop it."""

from typing import Any

import numpy as np

from pricing.kernels.rows import Floats
from pricing.market.kernels.smiles import density_terms, least_densities
from pricing.market.smiles.programme import Rows
from pricing.market.smiles.splines import Splines, end_to_end

# Each constraint asks for a margin, which covers the solver's tolerance. Margins grow beyond the quotes, where they
# cost nothing and keep the local vol away from 0 and infinity.
_DENSITY_MARGINS = (0.002, 0.03)  # of the density ratio
_RISE_MARGINS = (2e-5, 0.1)  # of variance; and of its relative rise at the money
_SHARE_NEEDED = 0.1  # of the density's margin, everywhere
_NEAR_RISE = 1.5
_WATCHED_BELOW, _WILD = 0.06, -1.5


class Constraints:
    """A cell is a range of k in which a smile and the next are one cubic each. What was once at fault stays bound."""

    def __init__(self, splines: Splines, times: Floats, quoted: Floats) -> None:
        """`quoted` has each smile's lowest and highest k."""
        self._splines, smile, knots, units = splines, splines.smile, splines.knots, splines.units
        owner, k = np.append(smile, smile[smile > 0] - 1), np.append(knots, knots[smile > 0])
        order = np.unique(end_to_end(owner, k), return_index=True)[1]
        owner, k = owner[order], k[order]
        within = owner[1:] == owner[:-1]
        self._smile = smile = owner[1:][within]
        self._ends = low, high = np.array([k[:-1][within], k[1:][within]])
        self._pieces = np.array([splines.pieces.find(smile + step, (low + high) / 2) for step in (0, 1)])
        later = np.minimum(smile + 1, len(units) - 1)
        beyond = np.array(
            [np.maximum(quoted[0, j] - high, low - quoted[1, j]) / np.sqrt(units[j]) for j in (smile, later)]
        )
        self._density_margin = _DENSITY_MARGINS[0] + _DENSITY_MARGINS[1] * beyond.min(axis=0).clip(0, 1)
        self._points, self._watched = np.empty((3, 0)), np.zeros(len(smile), bool)  # cell, k, later smile's weight

        # A cubic lies above its control points. A cell's inner two bound it, as its ends lie between its neighbours'.
        cell = np.repeat(np.flatnonzero(later > smile), 2)
        third = (high - low)[cell] * np.tile([1 / 3, -1 / 3], len(cell) // 2)
        self._rise_columns, basis, _ = self._both(cell, np.where(third > 0, low[cell], high[cell]))
        self._controls, self._pair = basis[:, 0] + third[:, None] * basis[:, 1], smile[cell]
        rise = (1 - units[smile] / units[later]).clip(0, 1 - times[smile] / times[later])
        rise *= beyond.max(axis=0).clip(0, 1)
        self._rise_margin = _RISE_MARGINS[0] + _RISE_MARGINS[1] * rise[cell]
        self._is_wing, self._kept = beyond.max(axis=0)[cell] >= 0, np.zeros(len(cell), bool)

    def _both(self, cell: Any, k: Floats) -> tuple[Any, Floats, Floats]:
        early, late = (self._splines.rows_in(pieces[cell], k) for pieces in self._pieces)
        return np.hstack([early[0], late[0]]), np.concatenate([early[1], late[1]], axis=2), late[2]

    def _control_points(self, coefficients: Floats) -> Floats:
        return np.einsum("pij->ip", (self._controls * coefficients[self._rise_columns]).reshape(-1, 2, 4))

    def _faults(self, coefficients: Floats) -> tuple[Floats, Any, Any]:
        """Each cell's least density ratio, with its k and time; whether that is too low; and the falling controls."""
        worst, splines = np.empty((3, len(self._smile))), self._splines
        least_densities(splines.pieces.origins, splines.cubics(coefficients), self._pieces, self._ends, worst)
        early, late = self._control_points(coefficients)
        return worst, ~(worst[0] > _SHARE_NEEDED * self._density_margin), ~(late >= early)

    def wild_smiles(self, coefficients: Floats) -> Any:
        """Those whose density is so far below 0 that constraints drawn there would mislead."""
        wild = self._smile[~(self._faults(coefficients)[0][0] > _WILD)]
        return np.isin(np.arange(len(self._splines.units)), wild)

    def watch(self, coefficients: Floats) -> bool:
        """Binds what is at fault, or nearly. True if there is no arbitrage."""
        (ratio, k, weight), too_low, falls = self._faults(coefficients)
        low, high = self._ends
        is_new = (ratio < _WATCHED_BELOW) & ~self._watched
        worst = np.flatnonzero(too_low & (self._watched | ((low < k) & (k < high))))
        new = np.flatnonzero(is_new)
        ends = ([new, end[new], weight[new]] for end in (low, high))
        self._points = np.hstack([self._points, [worst, k[worst], weight[worst]], *ends])
        self._watched |= is_new
        if falls.any():  # to mend one wing may push the next smile's, and so on
            early, late = self._control_points(coefficients)
            self._kept |= (self._is_wing & (late < _NEAR_RISE * early)) | np.isin(
                self._pair, self._pair[falls & ~self._is_wing]
            )
        return not (too_low.any() or falls.any())

    def rows(self, coefficients: Floats) -> Rows:
        """On the step from these coefficients."""
        both = zip(self._density_rows(coefficients), self._rise_rows(coefficients), strict=True)
        return Rows(*map(np.concatenate, both))

    def _rise_rows(self, coefficients: Floats) -> Rows:
        (early, late), grown = self._control_points(coefficients)[:, self._kept], 1 + self._rise_margin[self._kept]
        signs = np.repeat([-grown / late, 1 / late], 4, axis=0).T
        return Rows(self._rise_columns[self._kept], self._controls[self._kept] * signs, grown * early / late - 1)

    def _density_rows(self, coefficients: Floats) -> Rows:
        cell, k, weight = self._points[0].astype(int), *self._points[1:]
        columns, basis, lift = self._both(cell, k)
        basis *= np.repeat([1 - weight, weight], 4, axis=0).T[:, None]
        w, slope, bend = np.einsum("pij,pj->ip", basis, coefficients[columns])
        w += weight * lift
        u = k * slope / (2 * w)
        lean = np.abs(1 - u)
        by_w, by_slope = (2 * lean * u + slope**2 / (4 * w)) / w, -lean * k / w - slope * (0.5 / w + 0.125)
        weights = by_w[:, None] * basis[:, 0] + by_slope[:, None] * basis[:, 1] + basis[:, 2] / 2
        return Rows(columns, weights, self._density_margin[cell] - sum(density_terms(k, w, slope, bend)))

    def cleared(self, coefficients: Floats, flat: Floats) -> Floats:
        """The last resort: as near these coefficients, on the way to flat smiles, as allows no arbitrage."""
        for share in 1 - 0.5 ** np.arange(12, 0, -1):
            blend = share * coefficients + (1 - share) * flat
            if not any(found.any() for found in self._faults(blend)[1:]):
                return blend
        return flat
