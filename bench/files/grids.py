"""Grids of vols: expiries one way, and strikes or moneyness the other."""

import re

import numpy as np

from bench.files import headers
from bench.files.numbers import blank, looks_numeric, numbers
from bench.files.quote_layouts import NAMES, Strip, scales, set_aside
from bench.files.source import Column, one_line
from bench.files.tables import Table
from bench.files.times import LARGEST_BARE_YEARS, is_tenor_or_date, years
from pricing.kernels.rows import Floats

_BESIDE_A_WIDE_TABLE = f"{' '.join(NAMES['expiry'])} date forward fwd impfwd future futures spot rate".split()
_NEAR = 3.0  # the middle quote lies within this factor of the money


def without_strike_row(table: Table, across: list[int]) -> tuple[Table, float | None]:
    """Under percentages of spot, Bloomberg has a row of the strikes that they come to. It gives the spot."""
    labels = [table.headers[i].rstrip("% ") for i in across]
    first = table.cells.iloc[0]
    beside = table.column_of("", [first[i] for i in range(across[0])])
    if (
        len(table.cells) < 2
        or not all(map(looks_numeric, labels))
        or any(re.search(r"\d", cell) for cell in beside.text)
    ):
        return table, None
    strikes, shares = (numbers(table.column_of("", cells).on_trial()) for cells in (list(first[across]), labels))
    if not (np.all(shares > 0) and np.allclose(spots := 100 * strikes / shares, spots[0], rtol=2e-3)):
        return table, None
    return table.where(slice(1, None)), spots[np.abs(shares - 100).argmin()].item()


def _column_down(table: Table, across: list[int]) -> Column:
    taken = {*across, *set_aside(table.headers, table.source.reading), *table.positions("date", NAMES)}
    taken.update(table.positions("underlying", NAMES))
    others = [
        column for i in range(len(table.headers)) if i not in taken and not blank(column := table.column(i)).all()
    ]
    if len(others) == 1:
        return others[0]
    for column in others:
        if headers.key(column.header) not in _BESIDE_A_WIDE_TABLE:
            raise ValueError(
                f"{table.source.name}: a column has values, but its label on line {table.header_line}, "
                f"{one_line(column.header)!r}, is no strike or moneyness; {column.if_harmless}"
            )
    found = table.positions("expiry", NAMES)
    dated = [i for i in found if table.column(i).text.str.contains(r"[0-9][-/ .]\w+[-/ .][0-9]").any()]
    return table.column(dated[0]) if len(dated) == 1 else table.need("expiry", NAMES)  # a tenor only rounds its date


def strips(table: Table, across: list[int], spot: float) -> tuple[str, list[Strip]]:
    """The layout in words, and its quotes. Spot is NaN if unknown."""
    down = _column_down(table, across)
    top = table.column_of("header", [table.headers[i] for i in across])
    labels = top.text
    quoted = ~np.all([blank(table.column(i)) for i in across], axis=0)
    down = down.where(quoted)
    expiries_across = all(map(is_tenor_or_date, labels)) and not all(map(looks_numeric, labels))
    expiries_across |= table.source.reading.across == "years"
    if "delta" in down.header.lower():
        raise ValueError(f"{table.source.name} quotes by delta; give strikes or moneyness")
    if headers.key(down.header) in f"{NAMES['strike'][0]} {NAMES['moneyness'][0]}".split() and not expiries_across:
        expiries_across = _strikes_run_down(down, top, spot)
    elif not (down.header or expiries_across or "expiry" in table.source.reading.units):
        expiries_across = _years_run_across(down, top, spot)
        unsure = (numbers(down.on_trial()) > LARGEST_BARE_YEARS) & (not expiries_across)
        down.reject(
            unsure,
            "is a lot of years. If strikes run down and years across, write 'strike' in the corner, or say "
            "--across years; or else say --unit expiry=days, weeks or months",
        )
        if unsure.any():
            table.source.raise_faults()
    down.reject(blank(down), "gives no value")
    expiries = years(top if expiries_across else down)
    meaning, strikes = _strikes_of_labels(down if expiries_across else top, down.header, spot)
    found = []
    for k, position in enumerate(across):
        expiry, strike = (expiries[k], strikes) if expiries_across else (expiries, strikes[k])
        # The column's own header may hold a percent sign that is about moneyness, not vol.
        header = table.headers[position].replace("%", "\uff05")
        vols = Column(header, table.cells[position][quoted], table.source)
        expiry, strike, sign = np.broadcast_arrays(expiry, strike, 0.0)
        found.append(Strip(vols.cells.index, expiry, strike, sign, [vols]))
    return (
        f"wide, with {f'expiries across and {meaning} down' if expiries_across else f'{meaning} across'}",
        found,
    )


