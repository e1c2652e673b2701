"""Robust statistics: least squares with iterative reweighting by Tukey's biweight, and a fast median."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from compositor.numeric.arrays import Array, Mask, Matrix, Vector


@dataclass(frozen=True)
class FitStep:
    """One iteration of `fit_robust`."""

    term_count: int | None = None  # The leading rows of the design matrix that are fitted, or None for all.
    eligible: Mask | bool = True  # (samples,) the samples that may have weight after this iteration.


@dataclass(frozen=True)
class RobustFit:
    """The result of the last iteration."""

    coefficients: Vector  # (terms,)
    errors: Vector  # (samples,) absolute residuals.
    cutoff: float  # The residual at which a sample's weight reaches 0.
    weights: Vector  # (samples,) from 0 to 1.


def compute_tukey_weights(errors: Array, cutoff: Array | float) -> Array:
    """Return the weight of each of `errors`: 1 at zero, and 0 from `cutoff` on."""
    return np.maximum(1 - (errors / cutoff) ** 2, 0) ** 2


def fit_robust(
    design: Matrix,
    values: Vector,
    weights: Vector,
    steps: Iterable[FitStep],
    *,
    ridge: float,
    cutoff_ratio: float,
    min_cutoff: float,
) -> RobustFit:
    """Fit `coefficients @ design` to `values`, starting from `weights`, with one iteration for each step.

    `design` is (terms, samples), and `ridge` is added to the diagonal of the normal matrix. Each iteration
    replaces the (samples,) `weights` by Tukey weights. Their cutoff is `cutoff_ratio` times the median
    absolute residual of the samples with nonzero weight, plus `min_cutoff`.
    """
    for step in steps:
        terms = design[: step.term_count]
        weighted = terms * weights
        coefficients = np.linalg.solve(weighted @ terms.T + ridge * np.eye(len(terms)), weighted @ values)
        errors = np.abs(values - coefficients @ terms)
        cutoff = cutoff_ratio * select_median(errors[weights > 0]) + min_cutoff
        weights = step.eligible * compute_tukey_weights(errors, cutoff)
    return RobustFit(coefficients, errors, cutoff, weights)


def select_median(values: Array) -> float:
    """Return the median of non-empty `values` of any shape, or the upper median if their count is even.

    One partition is enough for this, which makes it faster than `np.median`.
    """
    return float(np.partition(values, values.size // 2, None)[values.size // 2])
