"""Pairs a model's outputs with the reference's, and gives each its tolerance."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from models.typed import plain_key
from models.validation.findings import checked_tolerance

EVERY_OTHER = "*"


@dataclass(frozen=True)
class Outputs:
    """The model's, in its order."""

    names: tuple[str, ...]
    lines: list[int]  # of each among the reference's outputs
    aliases: dict[str, int]

    def position(self, name: str, where: str) -> int:
        if plain_key(name) not in self.aliases:
            raise ValueError(f"{where} names {name!r}, and the outputs are {', '.join(self.names)}")
        return self.aliases[plain_key(name)]

    def tolerances(self, given: Mapping[str, float]) -> dict[str, float]:
        own = {self.position(name, "a tolerance"): value for name, value in given.items() if name != EVERY_OTHER}
        if EVERY_OTHER not in given and (left := [name for line, name in enumerate(self.names) if line not in own]):
            raise ValueError(f"the output {left[0]} has no tolerance")
        return {name: own.get(line) or given[EVERY_OTHER] for line, name in enumerate(self.names)}


def read_tolerances(given: Any) -> dict[str, float]:
    """One number, or one for each output by name, where "*" stands for the rest."""
    if given is None:
        raise ValueError("a tolerance must be given with a reference: the worst error allowed, in the function's units")
    table = given if isinstance(given, Mapping) else {EVERY_OTHER: given}
    return {name: checked_tolerance("the value" if name == EVERY_OTHER else name, x) for name, x in table.items()}


def paired(model: tuple[str, ...], reference: tuple[str, ...]) -> Outputs:
    """By name; or else by position, if they are as many and no name says otherwise."""
    ours, theirs = [*map(plain_key, model)], [*map(plain_key, reference)]
    crossed = any(name in theirs and theirs.index(name) != line for line, name in enumerate(ours))
    if set(ours) <= set(theirs) and (len(ours) == len(theirs) or not _are_unnamed(model)):
        lines = [theirs.index(name) for name in ours]
    elif len(ours) == len(theirs) and not crossed:
        lines = list(range(len(ours)))
    else:
        raise ValueError(
            f"the model's outputs ({', '.join(model)}) do not match the reference's ({', '.join(reference)}); "
            "give them the same names, or as many in the same order"
        )
    names = model if _are_unnamed(reference) else tuple(reference[line] for line in lines)
    aliases = {name: place for place, line in enumerate(lines) for name in (ours[place], theirs[line])}
    return Outputs(names, lines, aliases)


def _are_unnamed(outputs: tuple[str, ...]) -> bool:
    return all(re.fullmatch(r"value(_\d+)?", name) for name in outputs)
