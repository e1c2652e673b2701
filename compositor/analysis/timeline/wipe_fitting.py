"""Fitting of a wipe to the frames at which the cells of a screen changed."""

import numpy as np

from compositor.analysis.parameters.timeline import WipeParameters
from compositor.imaging.geometry import Point, compute_cell_centers
from compositor.numeric.arrays import Array, Matrix
from compositor.numeric.robust import FitStep, fit_robust
from compositor.plan.model import Wipe

RIDGE = 1e-4
# The precision of a plan.
POSITION_DECIMAL_COUNT = 3
SOFTNESS_DECIMAL_COUNT = 2


def fit_wipe(
    cell_progress: Array, weights: Matrix, parameters: WipeParameters
) -> tuple[int, int, Wipe] | None:
    """Return the first frame of a wipe, the first frame after it, and its geometry, or None if none fits.

    `cell_progress` (frames, rows, columns) runs from 0 to 1 as each cell changes, and `weights`
    (rows, columns) is its reliability. The returned frames are indices into `cell_progress`.
    """
    reference_weight = np.percentile(weights[weights > 0], parameters.weight_percentile)
    is_usable = weights > parameters.min_weight_ratio * reference_weight
    if np.count_nonzero(is_usable) < parameters.min_cell_count:
        return None
    centers = compute_cell_centers(weights.shape)[is_usable]
    active_range = 1 - 2 * parameters.progress_dead_zone
    progress = np.clip((cell_progress[:, is_usable] - parameters.progress_dead_zone) / active_range, 0, 1)
    change_frames = (1 - progress).sum(0)

    # The change frames of a straight front lie in a plane.
    design = np.c_[centers, np.ones(len(centers))]
    fit = fit_robust(
        design.T,
        change_frames,
        np.ones(len(centers)),
        [FitStep()] * parameters.iteration_count,
        ridge=RIDGE,
        cutoff_ratio=parameters.outlier_median_ratio,
        min_cutoff=parameters.min_outlier_error_frames,
    )
    is_inlier = fit.weights > 0
    fitted_frames = design[is_inlier] @ fit.coefficients
    slope = fit.coefficients[:2]
    max_residual_variance = (1 - parameters.min_explained_variance) * change_frames[is_inlier].var()
    if (
        fitted_frames.std() < parameters.min_travel_frames
        or np.mean(fit.errors[is_inlier] ** 2) > max_residual_variance
    ):
        return None

    # A linear rise over d frames has an area of d / 6 under p (1 - p).
    mean_area = (progress * (1 - progress)).sum(0)[is_inlier].mean()
    crossing_frames = np.hypot(
        *(slope / weights.shape[::-1])
    )  # Even a sharp front takes time to cross a cell.
    rise_frames = max(0.0, 6 / active_range * mean_area - crossing_frames)
    start = max(1, round(fitted_frames.min() - rise_frames / 2 - parameters.padding_frames))
    end = min(
        len(cell_progress) - 1, round(fitted_frames.max() + rise_frames / 2 + parameters.padding_frames)
    )
    if end - start <= rise_frames:
        return None

    def locate_front(frame: float) -> Point:
        """Return a page point on the wipe's front at a fractional `frame`."""
        offset = slope * (frame - fitted_frames.mean()) / (slope @ slope)
        x, y = (centers[is_inlier].mean(0) + offset).round(POSITION_DECIMAL_COUNT).tolist()
        return x, y

    softness = round(max(parameters.min_softness, float(rise_frames) / (end - start)), SOFTNESS_DECIMAL_COUNT)
    return (
        start,
        end,
        Wipe(locate_front(start + rise_frames / 2), locate_front(end - rise_frames / 2), softness),
    )
