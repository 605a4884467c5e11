"""Says how to narrow a domain so that it leaves out the points with no value."""

from collections.abc import Iterator

import numpy as np

from models.box import Box
from models.domain import Points


def narrowing(box: Box, bad: Points, good: Points) -> str:
    """The change to one input that keeps the most good points, as a sentence that follows another; or nothing."""
    kept, words = max(_cuts(box, bad, good), default=(0.0, ""))
    return f". With {words} in the domain file, they would all be left out" if kept else ""


def _cuts(box: Box, bad: Points, good: Points) -> Iterator[tuple[int, str]]:
    for name, options in box.choices.items():
        left = [option for option in options if not (bad.fields[name] == option).any()]
        words = ", ".join(f'"{one}"' if isinstance(one, str) else str(one).lower() for one in left)
        yield int(np.isin(good.fields[name], left).sum()), f"{name} = {{choice = [{words}]}}"
    for name, (low, high, _) in box.ranges.items():
        fences = np.array([-np.inf, *np.unique(bad.fields[name]), np.inf])
        line = good.fields[name][~np.isin(good.fields[name], fences)]
        if np.unique(line).size > 1:
            stretch = np.searchsorted(fences, line)
            inside = line[stretch == np.bincount(stretch).argmax()]
            # Inwards to a round number, since the very edge of the trouble is not known.
            step = 1 if name in box.whole else 10 ** np.floor(np.log10((high - low) / 100))
            least = low if inside.min() == low else np.ceil(inside.min() / step) * step
            most = high if inside.max() == high else np.floor(inside.max() / step) * step
            if least < most:
                ends = f"[{least:.12g}, {most:.12g}]"
                yield len(inside), f"{name} = {{whole = {ends}}}" if name in box.whole else f"{name} = {ends}"
