"""The unit of training work: one epoch of one network, as a function from checkpoint to checkpoint."""

import functools
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from models.architecture import Architecture
from models.model import Member
from models.problem import Problem
from models.recipes import VALIDATION_SHARE, Recipe
from pricing.engines.executor import Runner

if TYPE_CHECKING:
    from models.tf.optimiser import Data, Optimiser

# The optimiser's state, the best parameters so far, the losses by epoch, and the processor seconds spent.
Checkpoint: TypeAlias = dict[str, NDArray[Any]]
Rows: TypeAlias = NDArray[np.int64]

_HISTORY = ("best", "training_loss", "validation_loss", "seconds")
_PROBE_SECONDS = 0.5


@dataclass(frozen=True)
class Job:
    """One network to train."""

    problem: Problem = field(repr=False)  # the recipe names it
    recipe: Recipe
    head: str
    index: int = 0

    @property
    def name(self) -> str:
        return self.recipe.member_name(self.head, self.index)

    @property
    def seed(self) -> int:
        """It does not depend on the number of members, so an ensemble can grow."""
        head = self.problem.heads.index(self.head)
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


def jobs_of(problem: Problem, recipe: Recipe) -> list[Job]:
    return [Job(problem, recipe, head, index) for index in range(recipe.members) for head in problem.heads]


def epochs_done(checkpoint: Checkpoint | None) -> int:
    return 0 if checkpoint is None else len(checkpoint["validation_loss"])


@functools.lru_cache(maxsize=2)
def dataset(problem: Problem, recipe: Recipe, head: str, labels: bytes | None = None) -> "Data":
    """Slow labels are handed in, as bytes so that they can key the cache."""
    from models.tf.optimiser import Data

    fields = problem.sample(head, recipe.samples, recipe.seed)
    features = problem.features_at(fields)
    values = np.frombuffer(labels) if labels else problem.labels(fields, Runner())
    lines = features.matrix.T, *problem.targets(fields, features, values)
    return Data(*(np.ascontiguousarray(line, recipe.architecture.dtype) for line in lines))


@functools.lru_cache(maxsize=2)
def _optimiser(name: str, architecture: Architecture, batch_size: int | None) -> "Optimiser":
    from models.tf.adam import Adam
    from models.tf.levenberg_marquardt import LevenbergMarquardt

    return {"adam": Adam, "levenberg-marquardt": LevenbergMarquardt}[name](architecture, batch_size)


def _tools(job: Job, labels: bytes | None) -> tuple["Optimiser", "Data"]:
    recipe, data = job.recipe, dataset(job.problem, job.recipe, job.head, labels)
    return _optimiser(recipe.optimiser, recipe.architecture, recipe.batch_size), data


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
