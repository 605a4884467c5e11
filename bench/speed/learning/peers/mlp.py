"""A Keras network trained by Adam with cosine decay. Short runs choose its settings, one at a time."""

import contextlib
import functools
from typing import Any, NamedTuple

import numpy as np

from bench.speed.learning.cases import Course
from bench.speed.learning.peers import Trained
from models.surrogates.encoding import encode, features_of
from models.tf import keras, tf, use_one_core  # type: ignore[attr-defined]

STEPS, TRIAL_STEPS = 180_000, 10_000
BATCH = 128


class Settings(NamedTuple):
    design: str = "edge-dense"
    rate: float = 0.01
    hidden: tuple[int, ...] = (64, 64, 64)


CHANGES: tuple[dict[str, Any], ...] = ({"design": "even"}, {"rate": 0.02}, {"hidden": (40,) * 5})


def learn(course: Course, samples: int) -> Trained:
    with contextlib.suppress(RuntimeError):  # too late, if TensorFlow has already run
        use_one_core()
    trial = functools.cache(lambda settings: _train(course, samples, settings, TRIAL_STEPS))
    best = Settings()
    for change in CHANGES:
        best = min(best, best._replace(**change), key=lambda settings: course.score(trial(settings).predict))
    # On noisy labels, the long run may overfit.
    return min(trial(best), _train(course, samples, best, STEPS), key=lambda trained: course.score(trained.predict))


def _train(course: Course, samples: int, settings: Settings, steps: int) -> Trained:
    fields, values, _ = course.labels(settings.design, samples)
    scaled = functools.partial(encode, course.box, features_of(course.box))
    x, mean, deviation = scaled(fields).T.astype(np.float32), values.mean(), values.std()
    y = ((values - mean) / deviation)[:, None].astype(np.float32)
    model, run = _compiled(x.shape[1], settings.hidden)
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(samples).astype(np.int32) for _ in range(steps * BATCH // samples + 1)])
    rates = settings.rate * np.minimum(np.linspace(0, 50, steps), (1 + np.cos(np.linspace(0, np.pi, steps))) / 2)
    batches = order[: steps * BATCH].reshape(-1, TRIAL_STEPS, BATCH)
    weights = run(x, y, batches, rates.astype(np.float32).reshape(-1, TRIAL_STEPS))

    def predict(fields: Any) -> Any:
        model.set_weights(weights)
        return mean + deviation * model(scaled(fields).T).numpy()[:, 0].astype(float)

    shape = f"{len(settings.hidden)} x {settings.hidden[0]}"
    return Trained(predict, samples, f"{shape}, rate {settings.rate}, {steps:,} steps, {settings.design} points")


@functools.cache
def _compiled(inputs: int, hidden: tuple[int, ...]) -> tuple[Any, Any]:
    """A model, and a function that trains it afresh. XLA compiles the whole loop, which is faster than `fit`."""
    seeds = keras.random.SeedGenerator(0)
    layers = [keras.layers.Dense(n, "silu", kernel_initializer=keras.initializers.GlorotUniform(seeds)) for n in hidden]
    last = keras.layers.Dense(1, kernel_initializer=keras.initializers.GlorotUniform(seeds))
    model = keras.Sequential([keras.Input((inputs,)), *layers, last])
    adam = keras.optimizers.Adam(beta_2=0.99, epsilon=1e-9)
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
