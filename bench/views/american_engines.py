"""The report on the races of the American engines."""

from bench.speed.americans.races import AmericanRaces
from bench.speed.americans.rows import DIVIDEND, RANGES, STRIKE
from bench.views.document import Document, Heading, Note
from bench.views.peers import race_table, ratio_table


def document(record: AmericanRaces) -> Document:
    yield Heading("Timing: American options and cash dividends", 1)
    ranges = ", ".join(f"{name} {low:g} to {high:g}" for name, (low, high) in RANGES.items())
    yield (
        "One thread against one. Each peer takes its cheapest setting that meets the accuracy in the title, if it has "
        "a choice. We then take our cheapest that is at least as accurate as the peer turned out to be."
    )
    if record.missing:
        yield f"Not installed, so not timed: {', '.join(record.missing)}."
    versions = "".join(f" {name} {version}." for name, version in record.versions.items())
    yield Note(
        f"Rows are calls and puts struck at {STRIKE:g}, drawn evenly from: {ranges}. In the races with cash, a "
        f"dividend of {DIVIDEND:g} every 91 days takes the place of the yield. Our calls build and check their inputs; "
        f"a peer's are prepared beforehand. Times are warm medians, ± half the interquartile range.{versions}"
    )
    yield from ratio_table(record.races.values())
    for race in record.races.values():
        yield from race_table(race)
