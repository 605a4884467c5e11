"""Quotes with a row for each option, or for a call and a put side by side."""

import dataclasses
import re
from typing import Any

import numpy as np
import pandas as pd

from bench.files import headers
from bench.files.contracts import Contracts, contracts_in
from bench.files.numbers import blank, fractions, looks_numeric, numbers
from bench.files.quote_layouts import NAMES, Strip, scales
from bench.files.source import Column, Mask, one_line
from bench.files.tables import Table
from bench.files.times import is_tenor_or_date, years
from bench.files.titles import Blocks
from pricing.kernels.rows import Floats
from pricing.products.option import SIGNS

_KINDS = SIGNS | {"calls": 1.0, "puts": -1.0, "ce": 1.0, "pe": -1.0, "ca": 1.0, "pa": -1.0}
_NO_OPTION = r"xx|f(ut(ures?)?)?|ff|stock|stk|index|underlying"
_LARGEST_BARE_MONEYNESS = 10.0
_LARGEST_MISFIT = -3  # prices that run the wrong way at this many more strikes than not are no accident

Side = dict[str, Column]  # the columns that quote an option, by field


@dataclasses.dataclass(frozen=True)
class Chain:
    table: Table
    blocks: Blocks
    symbols: list[int]
    left_side: str | None  # as the titles have it
    spot: float  # NaN if unknown

    def strips(self) -> tuple[str, list[Strip]]:
        """The layout in words, and its quotes."""
        fields = self._fields()
        sides, is_guess = self._sides(fields)
        found = [self._strip(side, sign, place if len(sides) > 1 else None) for place, (side, sign) in enumerate(sides)]
        if is_guess and sum(map(_fit_to_sides, found)) < 0:
            found = [dataclasses.replace(strip, sign=-strip.sign) for strip in found]
        if "vol" not in fields and sum(map(_fit_to_sides, found)) <= _LARGEST_MISFIT:
            self.table.source.fault(
                "its calls get dearer as the strike rises, or its puts cheaper, so these are not their prices. "
                "If they are vols, name them with --column vol=NAME, or bid_vol=NAME and ask_vol=NAME"
            )
        terms = [*self._positions("expiry")[:1], *(self._positions("strike") or self._positions("moneyness"))[:1]]
        used = [self.table.headers[i] for i in (terms if len(terms) == 2 else terms + self.symbols)]
        used += [column.header for side, _ in sides for column in side.values()]
        shape = "a chain with calls and puts side by side" if sides[0][1] else "long"
        return f"{shape}, from columns {', '.join(dict.fromkeys(repr(one_line(name)) for name in used))}", found

    def _positions(self, field: str) -> list[int]:
        """With the twin that pandas renames, as "Bid.1"."""
        found = self.table.positions(field, NAMES)
        if len(found) == 1 and field not in self.table.source.reading.columns:
            found += [i for i in self.table.heeded() if self.table.headers[i] == f"{self.table.headers[found[0]]}.1"]
        return found

    def _anywhere(self, field: str) -> list[int]:
        return [i for name in (field, f"call_{field}", f"put_{field}") for i in self._positions(name)]

    def _fields(self) -> list[str]:
        """Vols, and bids and asks. A single price may be stale, so it serves only where there is nothing else."""
        table, named = self.table, self.table.source.reading.columns
        prices = ["bid", "ask"] if self._anywhere("bid") and self._anywhere("ask") else []
        if any(field.endswith("premium") for field in named) and not prices and "vol" not in named:
            return ["premium"]
        vols = list(map(table.column, self._anywhere("vol")))
        if vols and not ((prices or self._anywhere("premium")) and "vol" not in named and all(map(_is_volume, vols))):
            return ["vol", *prices]
        if not prices and self._anywhere("bid_vol") and self._anywhere("ask_vol"):
            return ["bid_vol", "ask_vol"]
        # "Calls" may head a group of columns that have no names.
        is_group = any(
            table.headers[i + 1 : i + 2] == [""] and not blank(table.column(i + 1)).all()
            for i in self._anywhere("premium")
        )
        if prices or (
            not is_group
            and self._anywhere("premium")
            and (self._kind() or self.symbols or len(self._anywhere("premium")) > 1)
        ):
            return prices or ["premium"]
        if any(map(looks_numeric, table.headers)):
            raise ValueError(
                f"{table.source.name} looks wide, but not every label is a strike or moneyness: {table.listed()}"
            )
        raise ValueError(
            f"{table.source.name} has no column for vol, nor bids and asks; it has {table.listed()}. "
            "Name one with --column vol=NAME, or prices with --column bid=NAME --column ask=NAME"
        )

    def _sides(self, fields: list[str]) -> tuple[list[tuple[Side, float]], bool]:
        """Columns are named for their side, or come twice under one name. Then, whether their order is a guess."""
        table, twins = self.table, {field: self._positions(field) for field in fields}
        named = [
            {
                f: found
                for f in fields
                if f not in table.source.reading.columns and (found := table.find(f"{side}_{f}", NAMES))
            }
            for side in ("call", "put")
        ]
        said = [word[1] for header in table.headers if (word := re.search(r"\b(call|put)s?\b", headers.words(header)))]
        left, last, strikes = self.left_side or next(iter(said), None), twins[fields[-1]], self._positions("strike")
        is_twinned = len(last) == 2 and (
            (strikes and last[0] < strikes[-1] < last[1])
            or (left and len({headers.key(table.headers[i].removesuffix(".1")) for i in last}) == 1)
            or (fields[-1] == "ask" and not self._kind())
        )
        if not (any(named) or is_twinned):
            return [({field: table.need(field, NAMES) for field in fields}, 0.0)], False
        if not left and (contracts := self._contracts(0)):
            left = "put" if contracts.terms["kind"].mean() < 0 else "call"
        signs = [-1.0, 1.0] if left == "put" else [1.0, -1.0]
        sides = [
            ({f: table.column(found[-place]) for f, found in twins.items() if found} | named[sign < 0], sign)
            for place, sign in enumerate(signs)
            if is_twinned or named[sign < 0]
        ]
        return sides, not (left or any(named))

    def _column(self, field: str, place: int | None) -> Column | None:
        """Each side may have its own."""
        found = self._positions(field)
        if place is not None and len(found) == 2:
            return self.table.column(found[place])
        return self.table.find(field, NAMES)

    def _contracts(self, place: int | None) -> Contracts | None:
        if not self.symbols or (place is not None and len(self.symbols) != 2):
            return None
        column = self.table.column(self.symbols[place or 0])
        is_label = (
            len(column.text) > 2 and column.text.nunique() == 1 and self._positions("strike")
        )  # of the whole file
        return None if is_label else contracts_in(column)

    def _strip(self, side: Side, sign: float, place: int | None) -> Strip:
        if side.keys() & {"bid", "premium"}:  # then a vol is a bystander, and a feed may write anything for none
            side = {field: _with_words_blank(column) for field, column in side.items()}
        quoted = ~np.all([blank(column) for column in side.values()], axis=0)
        kind = None if sign else self._kind()
        is_other = _are_no_options(kind, self._column("strike", place)) if kind else np.zeros(len(quoted), bool)
        quoted &= ~is_other
        contracts = self._contracts(place)
        contracts = contracts.where(quoted) if contracts else None
        terms = {"expiry": self._expiries(quoted, place, contracts), "strike": self._strikes(quoted, place, contracts)}
        terms["sign"] = self._signs(quoted, kind, terms) if kind else np.full(quoted.sum(), sign or np.nan)
        if contracts:
            terms["sign"] = contracts.merged("kind", terms["sign"], f"column {kind.name}" if kind else "its place")
        terms["sign"] = np.nan_to_num(terms["sign"])
        quotes = {field: column.where(quoted) for field, column in side.items()}
        if "bid" in quotes and "vol" not in quotes and quotes["bid"].text.str.endswith("%").any():
            side = {"bid_vol": side["bid"], "ask_vol": side["ask"]}
        elif prices := [quotes[field] for field in ("bid", "ask", "premium") if field in quotes]:
            if "vol" not in side or not prices[0].text.str.endswith("%").any():
                terms |= {"bid": numbers(prices[0]), "ask": numbers(prices[-1])}
            if "vol" not in side and quoted.any() and not terms["sign"].any():
                self.table.source.fault(
                    "nothing says which prices are of calls and which of puts; name that column with --column "
                    "kind=NAME. If they are vols, say --column bid_vol=NAME --column ask_vol=NAME"
                )
        whole: dict[str, Any] = {name: _spread(values, quoted) for name, values in terms.items()}
        vols = [column for field, column in side.items() if field.endswith("vol")]
        root = self.table.find("root", NAMES)
        roots = root.text.str.upper() if root else self.blocks.root
        if contracts:
            spelt = contracts.terms["root"].reindex(roots.index, fill_value="")
            roots = spelt.where(spelt != "", roots)
        return Strip(self.table.cells.index, vols=vols, root=roots.to_numpy(), is_other=is_other, **whole)

    def _expiries(self, quoted: Mask, place: int | None, contracts: Contracts | None) -> Floats:
        column, source = self._column("expiry", place), self.table.source
        column = column.where(quoted) if column else None
        first = column.text.head(1) if column else []
        if self.blocks.expiry and not any(is_tenor_or_date(cell) or looks_numeric(cell) for cell in first):
            column = self.blocks.expiry.where(quoted)  # a row's own cell may leave out the year
        if column is None and contracts is None:
            return np.full(quoted.sum(), self._only_expiry())
        values = years(column) if column else np.full(quoted.sum(), np.nan)
        if contracts and not source.wants("--date"):
            values = contracts.merged("expiry", values, f"column {column.name}" if column else "")
        _reject_gaps(column, contracts, "expiry")
        if source.reading.expiry and np.allclose(values, _option_years(self.table), rtol=0, atol=1e-3):
            source.reading.matched.add("--expiry")
        return values

    def _only_expiry(self) -> float:
        source = self.table.source
        source.reading.matched.add("--expiry")
        expiry = _option_years(self.table) if source.reading.expiry else np.nan
        if source.reading.expiry is None:
            source.fault("it has no column for expiry, unless --column expiry=NAME names one", "--expiry")
        if np.isnan(expiry) and source.reading.date is None:
            source.fault("an expiry that is a date needs --date, the day of the quotes", "--date")
        return expiry

    def _strikes(self, quoted: Mask, place: int | None, contracts: Contracts | None) -> Floats:
        column = self._column("strike", place)
        moneyness = None if column or contracts else self.table.find("moneyness", NAMES)
        if column or moneyness or not contracts:
            column = (column or moneyness or self.table.need("strike", NAMES)).where(quoted)
        if column is None:
            values = np.full(quoted.sum(), np.nan)
        elif moneyness:
            values = self.spot * fractions(column, "moneyness", _LARGEST_BARE_MONEYNESS)
        else:
            values = numbers(column)
            values = values * scales(self.spot).get(self.table.source.reading.across or "", 1.0)
            values = values / 1000 if self._is_in_thousandths(column, values) else values
        if column:
            column.reject(values <= 0, "is not above 0")
        _reject_gaps(column, contracts, "strike")
        return contracts.merged("strike", values, f"column {column.name}" if column else "") if contracts else values

    def _is_in_thousandths(self, column: Column, strikes: Floats) -> bool:
        """As OptionMetrics has them, unless someone has divided them already. No option costs twice the top strike."""
        keys = set(map(headers.key, self.table.headers))
        if self.table.source.reading.across or not (
            keys & {"cpflag", "bestoffer", "secid"} and np.all(strikes % 10 == 0)
        ):
            return False
        if self.spot > 0:
            return bool(strikes.size and strikes.min() > 10 * self.spot)
        asks = [numbers(self.table.column(i).on_trial()) for i in self._positions("ask")[:1]]
        return bool(asks and strikes.size and np.fmax.reduce(asks[0]) < 2 * strikes.max() / 1000)

    def _kind(self) -> Column | None:
        """By its name; or any column that holds nothing but calls and puts; or the lines that head each block."""
        found = self.table.positions("kind", NAMES)
        if "kind" in self.table.source.reading.columns:
            return self.table.find("kind", NAMES)
        for position in [*found, *self.table.heeded()]:
            words = self.table.column(position).where(slice(50)).text.str.lower()
            if words.isin(_KINDS).any() if position in found else words.str.fullmatch("calls?|puts?|[cp]e").all():
                return self.table.column(position)
        return self.blocks.kind or self.table.find("kind", NAMES)

    def _signs(self, quoted: Mask, kind: Column, terms: dict[str, Floats]) -> Floats:
        kind = kind.where(quoted)
        words, prices = kind.text.str.lower(), [*self._positions("premium"), *self._positions("ask")]
        signs = words.map(_KINDS).to_numpy(float)
        if np.isnan(signs).all() and (self.symbols or words.nunique() == 1):  # such as "European"
            return signs
        if np.isnan(signs).all() and words.nunique() == 2 and prices:  # codes such as 1 and 2
            price = numbers(self.table.column(prices[0]).where(quoted))
            sides = -np.sign(_steps(words.to_numpy(), terms["expiry"], terms["strike"], price))
            if sorted(sides) == [-1, 1]:
                return words.map(sides).to_numpy(float)
        kind.reject(np.isnan(signs) & ~(blank(kind) & bool(self.symbols)), "is neither a call nor a put")
        return signs