def _strikes_run_down(down: Column, top: Column, spot: float) -> bool:
    """A corner that says "strike" may name the row beside it or the column under it."""
    if not all(map(looks_numeric, down.text)):
        return False
    money = spot if "strike" in down.header.lower() else 1.0
    if np.isnan(money):
        return True
    near = [1 / _NEAR < np.median(numbers(side)) / money < _NEAR for side in (down, top)]
    if near[0] and near[1]:
        raise ValueError(f"{down.source.name}: strikes could run down or across; write the expiries as tenors or dates")
    return bool(near[0])


def _years_run_across(down: Column, top: Column, spot: float) -> bool:
    """With an empty corner: one side lies around spot, and the other spans more than any strikes would."""
    sides = numbers(down.on_trial()), numbers(top.on_trial())
    if not all(np.all(side > 0) and len(side) > 1 for side in sides):
        return False
    strikes, times = sides
    is_around_spot = spot / _NEAR < strikes.min() <= spot <= strikes.max() < spot * _NEAR
    is_wider = times.max() / times.min() > max(4, 2 * strikes.max() / strikes.min())
    return bool(is_around_spot and is_wider and times.max() <= LARGEST_BARE_YEARS < strikes.max())


def _are_deltas(labels: Floats) -> bool:
    """Round numbers from a wing, that mirror about 50 or end there in uneven steps. NaN is at the money."""
    grid = np.unique(np.nan_to_num(np.round(labels * (100 if np.all(~(labels >= 1)) else 1), 6), nan=50))
    if len(grid) < 3 or grid[0] > 25 or np.any(grid % 5):
        return False
    return bool(np.all(grid + grid[::-1] == 100) or (grid[-1] == 50 and np.ptp(np.diff(grid)) > 0))


def _strikes_of_labels(labels: Column, corner: str, spot: float) -> tuple[str, Floats]:
    text = labels.text
    at_the_money, percent = (text.str.upper() == "ATM").to_numpy(), text.str.endswith("%").to_numpy()
    values = np.full(len(text), np.nan)
    values[~at_the_money] = numbers(Column(labels.header, text[~at_the_money].str.rstrip("% "), labels.source))
    labels.reject(values <= 0, "is not a strike or a moneyness K/S")
    if np.isnan(spot) or not np.all(at_the_money | (values > 0)):  # a fault that is on record already
        return "", values
    said = labels.source.reading.across if labels.source.reading.across != "years" else None
    if not (said or re.search("strike|money|k/s", corner.lower())) and _are_deltas(values):
        raise ValueError(
            f"{labels.source.name}: labels from {np.nanmin(values):g} to {np.nanmax(values):g} look like deltas; "
            "give strikes or moneyness. If that is what they are, say --across strike, moneyness or percent"
        )
    meaning = said or ("percent" if percent.any() else None)
    if meaning is None:
        middle = np.median(values[~at_the_money]) if not at_the_money.all() else spot
        near = [name for name, scale in scales(spot).items() if 1 / _NEAR < middle * scale / spot < _NEAR]
        if re.search("money|k/s", corner.lower()):
            near = [name for name in near if name != "strike"]
        elif "strike" in near:  # a grid of moneyness includes the money itself
            grids = [
                name for name in near if scales(spot)[name] != 1 and np.isclose(values * scales(spot)[name], spot).any()
            ]
            near = ["strike", *([] if "strike" in corner.lower() else grids)]
        if len(near) != 1:
            raise ValueError(
                f"{labels.source.name}: with a spot of {spot:g}, labels from {np.nanmin(values):g} to "
                f"{np.nanmax(values):g} could be strikes or moneyness; say --across strike, moneyness or percent"
            )
        meaning = near[0]
    words = {"strike": "strikes", "moneyness": "moneyness K/S", "percent": "percentages of spot"}
    return words[meaning], np.where(at_the_money, spot, values * scales(spot)[meaning])
