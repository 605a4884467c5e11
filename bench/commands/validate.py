import math
from pathlib import Path
from typing import Annotated

import typer

from bench.commands import options
from bench.commands.options import option
from models.validation.verdict import EXIT_CODES

DomainFile = Annotated[
    Path | None, option("TOML ranges, in place of the model's own or the default.", "FILE", exists=True, dir_okay=False)
]


def validate(
    model: Annotated[str, option("A shipped name, a model folder or file.py:object.", "M")],
    tolerance: Annotated[float, option("The worst price error allowed, as a share of strike.", "X")] = 1e-4,
    also: Annotated[
        list[str] | None, option("Let a Greek or hedging decide too: delta=1e-4, hedging=1e-5.", "NAME=X")
    ] = None,
    domain: DomainFile = None,
    product: options.ProductName = None,
    points: Annotated[int | None, option("Sobol points; 1,048,576 for Europeans.", "N", min=1_024, max=2**24)] = None,
    seed: options.Seed = 0,
    out: options.Out = options.REPORTS,
) -> None:
    """Sign off a model over its whole domain: errors, the worst case, arbitrage, Greeks and hedging."""
    from bench.files.output import book_bytes
    from bench.plots.validation import draw
    from bench.views import report, terminal
    from bench.views.formats import slug
    from bench.views.validation import document
    from models.validation import pricers
    from models.validation.domain_file import scope_of
    from models.validation.sign_off import OWN_TOLERANCES, sign_off

    given = {"price": tolerance, **options.pairs("--also", also, OWN_TOLERANCES)}
    tolerances = {name: checked_tolerance(name, value) for name, value in given.items()}
    report.prepare(out)
    with terminal.progress() as progress:
        progress("Loading the model", 0)
        candidate = pricers.load(model)
        tested = pricers.product_of([candidate], product)
        scope = scope_of(candidate, tested, domain)
        record, profits = sign_off(candidate, scope, tolerances, points or tested.points, seed, progress)
        files = draw(record, profits) if "fault" not in record else {}
    if record.get("worst_trades"):
        files["worst.csv"] = book_bytes(record["worst_trades"])
    name = slug(Path(model).resolve().name.replace(".py:", "-"))
    report.publish(out, f"validate-{name}", record, document, files)
    raise typer.Exit(EXIT_CODES[record["verdict"]])


def checked_tolerance(name: str, value: object) -> float:
    try:
        if 0 < (number := float(str(value))) < math.inf:
            return number
    except ValueError:
        pass
    raise ValueError(f"the tolerance for {name} must be a number above 0, but it is {value!r}")