def _option_years(table: Table) -> float:
    """NaN for a date, while the day of the quotes is unknown."""
    column = Column.of_option("--expiry", table.source.reading.expiry, table.source.reading)
    value = years(column).item()
    column.reject(blank(column), "gives no value")
    if not column.source.wants("--date"):
        column.source.raise_faults()
    return value


def _reject_gaps(column: Column | None, contracts: Contracts | None, field: str) -> None:
    unspelt = ~contracts.gives(field) if contracts else True
    if column:
        column.reject(blank(column) & unspelt, "gives no value")
    elif contracts:
        contracts.column.reject(unspelt, "is not an option's symbol in any form that we know")


def _is_volume(column: Column) -> bool:
    """Beside prices, "Vol" over whole numbers counts the contracts traded."""
    cells = column.text[~blank(column)]
    is_short = re.fullmatch(r"(calls?|puts?|[cp]e?)?vol(calls?|puts?|[cp]e?)?1?", headers.key(column.header))
    counts = cells.str.fullmatch(r"(?i)\d+([.,]0+)?|[1-9]\d*([,. ]\d{2,3})*[,. ]\d{3}|[\d.,]+[km]|\D*")
    return bool(
        is_short and "%" not in column.header and counts.all() and not cells.str.fullmatch(r"\d\d\.\d{3}").all()
    )


