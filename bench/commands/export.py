from pathlib import Path
from typing import Annotated

import typer

from bench.commands.options import option


def export(
    model: Annotated[str, typer.Argument(help="A shipped name or a model folder.")],
    out: Annotated[Path, option("The .keras file to write.", "FILE")],
    head: Annotated[str | None, option("For a paper model: zero or full.", "CSA")] = None,
) -> None:
    """Write a model as a Keras file."""
    import models
    from bench.views import terminal

    models.load(model).export(out, head)
    terminal.say(f"Wrote {out}")
