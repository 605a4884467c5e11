"""Time against error, for each method."""

from bench.plots.canvas import canvas, label, png
from bench.plots.peers import scaling
from bench.speed.races import TimingsWithPeers


def draw(record: TimingsWithPeers) -> dict[str, bytes]:
    figure, ((panel,),) = canvas(1, 1, 4.8, width=8)
    methods = record.sound
    names = list(dict.fromkeys(method.name for method in methods))
    for method in methods:
        timing = next(iter(method.surface.values()))
        colour, name = f"C{names.index(method.name)}", f"{label(method.name)}, {method.engine}"
        if timing.worst_error:
            marker = "s" if method.engine == "TensorFlow" else "o"
            panel.plot(1e3 * timing.median, timing.worst_error, marker, color=colour, markersize=9, label=name)
        else:
            panel.axvline(1e3 * timing.median, color=colour, label=f"{name} (no error)")
    panel.set(xscale="log", yscale="log", xlabel="Time for the surface (ms)", ylabel="Worst error (currency)")
    panel.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return {"surface.png": png(figure)} | ({"scaling.png": scaling(record.peers)} if record.peers else {})
