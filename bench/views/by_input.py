"""Where the errors lie, by input."""

from bench.views.document import Table
from bench.views.formats import scientific
from models.functions.by_input import ByInput, Stretch


def by_input_table(title: str, errors: ByInput, most: int | None = None) -> Table:
    """A row for each of the `most` inputs along which the RMSE changes most."""
    rows = []
    for name, stretches in errors.items():
        if seen := [stretch for stretch in stretches if stretch.rows]:
            least, *_, largest = sorted(seen * 2, key=lambda stretch: stretch.rmse or 0.0)
            worst = max(seen, key=lambda stretch: stretch.worst or 0.0)
            cells = [
                name,
                stretch_in_words(largest),
                stretch_in_words(worst),
                *map(scientific, (least.rmse, largest.rmse)),
            ]
            rows.append(((largest.rmse or 0.0) - (least.rmse or 0.0), cells))
    headers = ["Input", "RMSE is largest at", "Worst error at", "Least RMSE", "Largest"]
    return Table(title, headers, [cells for _, cells in sorted(rows, key=lambda row: -row[0])][:most], labels=3)


def stretch_in_words(stretch: Stretch) -> str:
    ends = dict.fromkeys((stretch.low, stretch.high))
    return " to ".join(str(end) if isinstance(end, str | bool) else _short(end) for end in ends)


def _short(number: float) -> str:
    return f"{number:,.0f}" if 1_000 <= abs(number) < 1e12 else f"{number:.4g}"
