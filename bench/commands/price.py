import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.commands import options
from bench.commands.options import option
from models.validation.verdict import EXIT_CODES, INCONCLUSIVE


def _term(help: str, metavar: str = "X") -> Any:
    return option(help, metavar, panel="For rows that do not give their own")


def price(
    book: Annotated[Path, typer.Argument(help="A CSV, xlsx or Parquet file of trades.", exists=True, dir_okay=False)],
    out: Annotated[Path, option("The priced book: .csv, .xlsx or .parquet.", "FILE")],
    files: options.FileOptions,
    pricer: Annotated[
        str, option("auto, closed-form, monte-carlo, pde, a shipped model, a folder or file.py:object.", "P")
    ] = "auto",
    paths: options.Paths = 500_000,
    seed: options.Seed = 0,
    greeks: Annotated[bool, option("Add the Greeks.", None, "--greeks")] = False,
    implied_vol: Annotated[bool, option("Add the vol that a premium column implies.", None, "--implied-vol")] = False,
    spot: options.Spot = None,
    vol: Annotated[str | None, option("One vol for all rows: 0.25 or 25%.", "X", panel="Market")] = None,
    quotes: options.Quotes = None,
    repo: options.Repo = None,
    collateral: options.Collateral = None,
    funding: options.Funding = None,
    dividend: options.Dividend = None,
    strike: Annotated[str | None, _term("In the currency of spot.")] = None,
    expiry: Annotated[str | None, _term("Years, a tenor such as 6M, or a date.")] = None,
    kind: Annotated[str | None, _term("call or put.")] = None,
    csa: Annotated[str | None, _term("zero, full, or the share that is collateralised.")] = None,
    quantity: Annotated[str | None, _term("Negative for a short position; 1 if not given.")] = None,
    multiplier: Annotated[str | None, _term("Options in one contract; 1 if not given.")] = None,
    threshold: Annotated[str | None, _term("The value above which they post collateral.")] = None,
    own_threshold: Annotated[str | None, _term("Ours, if it differs; inf if we never post.")] = None,
    fixings: Annotated[str | None, _term("Makes the rows Asians.", "N")] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Price a book of options. Each input comes from a column or an option; no rate or CSA is guessed.

    If some rows get no price, the book is still written, and the exit code is 3.
    """
    given = locals()
    from bench.commands import cluster
    from bench.desk.valuation import Choice, value_book
    from bench.files.book import Book
    from bench.files.book_columns import FIELDS as BOOK_FIELDS
    from bench.files.output import check_output, table_bytes, with_results
    from bench.files.positions import read_positions
    from bench.files.quotes import FIELDS
    from bench.views import report, terminal
    from bench.views.valuation import document
    from models.atomic import write_files
    from pricing import Runner

    check_output(out, [book, quotes, repo, collateral, funding, dividend])
    with terminal.progress() as progress, cluster.connect(scheduler) as workers:
        reading = files.reading(dict.fromkeys(BOOK_FIELDS + FIELDS))
        read = Book(book, reading, {field: given.get(field) for field in BOOK_FIELDS})
        check_output(out, [], read.rows)
        positions = read_positions(read, quotes, implied_vol)
        reading.check_matched()
        report.prepare(out.parent)
        runner = Runner(executor=workers.executor if workers else None, progress=functools.partial(progress, "Pricing"))
        added, record = value_book(positions, Choice(pricer, paths, seed, runner), greeks)
    frame, renamed = with_results(read, added, typed=out.suffix.lower() != ".csv")
    write_files({out: table_bytes(frame, out)})
    left = {"checked": sorted(read.checked - read.parsed.keys()), "unused": read.unused()}
    listed = {name: read.table.listed(positions) if positions else "" for name, positions in left.items()}
    about = {"greeks": greeks, "origins": read.origins, "renamed": renamed, **listed}
    terminal.show(document(record | about))
    terminal.say(f"\nWrote {out}")
    if record["totals"][-1]["unpriced"]:
        raise typer.Exit(EXIT_CODES[INCONCLUSIVE])
