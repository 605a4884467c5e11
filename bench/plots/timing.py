"""Time against error, for each method."""

from bench.plots.canvas import canvas, label, png
from bench.plots.peers import scaling
from bench.speed.races import TimingsWithPeers


def draw(record: TimingsWithPeers) -> dict[str, bytes]:
    figure, ((panel,),) = canvas(1, 1, 4.8, width=9)
    methods = record.sound
    names = list(dict.fromkeys(method.name for method in methods))
    for method in methods:
        time, error = 1e3 * method.seconds("surface"), max(case.worst_error or 0 for case in method.surface.values())
        colour, name = f"C{names.index(method.name)}", f"{label(method.name)}, {method.engine}"
        if error:
            marker = "s" if method.engine == "TensorFlow" else "o"
            panel.plot(time, error, marker, color=colour, markersize=9, label=name)
        else:
            panel.axvline(time, color=colour, label=f"{name} (no error)")
    panel.set(xscale="log", yscale="log", xlabel="Time for the surface (ms)", ylabel="Worst error (currency)")
    panel.tick_params("x", which="minor", labelrotation=60)  # labelled when the times span a decade or less
    panel.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return {"surface.png": png(figure)} | ({"scaling.png": scaling(record.peers)} if record.peers else {})
