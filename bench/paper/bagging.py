"""The paper's equation 14: N members with uncorrelated errors divide the mean squared error by N."""

import numpy as np

from models.records import Record
from pricing.kernels.rows import Floats


def bagging_curve(errors: Floats) -> Record:
    """From each member's errors, one member to a line. `mse` averages over every choice of N members."""
    members, points = errors.shape
    products = errors @ errors.T / points
    pairs = ~np.eye(members, dtype=bool)
    alone, shared = products.diagonal().mean(), products[pairs].mean()
    counts = np.arange(1, members + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = np.asarray(np.corrcoef(errors))[pairs].mean()
    return {
        "mse": alone / counts + shared * (1 - 1 / counts),
        "mse_if_uncorrelated": alone / counts,
        "mse_in_training_order": np.mean((np.cumsum(errors, axis=0) / counts[:, None]) ** 2, axis=1),
        "correlation": correlation,
        "member_mse": products.diagonal(),
        "shared_mse": shared,
        "mean_error": errors.mean(),
        "mean_error_std_error": errors.mean(axis=1).std(ddof=1) / np.sqrt(members),
        **(_jackknife(products) if members > 2 else {}),
    }


def _jackknife(products: Floats) -> Record:
    """Standard errors, from leaving out each member in turn."""
    rest, own = len(products) - 1, products.diagonal()
    alone = (own.sum() - own) / rest
    together = (products.sum() - 2 * products.sum(axis=1) + own) / rest**2
    with np.errstate(divide="ignore", invalid="ignore"):
        left_out = {"log_gain": np.log(alone / together), "shared_mse": (rest * together - alone) / (rest - 1)}
        return {f"{name}_std_error": np.sqrt(rest * np.var(values)) for name, values in left_out.items()}
