"""The unit of training work: one epoch of one network, as a function from checkpoint to checkpoint."""

import functools
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from models.architecture import Architecture
from models.features import FEATURE_MAPS
from models.model import Member
from models.recipes import VALIDATION_SHARE, Recipe
from pricing.batch import Batch

if TYPE_CHECKING:
    from models.tf.optimiser import Optimiser

# The optimiser's state, the best parameters so far, the losses by epoch, and the processor seconds spent.
Checkpoint: TypeAlias = dict[str, NDArray[Any]]
Rows: TypeAlias = NDArray[np.int64]

_HISTORY = ("best", "training_loss", "validation_loss", "seconds")
_PROBE_SECONDS = 0.5


@dataclass(frozen=True)
class Job:
    """One network to train."""

    recipe: Recipe
    head: str
    index: int = 0

    @property
    def name(self) -> str:
        return self.recipe.member_name(self.head, self.index)

    @property
    def seed(self) -> int:
        """It does not depend on the number of members, so an ensemble can grow."""
        head = FEATURE_MAPS[self.recipe.features].heads.index(self.head)
        place = 0 if self.recipe.members == 1 else self.index + 1
        return int(np.random.SeedSequence([self.recipe.seed, head, place]).generate_state(1)[0])

    def rows(self) -> tuple[Rows, Rows]:
        """Training and validation rows. The split comes before the bootstrap, so nothing leaks."""
        samples = self.recipe.samples
        training, validation = np.split(np.arange(samples), [samples - round(VALIDATION_SHARE * samples)])
        if self.recipe.members > 1:
            training = np.random.default_rng([self.seed, 0, 1]).choice(training, len(training))
        return training, validation

    def is_done(self, checkpoint: Checkpoint | None) -> bool:
        return epochs_done(checkpoint) == self.recipe.epochs

    def member(self, checkpoint: Checkpoint) -> Member:
        best, training_loss, validation_loss, seconds = (checkpoint[name] for name in _HISTORY)
        return Member(best, self.seed, training_loss.tolist(), validation_loss.tolist(), round(float(seconds), 1))


def epochs_done(checkpoint: Checkpoint | None) -> int:
    return 0 if checkpoint is None else len(checkpoint["validation_loss"])


@functools.lru_cache(maxsize=2)
def dataset(features: str, head: str, samples: int, seed: int, dtype: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The feature matrix, by row, and the targets."""
    feature_map = FEATURE_MAPS[features]
    trade, market = feature_map.sample(head, samples, seed)
    mapped = feature_map.features(Batch(trade, market))
    targets = (feature_map.reference.price(trade, market).price - mapped.offset) / mapped.scale
    return np.ascontiguousarray(mapped.matrix.T, dtype), targets.astype(dtype)


@functools.lru_cache(maxsize=2)
def _optimiser(name: str, architecture: Architecture, batch_size: int | None) -> "Optimiser":
    from models.tf.adam import Adam
    from models.tf.levenberg_marquardt import LevenbergMarquardt

    return {"adam": Adam, "levenberg-marquardt": LevenbergMarquardt}[name](architecture, batch_size)


def _tools(job: Job) -> tuple["Optimiser", NDArray[Any], NDArray[Any]]:
    recipe = job.recipe
    optimiser = _optimiser(recipe.optimiser, recipe.architecture, recipe.batch_size)
    return optimiser, *dataset(recipe.features, job.head, recipe.samples, recipe.seed, recipe.architecture.dtype)


def _first_checkpoint(job: Job, optimiser: "Optimiser") -> Checkpoint:
    from models.tf.network import initial_parameters

    parameters = initial_parameters(job.recipe.architecture, job.seed)
    history = (parameters, np.empty(0), np.empty(0), np.array(0.0))
    return optimiser.start(parameters) | dict(zip(_HISTORY, history, strict=True))


def run_epoch(job: Job, checkpoint: Checkpoint | None) -> Checkpoint:
    optimiser, features, targets = _tools(job)
    started = time.process_time()
    before = checkpoint or _first_checkpoint(job, optimiser)
    training, validation = job.rows()
    shuffled = np.random.default_rng([job.seed, epochs_done(before), 2]).permutation(training)
    state, training_loss = optimiser.run(before, features, targets, shuffled, optimiser.steps_per_epoch(len(training)))
    validation_loss = optimiser.loss(state["parameters"], features[validation], targets[validation])
    improved = validation_loss < before["validation_loss"].min(initial=np.inf)
    history = {
        "best": state["parameters"] if improved else before["best"],
        "training_loss": np.append(before["training_loss"], training_loss),
        "validation_loss": np.append(before["validation_loss"], validation_loss),
        "seconds": before["seconds"] + (time.process_time() - started),
    }
    return history if job.is_done(history) else state | history


def seconds_per_epoch(job: Job) -> float:
    """An estimate from a few steps on this machine."""
    optimiser, features, targets = _tools(job)
    training, _ = job.rows()
    state, _ = optimiser.run(_first_checkpoint(job, optimiser), features, targets, training, 1)
    steps, whole_epoch = 4, optimiser.steps_per_epoch(len(training))
    while True:
        steps = min(4 * steps, whole_epoch)
        started = time.perf_counter()
        optimiser.run(state, features, targets, training, steps)
        seconds = time.perf_counter() - started
        if seconds > _PROBE_SECONDS or steps == whole_epoch:
            return seconds * whole_epoch / steps
