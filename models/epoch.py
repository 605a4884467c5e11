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
from pricing.executor import Runner
from pricing.kernels.rows import Floats

if TYPE_CHECKING:
    from models.tf.optimiser import Data, Optimiser

# The optimiser's state, the best parameters so far, the losses by epoch, and the processor seconds spent.
Checkpoint: TypeAlias = dict[str, NDArray[Any]]
Rows: TypeAlias = NDArray[np.int64]

_HISTORY = ("best", "training_loss", "validation_loss", "seconds")
_PROBE_SECONDS = 0.5
_SMALLEST_WEIGHT = 0.05  # keeps the fit sane where errors cost little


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


def jobs_of(recipe: Recipe) -> list[Job]:
    return [Job(recipe, head, index) for index in range(recipe.members) for head in FEATURE_MAPS[recipe.features].heads]


def epochs_done(checkpoint: Checkpoint | None) -> int:
    return 0 if checkpoint is None else len(checkpoint["validation_loss"])


def labels_of(job: Job, runner: Runner) -> Floats:
    feature_map = FEATURE_MAPS[job.recipe.features]
    return feature_map.labels(feature_map.sample(job.head, job.recipe.samples, job.recipe.seed), runner)


@functools.lru_cache(maxsize=2)
def dataset(recipe: Recipe, head: str, labels: bytes | None = None) -> "Data":
    """Slow labels are handed in, as bytes so that they can key the cache."""
    from models.tf.optimiser import Data

    feature_map = FEATURE_MAPS[recipe.features]
    trade, market = feature_map.build(feature_map.sample(head, recipe.samples, recipe.seed))
    mapped = feature_map.features(Batch(trade, market))
    prices = np.frombuffer(labels) if labels else feature_map.reference.price(trade, market).price
    weights = np.ones_like(prices)
    if feature_map.has_slow_labels:
        weights = np.abs(mapped.scale) / trade.strike
        weights = weights / np.sqrt(np.mean(weights**2)) + _SMALLEST_WEIGHT
    lines = mapped.matrix.T, (prices - mapped.offset) / mapped.scale, weights
    return Data(*(np.ascontiguousarray(line, recipe.architecture.dtype) for line in lines))


@functools.lru_cache(maxsize=2)
def _optimiser(name: str, architecture: Architecture, batch_size: int | None) -> "Optimiser":
    from models.tf.adam import Adam
    from models.tf.levenberg_marquardt import LevenbergMarquardt

    return {"adam": Adam, "levenberg-marquardt": LevenbergMarquardt}[name](architecture, batch_size)


def _tools(job: Job, labels: bytes | None) -> tuple["Optimiser", "Data"]:
    recipe = job.recipe
    return _optimiser(recipe.optimiser, recipe.architecture, recipe.batch_size), dataset(recipe, job.head, labels)


def _first_checkpoint(job: Job, optimiser: "Optimiser") -> Checkpoint:
    from models.tf.network import initial_parameters

    parameters = initial_parameters(job.recipe.architecture, job.seed)
    history = (parameters, np.empty(0), np.empty(0), np.array(0.0))
    return optimiser.start(parameters) | dict(zip(_HISTORY, history, strict=True))


def run_epoch(job: Job, checkpoint: Checkpoint | None, labels: bytes | None = None) -> Checkpoint:
    optimiser, data = _tools(job, labels)
    started = time.process_time()
    before = checkpoint or _first_checkpoint(job, optimiser)
    training, validation = job.rows()
    shuffled = np.random.default_rng([job.seed, epochs_done(before), 2]).permutation(training)
    state, training_loss = optimiser.run(before, data, shuffled, optimiser.steps_per_epoch(len(training)))
    validation_loss = optimiser.loss(state["parameters"], data.at(validation))
    improved = validation_loss < before["validation_loss"].min(initial=np.inf)
    history = {
        "best": state["parameters"] if improved else before["best"],
        "training_loss": np.append(before["training_loss"], training_loss),
        "validation_loss": np.append(before["validation_loss"], validation_loss),
        "seconds": before["seconds"] + (time.process_time() - started),
    }
    return history if job.is_done(history) else state | history


def seconds_per_epoch(job: Job, labels: bytes | None) -> float:
    """An estimate from a few steps on this machine."""
    optimiser, data = _tools(job, labels)
    training, _ = job.rows()
    state, _ = optimiser.run(_first_checkpoint(job, optimiser), data, training, 1)
    steps, whole_epoch = 1, optimiser.steps_per_epoch(len(training))
    while True:
        steps = min(4 * steps, whole_epoch)
        started = time.perf_counter()
        optimiser.run(state, data, training, steps)
        seconds = time.perf_counter() - started
        if seconds > _PROBE_SECONDS or steps == whole_epoch:
            return seconds * whole_epoch / steps
