"""The report on the races of the American engines."""

from bench.speed.americans.rows import DIVIDEND, RANGES, STRIKE
from bench.speed.duels import DuelRaces
from bench.views.document import Document
from bench.views.duels import duels_section, ranges


def document(record: DuelRaces) -> Document:
    rows = (
        f"Rows are calls and puts struck at {STRIKE:g}, drawn evenly from: {ranges(RANGES)}. In the races with cash, a "
        f"dividend of {DIVIDEND:g} every 91 days takes the place of the yield."
    )
    return duels_section("American options and cash dividends", record, rows)
