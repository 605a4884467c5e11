"""From a source of labels to a surrogate."""

import functools
from pathlib import Path

from models.box import Box
from models.functions.labels import Labels
from models.learning import measures, plan
from models.learning.choosing import opinion
from models.learning.committee import Committee
from models.learning.sources import Source
from models.model import Model
from models.progress import Progress
from models.recipes import Recipe
from models.surrogates.folder import FEATURES
from models.surrogates.record import Learnt
from models.surrogates.surrogate import Surrogate

_FEWEST_GOOD = 4


def learn(source: Source, box: Box, seed: int, checkpoints: Path | None, progress: Progress) -> Surrogate:
    """Each stage trains on the labels so far, and the next labels go where its members disagree."""
    architecture, stages = plan.architecture(box, source.to_train_on), plan.stages(source.to_train_on)
    committee, networks = Committee(box, architecture, seed, checkpoints), None
    for number, stage in enumerate(stages, 1):
        labels = source.training(stage.labels, networks)
        if labels.good.sum() >= _FEWEST_GOOD:
            step = functools.partial(
                progress, f"Training on {labels.good.sum():,} labels, stage {number} of {len(stages)}"
            )
            step(0)
            committee.learn(labels[labels.good], source.refused(labels), stage.steps, step)
            networks = committee.networks
    if networks is None:
        raise ValueError(_too_few(source, labels))
    held, weights = source.held_out(networks)
    every = labels + held
    if not held.good.all() and (refused := source.refused(every)):
        committee.guard(
            every[every.good], refused, stages[0].steps, functools.partial(progress, "Fencing off failures")
        )
        networks = committee.networks
    judged = held.good & opinion(networks, held.fields).answered
    if judged.sum() < _FEWEST_GOOD:
        raise ValueError(_too_few(source, every))
    held, failed = held[judged], every[~every.good]
    sizes = plan.MEMBERS, source.to_train_on, len(stages), seed
    model = Model(
        Recipe("learnt", FEATURES, architecture, "levenberg-marquardt", None, *sizes), committee.members(held)
    )
    record = Learnt(
        source=source.name,
        fingerprint=source.fingerprint,
        outputs=every.outputs,
        features=list(networks.features),
        samples=source.samples,
        asked=source.asked,
        trained_on=int(labels.good.sum()),
        held_out=len(held),
        failed=len(failed),
        faults=measures.faults(box, failed),
        failed_rows=measures.failed_rows(box, failed),
        unlearnt=measures.unlearnt(networks),
        accuracy=measures.accuracy(box, held, weights[judged], opinion(networks, held.fields)),
        cost=measures.cost(every, sum(m.seconds for members in model.heads.values() for m in members), networks),
    )
    return Surrogate(model, box, record)


def _too_few(source: Source, labels: Labels) -> str:
    cause = next((f" (one {fault})" for fault in labels.fault if fault), "")
    remedy = "narrow the ranges, or give more samples" if labels.good.any() else "mend that first"
    return (
        f"{source.name} has values at {labels.good.sum():,} of {len(labels):,} rows{cause}, too few to learn from and "
        f"test on; {remedy}"
    )
