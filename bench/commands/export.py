from pathlib import Path
from typing import Annotated

import typer

from bench.commands.options import option


def export(
    model: Annotated[str, typer.Argument(help="A shipped name or a model folder.")],
    out: Annotated[Path, option("The .onnx or .keras file to write.", "FILE")],
    head: Annotated[str | None, option("For a paper model in Keras: zero or full.", "CSA")] = None,
) -> None:
    """Write a model as an ONNX file (raw inputs in, values out) or a Keras file."""
    import models
    from bench.views import terminal

    loaded = models.load(model)
    if head is None:
        loaded.export(out)
    elif isinstance(loaded, models.Surrogate):
        raise ValueError("a surrogate is exported whole, so it takes no --head")
    else:
        loaded.export(out, head)
    terminal.say(f"Wrote {out}")
