"""A Keras network trained by Adam with cosine decay. Short runs choose its points, and long ones its shape."""

import contextlib
import functools
from typing import Any, NamedTuple

import numpy as np

from bench.speed.learning.cases import DESIGNS, Course
from bench.speed.learning.peers import Trained
from models.surrogates.encoding import encode, features_of
from models.tf import keras, tf, use_one_core  # type: ignore[attr-defined]

STEPS, TRIAL_STEPS = 120_000, 10_000
BATCH = 128
RATE = 0.01  # short runs prefer more, at which a long one grows spikes between the labels


class Settings(NamedTuple):
    design: str
    hidden: tuple[int, ...] = (64, 64, 64)
    decay: float = 0.0  # of the weights


RIVALS = (((40,) * 5, 0.002),)


def learn(course: Course, samples: int) -> Trained:
    with contextlib.suppress(RuntimeError):  # too late, if TensorFlow has already run
        use_one_core()
    trials = {design: _train(course, samples, Settings(design), TRIAL_STEPS) for design in DESIGNS}
    design = min(trials, key=lambda design: course.score(trials[design].predict))
    full = [_train(course, samples, Settings(design, *shape), STEPS) for shape in ((), *RIVALS)]
    # On noisy labels, every long run may overfit.
    return min(trials[design], *full, key=lambda trained: course.score(trained.predict))


def _train(course: Course, samples: int, settings: Settings, steps: int) -> Trained:
    fields, values, _ = course.labels(settings.design, samples)
    scaled = functools.partial(encode, course.box, features_of(course.box))
    x, mean, deviation = scaled(fields).T.astype(np.float32), values.mean(), values.std()
    y = ((values - mean) / deviation)[:, None].astype(np.float32)
    model, run = _compiled(x.shape[1], settings.hidden, settings.decay)
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(samples).astype(np.int32) for _ in range(steps * BATCH // samples + 1)])
    rates = RATE * np.minimum(np.linspace(0, 50, steps), (1 + np.cos(np.linspace(0, np.pi, steps))) / 2)
    batches = order[: steps * BATCH].reshape(-1, TRIAL_STEPS, BATCH)
    weights = run(x, y, batches, rates.astype(np.float32).reshape(-1, TRIAL_STEPS))

    def predict(fields: Any) -> Any:
        model.set_weights(weights)
        return mean + deviation * model(scaled(fields).T).numpy()[:, 0].astype(float)

    shape = f"{len(settings.hidden)} x {settings.hidden[0]}" + " with weight decay" * bool(settings.decay)
    return Trained(predict, samples, f"{shape}, {steps:,} steps, {settings.design} points")


@functools.cache
def _compiled(inputs: int, hidden: tuple[int, ...], decay: float) -> tuple[Any, Any]:
    """A model, and a function that trains it afresh. XLA compiles the whole loop, which is faster than `fit`."""
    seeds = keras.random.SeedGenerator(0)
    layers = [keras.layers.Dense(n, "silu", kernel_initializer=keras.initializers.GlorotUniform(seeds)) for n in hidden]
    last = keras.layers.Dense(1, kernel_initializer=keras.initializers.GlorotUniform(seeds))
    model = keras.Sequential([keras.Input((inputs,)), *layers, last])
    adam = keras.optimizers.Adam(beta_2=0.99, epsilon=1e-9, weight_decay=decay or None)
    adam.build(model.trainable_variables)
    fresh = [(variable, variable.numpy()) for variable in (*model.variables, *adam.variables)]

    @tf.function(jit_compile=True)
    def loop(x: Any, y: Any, batches: Any, rates: Any) -> None:
        for step in tf.range(len(rates)):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((model(tf.gather(x, batches[step])) - tf.gather(y, batches[step])) ** 2)
            adam.learning_rate.assign(rates[step])
            adam.apply(tape.gradient(loss, model.trainable_variables))

    def run(x: Any, y: Any, batches: Any, rates: Any) -> Any:
        for variable, value in fresh:
            variable.assign(value)
        for part in zip(batches, rates, strict=True):
            loop(x, y, *part)
        return model.get_weights()

    return model, run
