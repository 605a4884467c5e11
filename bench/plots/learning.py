"""Where a surrogate's errors lie."""

from bench.plots.by_input import by_input_figure
from bench.views.learning import figures
from models.surrogates.record import Learnt


def draw(learnt: Learnt) -> dict[str, bytes]:
    drawn = {file: by_input_figure(learnt.accuracy[output].by_input) for output, file in figures(learnt).items()}
    return {file: figure for file, figure in drawn.items() if figure}
