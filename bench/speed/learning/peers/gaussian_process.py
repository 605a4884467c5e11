"""scikit-learn's Gaussian process, with a length scale for each feature."""

import functools
import warnings
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from bench.speed.learning.cases import DESIGNS, Course
from bench.speed.learning.peers import Trained
from models.surrogates.encoding import encode, features_of

SUBSET, TRIAL_LABELS = 640, 2_048
_KERNELS = {"Matern 5/2": functools.partial(Matern, nu=2.5), "RBF": RBF}
_EVALUATIONS = 40
_JITTER = 1e-14  # of the kernel's variance; it grows until Cholesky's method succeeds
_SHRINKS = (0.7, 0.5)


def learn(course: Course, samples: int) -> Trained:
    few = min(samples, TRIAL_LABELS)
    kernels = {name: _likeliest(course, min(samples, SUBSET), shape) for name, shape in _KERNELS.items()}

    @functools.cache
    def score(name: str, shrink: float, design: str) -> float:
        return course.score(_solve(course, few, kernels[name], shrink, design))

    # More labels than the subset's can bear shorter scales.
    name, shrink = min(((n, s) for n in kernels for s in (1.0, *_SHRINKS)), key=lambda pair: score(*pair, DESIGNS[1]))
    design = min(DESIGNS, key=lambda design: score(name, shrink, design))
    predict = _solve(course, samples, kernels[name], shrink, design)
    return Trained(predict, samples, f"{name}, scales x {shrink:g}, {design} points")


def _scaled(course: Course, fields: Any) -> Any:
    return encode(course.box, features_of(course.box), fields).T


def _fitted(course: Course, count: int, design: str, kernel: Any, optimizer: Any = None) -> Any:
    fields, values, std_error = course.labels(design, count)
    jitter = _JITTER * kernel.k1.k1.constant_value
    while True:
        alpha = (std_error / values.std()) ** 2 + jitter
        process = GaussianProcessRegressor(kernel, alpha=alpha, optimizer=optimizer, normalize_y=True)
        try:
            return process.fit(_scaled(course, fields), values)
        except np.linalg.LinAlgError:
            jitter *= 10


def _likeliest(course: Course, count: int, shape: Any) -> Any:
    def optimizer(objective: Any, start: Any, bounds: Any) -> tuple[Any, float]:
        def per_label(theta: Any) -> tuple[float, Any]:  # unscaled, the first step flies to the bounds
            value, gradient = objective(theta)
            return value / count, gradient / count

        options = {"maxfun": _EVALUATIONS, "ftol": 1e-4}
        found = minimize(per_label, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return found.x, found.fun * count

    scales = shape(np.full(len(features_of(course.box)), 3.0), (0.05, 1e3))
    kernel = ConstantKernel(3.0, (1e-2, 1e5)) * scales + WhiteKernel(1e-5, (1e-11, 1.0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _fitted(course, count, DESIGNS[1], kernel, optimizer).kernel_


def _solve(course: Course, count: int, kernel: Any, shrink: float, design: str) -> Any:
    shorter = ConstantKernel(kernel.k1.k1.constant_value) * kernel.k1.k2.clone_with_theta(
        kernel.k1.k2.theta + np.log(shrink)
    )
    process = _fitted(course, count, design, shorter + WhiteKernel(kernel.k2.noise_level * shrink**8))
    return lambda fields: process.predict(_scaled(course, fields))
