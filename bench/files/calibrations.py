"""A calibration as it is saved, and what `--dynamics` may name."""

import dataclasses
import datetime
import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np

from bench.files import headers
from bench.files.records import as_json
from models.atomic import write_files
from models.validation.verdict import NotConverged
from pricing import Dividends, Heston, LocalVol, RoughBergomi, VolSurface
from pricing.calibration.outcome import is_poor_fit
from pricing.chains.parity import growth_curve
from pricing.dynamics.base import Dynamics
from pricing.dynamics.names import FLAT, name_of

LOCAL_VOL = name_of(LocalVol)
CALIBRATED: dict[str, type[Heston | RoughBergomi]] = {name_of(kind): kind for kind in (Heston, RoughBergomi)}

_IN_A_FOLDER = "calibration.json"
_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e100)]
_SOME = msgspec.Meta(min_length=1)


class Parameter(msgspec.Struct):
    name: str
    value: float
    std_error: float | None
    lower: float
    upper: float
    at_bound: bool
    poorly_determined: bool


class FittedQuote(msgspec.Struct):
    expiry: _Positive
    strike: _Positive
    vol: _Positive
    model_vol: float | None
    reference_vol: float | None = None
    bid_vol: float | None = None
    ask_vol: float | None = None


class Expiry(msgspec.Struct):
    """Errors are in vol, over the quotes that were fitted."""

    expiry: _Positive
    forward: _Positive
    fitted: int
    set_aside: int
    rmse: float | None
    worst_error: float | None
    reference_rmse: float | None = None


class CalibrationRecord(msgspec.Struct, kw_only=True):
    """A dynamics that was fitted to a file of quotes, with the market that it was fitted in. Errors are in vol."""

    format: Literal["piterbarg-bench calibration"]
    version: Literal[1]
    dynamics: str
    source: str  # the file of quotes
    underlyings: list[str]
    date: datetime.date | None
    spot: _Positive | None  # None where only the forwards were known
    carry: str  # "implied", "given", or "assumed" to be 0
    cash: list[tuple[float, float]]  # each dividend's time and amount
    pricer: str
    converged: bool
    rmse: float | None
    reference_rmse: float | None  # with a network: of the reference's vols, at the same parameters
    gap: float | None  # between those and the network's
    seconds: float
    evaluations: int
    parameters: list[Parameter]
    expiries: Annotated[list[Expiry], _SOME]
    quotes: Annotated[list[FittedQuote], _SOME]

    def __post_init__(self) -> None:
        if self.dynamics not in CALIBRATED:
            raise ValueError(f"its dynamics must be {' or '.join(CALIBRATED)}, not {self.dynamics!r}")
        needed = [field.name for field in dataclasses.fields(CALIBRATED[self.dynamics])]
        if sorted(parameter.name for parameter in self.parameters) != sorted(needed):
            raise ValueError(f"its parameters must be {', '.join(needed)}, once each")
        if np.any(np.diff([smile.expiry for smile in self.expiries]) <= 0):
            raise ValueError("its expiries must rise")
        self._at_its_parameters()

    def __repr__(self) -> str:
        outcome = f"rmse={self.rmse:.4g}" if self.converged and self.rmse is not None else "not converged"
        return f"CalibrationRecord({self._at_its_parameters()!r}, {len(self.quotes):,} quotes, {outcome})"

    def _at_its_parameters(self) -> Heston | RoughBergomi:
        return CALIBRATED[self.dynamics](**{parameter.name: parameter.value for parameter in self.parameters})

    @property
    def name(self) -> str:
        return f"the {self.dynamics} calibration to {self.source}"

    @property
    def model(self) -> Heston | RoughBergomi:
        """What goes where a Market's vol goes. A fit that did not converge has none."""
        if not self.converged:
            raise NotConverged(f"{self.name} did not converge, so nothing can be priced with it")
        return self._at_its_parameters()

    @property
    def set_aside(self) -> int:
        """How many quotes lay outside a network's domain."""
        return sum(smile.set_aside for smile in self.expiries)

    @property
    def is_poor(self) -> bool:
        """Whether its RMSE is so large a share of the quoted vols that it settles no price."""
        return is_poor_fit(self.reference_rmse or self.rmse or 0.0, self.surface.vols)

    @property
    def surface(self) -> VolSurface:
        """The quotes that were fitted."""
        expiries, strikes, vols = np.array([(quote.expiry, quote.strike, quote.vol) for quote in self.quotes]).T
        return VolSurface(expiries=expiries, strikes=strikes, vols=vols)

    @property
    def forwards(self) -> Any:
        """A line of expiries, and one of their forwards."""
        return np.array([(smile.expiry, smile.forward) for smile in self.expiries]).T

    @property
    def spot_run_back(self) -> float:
        """What the forwards give for today."""
        times, forwards = self.forwards
        return growth_curve(times, forwards, None)[0]

    @property
    def dividends(self) -> Dividends:
        return Dividends(times=[time for time, _ in self.cash], amounts=[amount for _, amount in self.cash])

    def save(self, path: str | Path) -> None:
        """As JSON, for `read_calibration` and `bench price --dynamics`."""
        write_files({Path(path): as_json(self)})


Chosen: TypeAlias = str | CalibrationRecord | Dynamics | None  # a name is FLAT, LOCAL_VOL or one of CALIBRATED


def path_for(out: Path) -> Path:
    """Where `--out` puts a calibration."""
    if out.suffix.lower() in (".csv", ".xlsx", ".parquet", ".md", ".html"):
        raise ValueError(f"--out must be a folder, or end in .json, but it is {out.name!r}")
    return out if out.suffix.lower() == ".json" else out / _IN_A_FOLDER


def calibration_in(path: Path) -> CalibrationRecord:
    path = path / _IN_A_FOLDER if path.is_dir() else path
    try:
        return msgspec.convert(json.loads(path.read_bytes()), CalibrationRecord)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ValueError(
            f"{path.name} is not a calibration that this release can read: {error}. bench calibrate writes one as JSON"
        ) from None


def dynamics_named(text: str) -> str | None:
    """In any case and spacing."""
    return {headers.key(name): name for name in (FLAT, LOCAL_VOL, *CALIBRATED)}.get(
        headers.words(text).replace(" ", "")
    )


def chosen_dynamics(given: Any) -> Chosen:
    """A name comes before a file, so one that is called heston is given as ./heston."""
    if given is None or isinstance(given, CalibrationRecord | Dynamics):
        return given
    if isinstance(given, str) and "/" not in given and (name := dynamics_named(given)):
        return name
    if not (isinstance(given, str | Path) and Path(given).exists()):
        names = ", ".join((FLAT, LOCAL_VOL, *CALIBRATED))
        raise ValueError(f"--dynamics must be {names} or a calibration's file, not {str(given)!r}")
    return calibration_in(Path(given))


def gives_vol(chosen: Chosen) -> bool:
    """Whether it needs no quotes."""
    return isinstance(chosen, CalibrationRecord | Dynamics)
