"""What `bench price` prints."""

from collections.abc import Mapping

from bench.desk.priced_book import PricedBook
from bench.files.book_cells import BookCells
from bench.views.calibration import conclusion
from bench.views.document import Document, Table
from bench.views.formats import UNUSUAL_RATES, count, money
from pricing import RoughBergomi
from pricing.dynamics.names import name_of


def document(priced: PricedBook, cells: BookCells, renamed: Mapping[str, str]) -> Document:
    yield Table("Where each input came from", ["Input", "Source"], list(cells.origins.items()), labels=2)
    yield from dict.fromkeys(cells.table.source.reading.notes)
    if checked := sorted(cells.checked - cells.parsed.keys()):
        yield f"Checked, and found to change nothing: {cells.table.listed(checked)}."
    if unused := cells.unused():
        yield f"Kept, and not used: {cells.table.listed(unused)}."
    for theirs, now in renamed.items():
        yield f"Your column {theirs!r} is kept as {now!r}."
    if not priced.rates_in_usual_order:
        yield UNUSUAL_RATES
    if rows := [[name, product, count(n)] for name, its in priced.dynamics.items() for product, n in its.items()]:
        yield Table("The dynamics that marks each row", ["Dynamics", "Product", "Rows"], rows, labels=2)
    yield from map(conclusion, priced.calibrations)
    rows = [
        [
            total.csa,
            count(total.rows),
            money(total.value),
            *([] if total.std_error is None else [money(total.std_error)]),
            money(total.funding_adjustment),
        ]
        for total in priced.totals
    ]
    headers = ["CSA", "Rows", "Value", *["Std error"] * (priced.totals[0].std_error is not None), "Funding adjustment"]
    yield Table(f"Totals by CSA, in currency, priced by {priced.pricer}", headers, rows)
    if unpriced := priced.totals[-1].unpriced:
        yield f"Rows with no price, which the totals leave out: {count(unpriced)}."
    for column, counts in priced.statuses.items():
        if set(counts) != {"OK"}:
            yield f"{column}: {', '.join(f'{count(n)} {name}' for name, n in counts.items())}."
    yield from priced.doubts
    if priced.has_greeks:
        yield "Greeks are for one option: vega is per 1.00 of vol, a rho per 1.00 of its rate, and theta per year."
        yield (
            "Rows with thresholds, fixings or barriers have none"
            + ", nor have those under rough Bergomi" * (name_of(RoughBergomi) in priced.dynamics)
            + "."
        )
