"""What holding a model to a reference finds, in the shape of its JSON report."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from models.domain import Row
from models.functions.by_input import ByInput
from models.validation.comparison import Summary
from models.validation.findings import Verdict
from models.validation.report import About, Change, Pace, Relation, Tally


class Case(Struct):
    """One output at one point. A value that is missing or not finite is None."""

    inputs: Row
    output: str
    model: float | None
    reference: float | None
    std_error: float  # the reference's
    error: float | None

    def row(self) -> Row:
        return self.inputs | dict(zip(_columns(self.inputs), astuple(self)[1:], strict=True))

    @classmethod
    def of_row(cls, row: Row, inputs: Collection[str]) -> "Case | None":
        """None if it is an example of some other kind."""
        if not row.keys() >= set(columns := _columns(inputs)):
            return None
        found: list[Any] = [row[name] for name in columns]
        return cls({name: row[name] for name in inputs}, *found)


def _columns(inputs: Collection[str]) -> list[str]:
    return [
        name + "_" * (name in inputs) for name in ("output", "model_value", "reference_value", "std_error", "error")
    ]


class OutputErrors(Struct):
    sampled: Summary  # on the Sobol points, which are spread evenly
    worst: float  # on all the points
    std_error: float  # the root mean square of the reference's, on the Sobol points
    largest_std_error: float
    by_input: ByInput


class Noise(Struct):
    """How a reference's values vary by chance."""

    unstated: list[float]  # for each output, what repeated rows showed and `std_error` did not
    is_fresh: bool  # a row that is asked again gets another draw
    shared_by: int | None = None  # if rows share their noise, the few independent draws that are sure to be there


class FunctionValidation(Verdict, omit_defaults=True, kw_only=True):
    """A `verdict` of "pass", "fail" or "inconclusive", its `reasons`, and all that was measured.

    `worst` is the size of the worst error, in the units of the output that comes nearest to its tolerance. If the
    model raised or hung, `fault` says how, and the measures are None.
    """

    model: str
    reference: str
    inputs: dict[str, Any]  # the scope, as a domain file has it
    tolerances: dict[str, float]  # by output
    budget: int
    sobol_points: int
    seed: int
    reference_rows: int = 0
    model_rows: int = 0
    worst: float | None = None
    worst_cases: list[Case] = field(default_factory=list)
    rows: Tally | None = None
    stages: dict[str, Summary] = field(default_factory=dict)  # errors over the tolerance, by how points were chosen
    outputs: dict[str, OutputErrors] = field(default_factory=dict)
    holds: dict[str, Relation] = field(default_factory=dict)
    slack: dict[str, float] = field(default_factory=dict)  # by output, the largest breach that is allowed
    noise: Noise | None = None
    speed: list[Pace] = field(default_factory=list)
    reference_seconds: float | None = None  # for one row
    witnesses: list[Case] = field(default_factory=list)  # values by which a later run knows the reference
    changes: list[Change] = field(default_factory=list)
    fault: str | None = None
    about: About = field(default_factory=About)
    about_reference: About = field(default_factory=About)

    def to_frame(self) -> Any:
        """The worst points as a pandas DataFrame, with both values and the error."""
        import pandas as pd

        return pd.DataFrame([case.row() for case in self.worst_cases])

    def __repr__(self) -> str:
        worst = "None" if self.worst is None else f"{self.worst:.1e}"
        return f"FunctionValidation(model={self.model!r}, verdict={self.verdict!r}, worst={worst})"
