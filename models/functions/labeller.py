"""Asks a user's function for labels, within a budget of rows."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from models.box import Box
from models.domain import Fields
from models.functions.labels import Labels, joined
from models.functions.loading import load_object
from models.progress import Progress, silent


class Labeller:
    def __init__(
        self,
        function: Any,
        box: Box,
        *,
        budget: int,
        folder: Path | None = None,
        workers: Any = None,
        progress: Progress = silent,
        timeout: float | None = None,
    ) -> None:
        self.name = function if isinstance(function, str) else getattr(function, "__name__", type(function).__name__)
        self._function = load_object(function) if isinstance(function, str) else function
        self.left, self.fingerprint = budget, ""
        self._parts: list[Labels] = []

    def __enter__(self) -> "Labeller":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def known(self) -> Labels | None:
        return joined(self._parts) if self._parts else None

    def label(self, fields: Fields) -> Labels:
        fields, start = {name: line[: self.left] for name, line in fields.items()}, time.perf_counter()
        rows = len(next(iter(fields.values())))
        values = np.array(self._function(**fields), float).T.reshape(-1, rows)
        self.left -= rows
        outputs = ("value",) if len(values) == 1 else tuple(f"value_{i}" for i in range(len(values)))
        fault = np.where(np.isfinite(values).all(axis=0), "", "gave NaN").astype(object)
        seconds = np.full(rows, (time.perf_counter() - start) / rows)
        self._parts.append(Labels(fields, outputs, values, np.zeros_like(values), fault, seconds))
        return self._parts[-1]
