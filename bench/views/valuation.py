"""What `bench price` prints."""

import math

from bench.views.document import Document, Table
from bench.views.formats import count, money
from models.records import Record


def document(record: Record) -> Document:
    yield Table("Where each input came from", ["Input", "Source"], list(record["origins"].items()), labels=2)
    if record["checked"]:
        yield f"Checked, and found to change nothing: {record['checked']}."
    if record["unused"]:
        yield f"Kept, and not used: {record['unused']}."
    for theirs, now in record["renamed"].items():
        yield f"Your column {theirs!r} is kept as {now!r}."
    if not record["rates_in_usual_order"]:
        yield "The rates are not in the usual order, collateral <= repo <= funding. They are priced as given."
    noisy = "variance" in record["totals"][0]
    rows = [
        [
            total["csa"],
            count(total["rows"]),
            money(total["value"]),
            *([money(math.sqrt(total["variance"]))] if noisy else []),
            money(total["funding_adjustment"]),
        ]
        for total in record["totals"]
    ]
    headers = ["CSA", "Rows", "Value", *["Std error"] * noisy, "Funding adjustment"]
    yield Table(f"Totals by CSA, in currency, priced by {record['pricer']}", headers, rows)
    if unpriced := record["totals"][-1]["unpriced"]:
        yield f"Rows with no price, which the totals leave out: {count(unpriced)}."
    for column, counts in record["statuses"].items():
        if set(counts) != {"OK"}:
            yield f"{column}: {', '.join(f'{count(n)} {name}' for name, n in counts.items())}."
    if "EXTRAPOLATED" in record["statuses"]["status"]:
        yield "An EXTRAPOLATED row lies well beyond the quotes, and has the vol of the nearest one."
    if record["greeks"]:
        yield "Greeks are for one option: vega is per 1.00 of vol, a rho per 1.00 of its rate, and theta per year."
        yield "Rows with thresholds, fixings or barriers have none."
