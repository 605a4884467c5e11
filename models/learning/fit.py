"""`models.fit`, and the folder that it works in."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from models import store
from models.atomic import write_files
from models.box import Box
from models.domain import Fields
from models.functions import journal
from models.functions.domain_file import read_declaration
from models.functions.labeller import Labeller
from models.functions.labels import Labels
from models.functions.pools import Cluster
from models.learning import plan
from models.learning.learner import learn
from models.learning.sources import Function, Source, Table
from models.progress import Progress, silent
from models.recipes import LIMITS
from models.store import ModelError
from models.surrogates import folder as surrogates
from models.surrogates.fallback import check_fallback
from models.surrogates.surrogate import Surrogate
from models.training.checkpoints import read_arrays
from models.training.folder import CHECKPOINTS, holding
from pricing.inputs.fields import whole_number

SAMPLES = 4_096


def fit(
    function: Any,
    inputs: Mapping[str, Any] | Box | str | os.PathLike[str],
    *,
    samples: int | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    fallback: Any = None,
    workers: Cluster | int | None = None,
    timeout: float | None = None,
    progress: Progress = silent,
) -> Surrogate:
    """Learns a function of named inputs, or the Labels of `bench.read_labels`, with nothing to tune.

    `inputs` gives each name its ends, a `range` of whole numbers or a list of choices; or it is a TOML file of them.
    The function takes them as keywords, in arrays or one row at a time, and is asked for at most `samples` rows: 4,096
    by default. With a folder `out`, labels are saved as they come, the same call resumes, more `samples` build on
    those there, and `models.load(out)` gives the surrogate back. `workers` is the number of processes that call the
    function, by default one for each core, and `timeout` the seconds after which a row has hung.

    >>> def bond(rate, years):
    ...     return (1 + rate) ** -years
    >>> surrogate = fit(bond, {"rate": (0.0, 0.1), "years": range(1, 11)}, samples=128, workers=0)
    >>> surrogate(rate=[0.05, 0.2], years=2).to_frame()[["value", "status"]].round(3)
       value   status
    0  0.907       OK
    1    NaN  OUTSIDE
    """
    box, seed = read_declaration(inputs).box, whole_number("seed", seed, *LIMITS["seed"])
    if all(box.levels(name) == 1 for name in box.inputs):
        raise ValueError("every input is fixed, so there is nothing to learn")
    if fallback is not None:
        check_fallback(fallback, box)
    folder = None if out is None else Path(out)
    if isinstance(function, Labels):
        if samples is not None:
            raise ValueError("samples caps the rows that a function is asked for; a table's are all used")
        surrogate = _of_table(Table(box, function, seed), box, seed, folder, progress)
    else:
        budget = whole_number(
            "samples", SAMPLES if samples is None else samples, plan.FEWEST_SAMPLES, plan.MOST_SAMPLES
        )
        surrogate = _of_function(function, box, budget, seed, folder, progress, workers=workers, timeout=timeout)
    return replace(surrogate, fallback=fallback)


def _of_table(table: Table, box: Box, seed: int, folder: Path | None, progress: Progress) -> Surrogate:
    with _working_in(folder) as earlier:
        if earlier and _is_same(earlier, box, table.samples, seed) and earlier.record.fingerprint == table.fingerprint:
            return earlier
        if earlier or (folder and (folder / journal.FILE).exists()):
            raise ModelError(f"{folder} holds the work of another function, table or seed. Choose another folder")
        return _learnt(table, box, seed, folder, progress)


def _of_function(
    function: Any, box: Box, samples: int, seed: int, folder: Path | None, progress: Progress, **settings: Any
) -> Surrogate:
    with _working_in(folder) as earlier:
        if folder and earlier and not (folder / journal.FILE).exists():
            raise ModelError(f"{folder} holds a surrogate, but no labels of a function. Choose another folder")
        with Labeller(function, box, budget=samples, folder=folder, progress=progress, **settings) as labeller:
            if earlier and _is_same(earlier, box, samples, seed):
                return earlier
            inherited = _inherited(labeller, samples, seed, folder) if folder else None
            return _learnt(Function(labeller, box, samples, seed, inherited), box, seed, folder, progress)


def _is_same(earlier: Surrogate, box: Box, samples: int, seed: int) -> bool:
    return (earlier.box, earlier.record.samples, earlier.model.recipe.seed) == (box, samples, seed)


def _inherited(labeller: Labeller, samples: int, seed: int, folder: Path) -> Fields:
    """The rows that runs with other settings paid for, as they stood when this one first began."""
    path = folder / CHECKPOINTS / f"inherited-{samples}-{seed}.npz"
    if (stored := read_arrays(path)) is None:
        known = labeller.known()
        if known and labeller.spent > (most := samples - plan.held_out(samples)):
            raise ModelError(
                f"{labeller.spent:,} rows have been asked for in {folder}, and {samples:,} samples leave room for only "
                f"{most:,} beside a fresh test. Give the samples and seed of that run, more samples, or another folder"
            )
        stored = {f"input {name}": line for name, line in known.fields.items()} if known else {}
        write_files({path: store.npz_bytes(stored)})
    return {name.removeprefix("input "): line for name, line in stored.items()}


def _learnt(source: Source, box: Box, seed: int, folder: Path | None, progress: Progress) -> Surrogate:
    surrogate = learn(source, box, seed, folder and folder / CHECKPOINTS, progress)
    surrogate = replace(
        surrogate, record=msgspec.structs.replace(surrogate.record, is_of_table=isinstance(source, Table))
    )
    if folder:
        surrogates.save(surrogate, folder)
        shutil.rmtree(folder / CHECKPOINTS)
    return surrogate


@contextlib.contextmanager
def _working_in(folder: Path | None) -> Iterator[Surrogate | None]:
    """Keeps other runs out, and gives any surrogate that is there."""
    if folder is None:
        yield None
        return
    with holding(folder, signs=(journal.FILE, f"{CHECKPOINTS}/stage-*.npz")):
        yield surrogates.read(folder) if (folder / store.MANIFEST).exists() else None
