"""The layouts that vol quotes come in: long, wide, or a chain with calls and puts side by side."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.numbers import blank, fractions, looks_numeric, numbers
from bench.files.source import Column, Reading, one_line
from bench.files.tables import MAX_COLUMNS, Table
from bench.files.times import LARGEST_BARE_YEARS, is_tenor_or_date, years
from pricing.kernels.rows import Floats
from pricing.products.option import SIGNS


def _sided(side: str, names: Sequence[str] = headers.VOL) -> tuple[str, ...]:
    """Such as "call IV", "C_IV" and "IV call"."""
    return tuple(
        " ".join(f"{word}{name} {name}{word}" for name in tier.split() for word in (side, f"{side}s", side[0]))
        for tier in names
    )


NAMES = {
    "expiry": headers.EXPIRY,
    "strike": headers.STRIKE,
    "moneyness": ("moneyness ks strikespot relativestrike",),
    "vol": headers.VOL,
    "call_vol": _sided("call"),
    "put_vol": _sided("put"),
    "kind": headers.KIND,
    "premium": ("optionprice premium price", "lastprice last mid"),
    "underlying": headers.UNDERLYING,
    "spot": headers.SPOT,
    "date": headers.VALUATION_DATE,
}
_BESIDE_A_WIDE_TABLE = f"{' '.join(headers.EXPIRY)} date forward fwd impfwd future futures spot rate".split()
_PRICES = {"bid": ("bid bidprice bidpx bestbid",), "ask": ("ask askprice askpx bestask offer",)}
_NEAR = 3.0  # the middle quote lies within this factor of the money
_LARGEST_BARE_MONEYNESS = 10.0


@dataclass(frozen=True)
class Strip:
    """One column of vols, with what each is a quote for. `sign` is 0 where the file does not say."""

    expiry: Floats
    strike: Floats
    sign: Floats
    vols: Column
    bid: Floats | float = np.nan
    ask: Floats | float = np.nan


def judge(row: Sequence[str], reading: Reading) -> headers.Fit:
    across = _across(row, reading)
    if across:  # beats a row with one known name, and loses to one with two
        # A name for the expiries tells the header from a row of vols that starts with some label.
        evidence = len(across) + MAX_COLUMNS * bool(headers.matches(row, "expiry", NAMES, reading))
        return headers.Fit(2 - 1 / evidence, True)
    return headers.fit(row, NAMES, ["expiry"], reading)


def dated_names(table: Table) -> headers.Names:
    """A plain "date" is the day of the quotes, unless there is one for each expiry."""
    names = {**NAMES, "date": (*NAMES["date"], "date tradedate")}
    found = [*table.positions("expiry", names)[:1], *table.positions("date", names)[:1]]
    if len(found) < 2 or table.positions("date", NAMES) or _across(table.headers, table.source.reading):
        return NAMES
    pairs = pd.DataFrame({position: table.column(position).text for position in found}).drop_duplicates()
    return NAMES if len(pairs) > 1 and (pairs.nunique() == len(pairs)).all() else names


def strips(table: Table, spot: float) -> tuple[str, list[Strip]]:
    """The layout in words, and its quotes."""
    across = _across(table.headers, table.source.reading)
    return _wide(table, across, spot) if across else _long_or_chain(table, spot)


def _across(row: Sequence[str], reading: Reading) -> list[int]:
    """The positions of a wide table's labels, if this row is its header."""
    aside = _set_aside(row, reading)
    filled = [i for i, cell in enumerate(row) if cell.strip() and i not in aside]
    for is_label in (lambda cell: looks_numeric(cell) or cell.strip().upper() == "ATM", is_tenor_or_date):
        labels = list(itertools.takewhile(lambda i: is_label(row[i]), reversed(filled)))[::-1]  # noqa: B023
        if len(labels) >= 2:
            is_data = any(looks_numeric(row[i]) or is_tenor_or_date(row[i]) for i in filled[: -len(labels)])
            return [] if is_data or labels[0] == 0 else labels
    return []


def _set_aside(row: Sequence[str], reading: Reading) -> set[int]:
    """A wide table's columns that the user has ignored, or that serve only to pick its rows."""
    picking = {i for name in reading.where for i in headers.named(row, name, by_number=False)}
    return headers.ignored(row, reading) | (picking - set(headers.matches(row, "expiry", NAMES, reading)))


