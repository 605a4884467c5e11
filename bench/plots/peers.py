"""Throughput, thread scaling, and time to a given accuracy."""

from typing import Any

from bench.plots.canvas import canvas, png
from bench.speed.races import OURS, Races


def scaling(record: Races) -> bytes:
    figure, ((throughput, accuracy), (threads, key)) = canvas(2, 2, 7.4)
    curves: list[Any] = [*record.throughput, *record.time_to_accuracy]
    names = list(dict.fromkeys(name for point in curves for name in point.seconds))
    lines: dict[str, Any] = {}
    for colour, name in enumerate(names):
        style = {"color": f"C{colour}", "marker": ".", "linewidth": 2.5 if name == OURS else 1.2}
        sized = [(p.rows, p.rows / p.seconds[name]) for p in record.throughput if name in p.seconds]
        timed = [(p.accuracy, p.seconds[name]) for p in record.time_to_accuracy if name in p.seconds]
        for panel, points in ((throughput, sized), (accuracy, timed)):
            if points:
                (lines[name],) = panel.loglog(*zip(*points, strict=True), **style)
    throughput.set(xlabel="Rows in a call", ylabel="Rows a second", title="Closed form")
    accuracy.set(xlabel="Standard error, as a share of strike", ylabel="Seconds", title="Monte Carlo on one trade")
    accuracy.invert_xaxis()
    for marker, (name, seconds) in zip("os^v", record.threads.items(), strict=False):
        counts = list(map(int, seconds))
        threads.plot(counts, [seconds["1"] / s for s in seconds.values()], f"k{marker}-", fillstyle="none", label=name)
    threads.plot(counts, counts, ":", color="0.5", label="Perfect")
    threads.set(xlabel="Threads", ylabel="Speed-up", title="Our thread scaling", xticks=counts)
    threads.legend(fontsize=8)
    key.legend(lines.values(), lines, loc="center", title="Upper panels")
    key.axis("off")
    return png(figure)
