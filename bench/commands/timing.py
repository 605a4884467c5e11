from typing import Annotated

import typer

from bench.commands import options
from models.validation.verdict import EXIT_CODES


def timing(
    peers: Annotated[
        bool, options.option("Also race the other libraries that are installed.", None, "--peers")
    ] = False,
    american_engines: Annotated[
        bool, options.option("Only race the engines for Americans and cash dividends.", None, "--american-engines")
    ] = False,
    model: options.Models = None,
    product: options.ProductName = None,
    paths: options.Paths = 500_000,
    rounds: Annotated[int, options.option("Timed samples of each method.", "N", min=3, max=1000)] = 15,
    first_call: Annotated[bool, options.option("Also time the first price in a new process.")] = True,
    out: options.Out = options.REPORTS,
) -> None:
    """Time one trade and the 10,000-point surface by every method, with each one's error beside it."""
    from msgspec.structs import asdict

    from bench.paper.timing import run_timing
    from bench.plots.timing import draw
    from bench.speed.americans.races import run_races
    from bench.speed.races import TimingsWithPeers, run_peers
    from bench.views import american_engines as engines_view
    from bench.views import report, terminal
    from bench.views.timing import document
    from models.validation import pricers

    report.prepare(out)
    if american_engines:
        if peers or model or product:
            raise ValueError("--american-engines runs alone; leave out --peers, --model and --product")
        with terminal.progress() as progress:
            races = run_races(rounds, progress)
        report.publish(out, "timing-american-engines", races, engines_view.document)
        return
    with terminal.progress() as progress:
        progress("Loading the models", 0)
        candidates = pricers.candidates(model, product)
        tested = pricers.product_of(candidates, product)
        timings = run_timing(tested, candidates, paths, rounds, first_call, progress)
        record = TimingsWithPeers(**asdict(timings), peers=run_peers(rounds, progress) if peers else None)
    report.publish(out, tested.report("timing"), record, document, draw(record))
    raise typer.Exit(EXIT_CODES[record.verdict])
