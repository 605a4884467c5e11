"""What a domain file says must hold: bounds, and a shape along an input. Only the model is asked."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.box import Box
from models.domain import Points
from models.typed import plain_key, typed_number
from models.validation.function.evidence import points_of, row_at
from models.validation.function.expressions import Expression, expression
from models.validation.report import Relation
from pricing.kernels.rows import Floats

SLACK_SHARE = 0.1  # of the tolerance, unless the file gives a slack

_BOUNDS = {"at_least": 1, "at_most": -1}
_SLOPES = {"increasing": 1, "decreasing": -1}
_CURVES = {"convex": 1, "concave": -1}
_SIGNS = _BOUNDS | _SLOPES | _CURVES
_SMALLEST_STEP = 1e-4  # of a range
_CLIMBERS, _TRIES = 16, 32
_RADII = (0.1, 0.03, 0.01, 0.003, 0.001)


@dataclass(frozen=True)
class Claim:
    output: str | None  # None for all of them
    relation: str
    subject: str  # an input, or a bound as it is written
    bound: Expression | None = None

    def __str__(self) -> str:
        return f"{self.relation.replace('_', ' ')} {'' if self.bound else 'in '}{self.subject}"


@dataclass(frozen=True)
class Holds:
    claims: list[Claim]
    slack: dict[str | None, float]

    @property
    def outputs(self) -> set[str]:
        """Those that it names."""
        return {name for name in (*self.slack, *(claim.output for claim in self.claims)) if name is not None}


def read_holds(table: Mapping[str, Any], box: Box) -> Holds:
    """A table inside it is about the output of that name."""
    holds = Holds([], {})
    try:
        _read(table, None, box, holds)
    except ValueError as error:
        raise ValueError(f"[holds]: {error}") from None
    return holds


def _read(table: Mapping[str, Any], output: str | None, box: Box, holds: Holds) -> None:
    for written, value in table.items():
        key = plain_key(written).replace(" ", "_")
        if isinstance(value, Mapping) and output is None and key not in _SIGNS:
            if not value:
                raise ValueError(f"the table {written} is empty")
            _read(value, written, box, holds)
        elif key == "slack":
            holds.slack[output] = typed_number(key, value)
            if holds.slack[output] < 0:
                raise ValueError(f"slack must be 0 or more, but it is {value!r}")
        elif key in _SIGNS:
            items = value if isinstance(value, list | tuple) else [value]
            holds.claims.extend(_claim(output, key, item, box) for item in items)
        else:
            raise ValueError(f"{written!r} is not one of {', '.join(_SIGNS)} and slack")


def _claim(output: str | None, key: str, item: Any, box: Box) -> Claim:
    if key in _BOUNDS:
        if not isinstance(item, str | int | float) or isinstance(item, bool):
            raise ValueError(f"{key} takes a number, or arithmetic on the inputs in quotes, and not {item!r}")
        text = str(item)
        with contextlib.suppress(ValueError):
            text = repr(typed_number(key, item)).removesuffix(".0")
        return Claim(output, key, text, expression(text, box))
    ordered = [name for name in box.inputs if not isinstance(box.choices.get(name, [0])[0], str)]
    if item not in ordered:
        raise ValueError(f"{key} takes some of the inputs {', '.join(ordered)}, and not {item!r}")
    return Claim(output, key, item)


def check(
    claim: Claim, box: Box, ask: Callable[[Points], Floats], around: Points, slack: float, rng: np.random.Generator
) -> Relation:
    """`ask` gives the one output. The check starts from each of `around`, and then climbs from the worst breaches."""
    steps = _SMALLEST_STEP ** rng.random((2, len(around)))
    best = around
    sizes, examples = _breaches(claim, box, ask, around, steps)
    checked, breaches = int(np.isfinite(sizes).sum()), int((sizes > slack).sum())
    for radius in _RADII:
        top = np.argsort(-sizes)[:_CLIMBERS]
        unit, wider = (lines.repeat(_TRIES, axis=1) for lines in (box.unit(best[top].fields), steps[:, top]))
        tried = points_of(box.points((unit + radius * rng.normal(size=unit.shape)).clip(0, 1)))
        wider = wider * rng.lognormal(size=wider.shape)
        more, shown = _breaches(claim, box, ask, tried, wider)
        checked, breaches = checked + int(np.isfinite(more).sum()), breaches + int((more > slack).sum())
        best, steps = best[top] + tried, np.hstack([steps[:, top], wider])
        sizes, examples = np.append(sizes[top], more), examples[top] + shown
    if not checked:
        return Relation(0, 0)
    worst = max(float(sizes.max()), 0.0)
    return Relation(checked, breaches, worst, row_at(examples, np.argmax(sizes)) if worst else None)


def _breaches(
    claim: Claim, box: Box, ask: Callable[[Points], Floats], at: Points, steps: Floats
) -> tuple[Floats, Points]:
    """How far each is on the wrong side, or -inf if it shows nothing; and the inputs and values that show it."""
    sign, name = _SIGNS[claim.relation], claim.subject
    with np.errstate(all="ignore"):
        if claim.bound:
            bound, value = np.broadcast_to(claim.bound(at.fields), len(at)).astype(float), ask(at)
            if np.isnan(bound).any():
                where = row_at(at, np.argmax(np.isnan(bound)))
                raise ValueError(f"[holds]: the bound {name} is not a number at {where}")
            size, shown = sign * (bound - value), {"its value": value, "the bound": bound}
        else:
            low, middle, high = places = list(_three_values(box, name, at, steps))
            first, second, third = [ask(at.moved(**{name: place})) for place in places]
            if claim.relation in _SLOPES:
                pairs = ((first, second, low < middle), (second, third, middle < high), (first, third, low < high))
                size = np.fmax.reduce([np.where(apart, sign * (a - b), np.nan) for a, b, apart in pairs])
            else:
                share = (middle * 1.0 - low) / (high * 1.0 - low)
                size = np.where((share > 0) & (share < 1), sign * (second - first - share * (third - first)), np.nan)
            shown = {"its value": second, f"a lower {name}": low, "its value at the lower": first}
            shown |= {f"a higher {name}": high, "its value at the higher": third}
    return np.where(np.isnan(size), -np.inf, size.clip(-1e100, 1e100)), at.moved(**shown)


def _three_values(box: Box, name: str, at: Points, steps: Floats) -> Iterator[Any]:
    """Each point's own, between one below and one above. At an end, two of them are the same."""
    own = at.fields[name]
    if name in box.choices:
        options = np.sort(box.choices[name])
        place, reach = np.searchsorted(options, own), np.ceil(steps * len(options)).astype(int)
        yield from (options.take(place + move, mode="clip") for move in (-reach[0], 0, reach[1]))
        return
    low, high, _ = box.ranges[name]
    reach = np.ceil(steps * (high - low)) if name in box.whole else steps * (high - low)
    yield from ((own + move).clip(low, high).astype(own.dtype) for move in (-reach[0], 0, reach[1]))
