from pathlib import Path
from typing import Annotated

import typer

from bench.commands import options


def surface(
    quotes: Annotated[Path, typer.Argument(help="Implied vols: long, wide or a chain.", exists=True, dir_okay=False)],
    files: options.FileOptions,
    out: Annotated[Path, options.option("The cleaned quotes; a report and a plot go beside them.", "FILE")] = (
        options.REPORTS / "surface.csv"
    ),
    spot: options.Spot = None,
    repo: options.Repo = None,
    dividend: options.Dividend = None,
) -> None:
    """Clean a file of vol quotes, and look for arbitrage in it. Forwards assume zero carry unless it is given."""
    import pandas as pd

    from bench.desk.arbitrage import inspect_quotes
    from bench.files.curves import read_rates
    from bench.files.numbers import option_spot
    from bench.files.output import check_output, table_bytes
    from bench.files.quotes import FIELDS, read_quotes
    from bench.plots.surface import draw
    from bench.views import report, terminal
    from bench.views.surface import document

    reading = files.reading(FIELDS)
    carry = {"repo": 0.0, "dividend": 0.0} | read_rates(reading, repo=repo, dividend=dividend)
    read = read_quotes(quotes, option_spot(spot, reading), reading, **carry)
    reading.check_matched()
    check_output(out, [quotes, repo, dividend], len(read.surface.vols))
    report.prepare(out.parent)
    record = inspect_quotes(read, **carry)
    cleaned = pd.DataFrame({"expiry": read.surface.expiries, "strike": read.surface.strikes, "vol": read.surface.vols})
    also = {out: table_bytes(cleaned, out)}
    report.publish(out.parent, f"{out.stem}-report", record, document, draw(record, read.surface), also)
    terminal.say(f"Wrote {out}")
