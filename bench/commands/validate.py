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
    from models.validation import sign_off

    optional = options.pairs("--also", also, sign_off.OPTIONAL_TOLERANCES)
    report.prepare(out)
    with terminal.progress() as progress:
        found = sign_off.validate(
            model, tolerance, also=optional, domain=domain, product=product, points=points, seed=seed, progress=progress
        )
        files = {} if found.fault else draw(found)
    if found.worst_trades:
        files["worst.csv"] = book_bytes(found.worst_trades)
    name = "validate-" + slug(Path(model).resolve().name.replace(".py:", "-"))
    report.publish(out, name, found, lambda stored: document(stored, name), files)
    raise typer.Exit(EXIT_CODES[found.verdict])
