"""A surrogate as an ONNX graph, with its ranges, its encoding and its guard."""

from collections.abc import Sequence

import numpy as np

from models.graphs import Graph, Tensor
from models.kernels.surrogate import FORMS
from models.surrogates.networks import GUARD, Networks, is_trusted


def surrogate_graph(networks: Networks, outputs: Sequence[str], batched: bool = False) -> Graph:
    graph, heads = Graph(), np.array([*networks.heads.values()])
    lines = graph.stacked([_line(graph, networks, name) for name in networks.box.inputs])
    features = _features(networks, lines)
    members = graph.members(networks.architecture, heads.reshape(-1, heads.shape[-1]), features, batched)
    members = members.reshape(*heads.shape[:2], -1)
    means, answered = members.then("ReduceMean", axes=[1], keepdims=0), _inside(networks, lines)
    if GUARD in networks.heads:
        mean = means.take(len(outputs))
        squares = (members.take(len(outputs)) - mean).then("ReduceSumSquare", axes=[0], keepdims=0)
        answered &= is_trusted(mean, (squares / max(heads.shape[1] - 1, 1)).then("Sqrt"))
    values = [answered.pick(means.take(position), np.nan) for position in range(len(outputs))]
    for name, value in zip(outputs, values, strict=True):
        graph.output(name, value)
    return graph


def _line(graph: Graph, networks: Networks, name: str) -> Tensor:
    """A choice is its position, and an unknown one lies below them."""
    positions = networks.reader.positions.get(name)
    if positions is None:
        return graph.numbers(name)
    if isinstance(next(iter(positions)), str):
        return graph.words(name, positions)  # type: ignore[arg-type]
    options, counts = np.array([[*positions], range(1, len(positions) + 1)], float)[..., None]
    matches = graph.numbers(name).equals(options).pick(counts, 0)
    return matches.then("ReduceMax", axes=[0], keepdims=0) - 1


def _inside(networks: Networks, lines: Tensor) -> Tensor:
    limits = networks.limits[:, None]
    checks = [((lines >= limits["low"]) & (lines <= limits["high"])).cast("float32")]
    if limits["is_whole"].any():
        whole = lines.take(np.flatnonzero(limits["is_whole"]))
        checks.append(whole.equals(whole.then("Round")).cast("float32"))
    return lines.graph.joined(checks).then("ReduceMin", axes=[0], keepdims=0).cast("bool")


def _features(networks: Networks, lines: Tensor) -> Tensor:
    """Those of one form are made together, and then put back in order."""
    table, parts = networks.encoding, []
    for code in np.unique(table["form"]):
        form, chosen = FORMS[int(code)], table[table["form"] == code]
        part, shifts = lines.take(chosen["input"]), chosen["shift"][:, None]
        if form == "log":
            part = (part + shifts if shifts.any() else part).then("Log")
        parts.append(part.equals(shifts).cast() if form == "choice" else part)
    features, order = lines.graph.joined(parts), np.argsort(table["form"], kind="stable")
    scaled = (features - table["centre"][order, None]) * table["slope"][order, None]
    # The last step also keeps ONNX Runtime from merging a lone slope into a product, as a float32.
    return scaled.take(np.argsort(order))