def _column_down(table: Table, across: list[int]) -> Column:
    taken = {*across, *_set_aside(table.headers, table.source.reading)}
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
    return table.need("expiry", NAMES)


def _wide(table: Table, across: list[int], spot: float) -> tuple[str, list[Strip]]:
    down = _column_down(table, across)
    labels = pd.Series([table.headers[i] for i in across], [table.header_line] * len(across), dtype="str")
    top = Column("header", labels, table.source)
    quoted = ~np.all([blank(table.column(i)) for i in across], axis=0)
    down = down.where(quoted)
    expiries_across = all(map(is_tenor_or_date, labels)) and not all(map(looks_numeric, labels))
    if "delta" in down.header.lower():
        raise ValueError(f"{table.source.name} quotes by delta; give strikes or moneyness")
    if headers.key(down.header) in f"{NAMES['strike'][0]} {NAMES['moneyness'][0]}".split() and not expiries_across:
        expiries_across = _strikes_run_down(down, top, spot)
    elif not (down.header or expiries_across or "expiry" in table.source.reading.units):
        down.reject(
            numbers(down.on_trial()) > LARGEST_BARE_YEARS,
            "is a lot of years. If strikes run down and years across, write 'strike' in the corner; "
            "or else say --unit expiry=days, weeks or months",
        )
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
        found.append(Strip(expiry, strike, sign, vols))
    return (
        f"wide, with {f'expiries across and {meaning} down' if expiries_across else f'{meaning} across'}",
        found,
    )


def _strikes_run_down(down: Column, top: Column, spot: float) -> bool:
    """A corner that says "strike" may name the row beside it or the column under it."""
    if not all(map(looks_numeric, down.text)):
        return False
    money = spot if "strike" in down.header.lower() else 1.0
    near = [1 / _NEAR < np.median(numbers(side)) / money < _NEAR for side in (down, top)]
    if near[0] and near[1]:
        raise ValueError(f"{down.source.name}: strikes could run down or across; write the expiries as tenors or dates")
    return bool(near[0])


def _scales(spot: float) -> dict[str, float]:
    return {"strike": 1.0, "moneyness": spot, "percent": spot / 100}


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
    labels.source.raise_faults()
    scales = _scales(spot)
    if not (labels.source.reading.across or re.search("strike|money|k/s", corner.lower())) and _are_deltas(values):
        raise ValueError(
            f"{labels.source.name}: labels from {np.nanmin(values):g} to {np.nanmax(values):g} look like deltas; "
            "give strikes or moneyness. If that is what they are, say --across strike, moneyness or percent"
        )
    meaning = labels.source.reading.across or ("percent" if percent.any() else None)
    if meaning is None:
        middle = np.median(values[~at_the_money]) if not at_the_money.all() else spot
        near = [name for name, scale in scales.items() if 1 / _NEAR < middle * scale / spot < _NEAR]
        if re.search("money|k/s", corner.lower()):
            near = [name for name in near if name != "strike"]
        elif "strike" in near:  # a grid of moneyness includes the money itself
            grids = [name for name in near if scales[name] != 1 and np.isclose(values * scales[name], spot).any()]
            near = ["strike", *([] if "strike" in corner.lower() else grids)]
        if len(near) != 1:
            raise ValueError(
                f"{labels.source.name}: with a spot of {spot:g}, labels from {np.nanmin(values):g} to "
                f"{np.nanmax(values):g} could be strikes or moneyness; say --across strike, moneyness or percent"
            )
        meaning = near[0]
    words = {"strike": "strikes", "moneyness": "moneyness K/S", "percent": "percentages of spot"}
    return words[meaning], np.where(at_the_money, spot, values * scales[meaning])


