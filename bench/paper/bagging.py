"""The paper's equation 14: N members with uncorrelated errors divide the mean squared error by N."""

import msgspec
import numpy as np

from pricing.kernels.rows import Floats


class Bagging(msgspec.Struct, omit_defaults=True):
    mse: list[float]  # for each N from 1, over every choice of N members
    mse_if_uncorrelated: list[float]
    mse_in_training_order: list[float]
    correlation: float | None
    member_mse: list[float]
    shared_mse: float
    mean_error: float
    mean_error_std_error: float
    log_gain_std_error: float | None = None  # these two need three members
    shared_mse_std_error: float | None = None


def bagging_curve(errors: Floats) -> Bagging:
    """From each member's errors, one member to a line."""
    members, points = errors.shape
    products = errors @ errors.T / points
    pairs = ~np.eye(members, dtype=bool)
    alone, shared = products.diagonal().mean(), products[pairs].mean()
    counts = np.arange(1, members + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = np.asarray(np.corrcoef(errors))[pairs].mean()
    curve = Bagging(
        mse=(alone / counts + shared * (1 - 1 / counts)).tolist(),
        mse_if_uncorrelated=(alone / counts).tolist(),
        mse_in_training_order=np.mean((np.cumsum(errors, axis=0) / counts[:, None]) ** 2, axis=1).tolist(),
        correlation=correlation,
        member_mse=products.diagonal().tolist(),
        shared_mse=shared,
        mean_error=errors.mean(),
        mean_error_std_error=errors.mean(axis=1).std(ddof=1) / np.sqrt(members),
    )
    if members > 2:
        curve.log_gain_std_error, curve.shared_mse_std_error = _jackknife(products)
    return curve


def _jackknife(products: Floats) -> list[float]:
    """Standard errors of the log gain and the shared MSE, from leaving out each member in turn."""
    rest, squares = len(products) - 1, products.diagonal()
    alone = (squares.sum() - squares) / rest
    together = (products.sum() - 2 * products.sum(axis=1) + squares) / rest**2
    with np.errstate(divide="ignore", invalid="ignore"):
        left_out = np.log(alone / together), (rest * together - alone) / (rest - 1)
        return [np.sqrt(rest * np.var(values)) for values in left_out]