def _with_words_blank(column: Column) -> Column:
    """Such as "<empty>", "++" and "#N/A Field Not Applicable". A formula that was never calculated stays."""
    if column.cells.dtype.kind in "fiu":
        return column
    return Column(column.header, column.cells.mask(column.text.str.fullmatch(r"#.*|[^0-9=]+"), ""), column.source)


def _are_no_options(kind: Column, strike: Column | None) -> Mask:
    """An exchange's file lists futures among its options."""
    is_other = kind.text.str.lower().str.fullmatch(_NO_OPTION).to_numpy(bool)
    return is_other | (blank(kind) & ~(numbers(strike.on_trial()) > 0)) if strike else is_other


def _spread(values: Floats, chosen: Mask) -> Floats:
    whole = np.full(len(chosen), np.nan)
    whole[chosen] = values
    return whole


def _steps(label: Any, expiry: Floats, strike: Floats, price: Any) -> pd.Series:
    """For each label, how many more times its price rises with the strike than falls."""
    rows = pd.DataFrame({"label": label, "expiry": np.nan_to_num(expiry), "strike": strike, "price": price})
    rows = rows[rows["price"] > 0].sort_values("strike")
    return np.sign(rows.groupby(["label", "expiry"])["price"].diff()).groupby(rows["label"]).sum()


def _fit_to_sides(strip: Strip) -> float:
    """Calls get cheaper as the strike rises, and puts dearer. Negative by as much as the worse side does not."""
    steps = _steps(strip.sign, strip.expiry, strip.strike, strip.ask)
    return min([0.0, *(-steps * steps.index)])