def _long_or_chain(table: Table, spot: float) -> tuple[str, list[Strip]]:
    sides = _sides(table)
    labels = [header for header in table.headers if looks_numeric(header)]
    if labels and not sides and not table.find("vol", NAMES):
        raise ValueError(
            f"{table.source.name} looks wide, but not every label is a strike or moneyness: {table.listed()}"
        )
    vols = [column for column, _ in sides] or [table.need("vol", NAMES)]
    expiry = table.need("expiry", NAMES)
    moneyness = None if table.find("strike", NAMES) else table.find("moneyness", NAMES)
    strike = moneyness or table.need("strike", NAMES)
    quoted = ~np.all([blank(column) for column in vols], axis=0)
    expiries, strikes = np.full((2, len(quoted)), np.nan)
    expiry, strike = expiry.where(quoted), strike.where(quoted)
    expiries[quoted] = years(expiry)
    if moneyness:
        strikes[quoted] = spot * fractions(strike, "moneyness", _LARGEST_BARE_MONEYNESS)
    else:
        strikes[quoted] = numbers(strike) * _scales(spot)[table.source.reading.across or "strike"]
    strike.reject(strikes[quoted] <= 0, "is not above 0")
    for column in (expiry, strike):
        column.reject(blank(column), "gives no value")
    used = ", ".join(repr(one_line(column.header)) for column in (expiry, strike, *vols))
    if sides:
        found = [
            Strip(expiries, strikes, np.full(len(quoted), sign), column, *_bid_and_ask(table, sign))
            for column, sign in sides
        ]
        return f"a chain with calls and puts side by side, from columns {used}", found
    signs = _signs(table, quoted, expiries, strikes)
    return f"long, from columns {used}", [Strip(expiries, strikes, signs, vols[0], *_bid_and_ask(table, None))]


def _bid_and_ask(table: Table, sign: float | None) -> list[Floats | float]:
    """Of one side of a chain, or of a long table's rows. They only test the vols, so a bad cell is as good as none."""
    found: list[Floats | float] = []
    for field, names in _PRICES.items():
        positions = table.positions(field, {field: names})
        if sign is not None:
            on_its_side = positions[:: int(sign * _left_sign(table))][:1] if len(positions) == 2 else []
            positions = table.positions(field, {field: _sided("call" if sign > 0 else "put", names)}) or on_its_side
        found.append(numbers(table.column(positions[0]).on_trial()) if positions else np.nan)
    return found


def _left_sign(table: Table) -> float:
    mentions = [found[0] for header in table.headers if (found := re.search("call|put", header.lower()))]
    return SIGNS[mentions[0]] if mentions else 1.0


def _sides(table: Table) -> list[tuple[Column, float]]:
    """A chain's two columns of vols: named for their side, or under one name on either side of the strike."""
    named = [(table.find(f"{side}_vol", NAMES), SIGNS[side]) for side in ("call", "put")]
    if any(column for column, _ in named) and "vol" not in table.source.reading.columns:
        return [(column, sign) for column, sign in named if column]
    vols, strikes = table.positions("vol", NAMES), table.positions("strike", NAMES)
    if len(vols) == 2 and strikes and vols[0] < strikes[-1] < vols[1]:
        left = _left_sign(table)
        return [(table.column(vols[0]), left), (table.column(vols[1]), -left)]
    return []


def _signs(table: Table, quoted: np.typing.NDArray[np.bool_], expiries: Floats, strikes: Floats) -> Floats:
    kind, premium = table.find("kind", NAMES), table.find("premium", NAMES)
    if kind is None:  # then any column that holds nothing but calls and puts
        columns = (table.column(position) for position in table.heeded())
        kind = next(
            (c for c in columns if c.where(slice(50)).text.str.lower().str.fullmatch("calls?|puts?").all()), None
        )
    if kind is None:
        return np.zeros(len(quoted))
    words = kind.text.str.lower()
    signs = words.str.removesuffix("s").map(SIGNS).to_numpy(float, copy=True)
    if np.isnan(signs).all() and words[quoted].nunique() == 2 and premium:
        # Codes such as 1 and 2: calls are the ones that get cheaper as the strike rises.
        rows = pd.DataFrame({"code": words, "expiry": expiries, "strike": strikes, "premium": numbers(premium)})
        steps = rows[quoted].sort_values("strike").groupby(["code", "expiry"])["premium"].diff()
        sides = -np.sign(np.sign(steps).groupby(words).sum())
        if sorted(sides) == [-1, 1]:
            signs = words.map(sides).to_numpy(float)
    if np.isnan(signs).all() and words[quoted].nunique() == 1:  # such as "European": it tells no sides apart
        return np.zeros(len(quoted))
    kind.reject(np.isnan(signs) & quoted, "is neither a call nor a put")
    return signs
