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
    from bench.desk.arbitrage import inspect_quotes
    from bench.desk.readers import read_quotes
    from bench.files.output import check_output, table_bytes
    from bench.plots.surface import draw
    from bench.views import report, terminal
    from bench.views.surface import document

    read = read_quotes(quotes, spot=spot, repo=repo, dividend=dividend, **vars(files))
    check_output(out, [quotes, repo, dividend], len(read.vols))
    report.prepare(out.parent)
    record, also = inspect_quotes(read), {out: table_bytes(read.to_frame(), out)}
    report.publish(out.parent, f"{out.stem}-report", record, document, draw(record, read), also)
    terminal.say(f"Wrote {out}")
