from pathlib import Path
from typing import Annotated

from bench.commands import options
from bench.commands.options import option


def race(
    case: Annotated[list[str] | None, option("A pricer to learn; repeatable. By default, all seven.", "NAME")] = None,
    samples: Annotated[list[int] | None, option("Labels; repeatable. By default, 4096 and 8192.", "N")] = None,
    work: Annotated[Path, option("Folder for each result, from which a run resumes.", "DIR")] = Path("runs/race"),
    out: options.Out = options.REPORTS,
) -> None:
    """Race `bench learn` against a Keras MLP, a Gaussian process and a Chebyshev tensor, on as many labels."""
    from bench.plots.race import draw
    from bench.speed.learning.cases import cases_named
    from bench.speed.learning.race import run_race, sizes_of
    from bench.views import report, terminal
    from bench.views.race import document

    cases, sizes = cases_named(case), sizes_of(samples)
    for folder in (out, work):
        report.prepare(folder)
    with terminal.progress() as progress:
        record = run_race(cases, sizes, work, progress)
    report.publish(out, "race", record, document, draw(record))
