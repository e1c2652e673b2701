"""The log-likelihood ratio of each of several pages to a blank screen, given one rectified screen.

Each cell's detail is modeled as the page's detail times a gain, and the cell's score is the logarithm of the
factor by which that reduces its energy. An occluded cell supports no page, so pages that share most of their
content are distinguished by the cells where they differ.

Detail is band-passed luma, energy is its mean square, and the square cells form a (rows, columns) grid.
"""

from functools import cache

import numpy as np

from compositor.analysis.features.band_pass import (
    INDEPENDENT_PIXELS_PER_CELL,
    CellMoments,
    compute_mean_product,
)
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.geometry import compute_cell_centers
from compositor.imaging.morphology import dilate_image
from compositor.numeric.arrays import Array, FloatImage, Mask, Vector
from compositor.numeric.jit import compile_kernel
from compositor.numeric.robust import FitStep, fit_robust, select_median

UNIFORM_LIGHTING_TERM_COUNT = 2  # The offset and the gain.


def find_correlated_cells(
    moments: CellMoments, noise_energy: float, parameters: RecognitionParameters
) -> Mask:
    """Return the cells in which the page has content, and the screen has detail that correlates with it.

    `noise_energy`, here and throughout this module, is the screen's energy in a cell with no content.
    """
    return (
        (moments.correlation > parameters.min_inlier_correlation)
        & (moments.page_energy > parameters.min_content_energy)
        & (moments.screen_energy > parameters.min_inlier_noise_ratio * noise_energy)
    )


def estimate_gain_field(
    moments: CellMoments, noise_energy: float, parameters: RecognitionParameters
) -> FloatImage:
    """Return the smooth (rows, columns) gain from page detail to screen detail, from the correlated cells."""
    is_correlated = find_correlated_cells(moments, noise_energy, parameters)
    if not is_correlated.any():
        return np.full_like(moments.page_energy, parameters.fallback_gain)
    log_gains = np.log(np.where(is_correlated, moments.covariance / (moments.page_energy + 1e-9), 1))
    median = np.float32(select_median(log_gains[is_correlated]))
    weights = is_correlated.astype(np.float32)
    deviations = apply_gaussian_blur(weights * np.clip(log_gains - median, -1, 1), parameters.gain_blur_cells)
    total_weights = apply_gaussian_blur(weights, parameters.gain_blur_cells) + parameters.gain_prior_weight
    return np.exp(median + deviations / total_weights)


def score_pages(
    page_details: list[FloatImage],
    moments: list[CellMoments],
    page_lumas: Array,
    screen_luma: FloatImage,
    valid_cells: Mask,
    noise_energy: float,
    parameters: RecognitionParameters,
) -> tuple[Vector, Mask]:
    """Return each page's log-likelihood ratio, and the (rows, columns) mask of the occluded cells.

    `page_details` and `moments` have one entry for each page. `page_lumas` (pages, rows, columns) and
    `screen_luma` (rows, columns) are cell means, and `valid_cells` are those inside the frame.
    """
    scores = np.array([_score_cells(page_moments, noise_energy, parameters) for page_moments in moments])
    leader = int(np.maximum(scores, 0).sum((1, 2)).argmax())
    for index, (detail, page_moments) in enumerate(zip(page_details, moments, strict=True)):
        energy = page_moments.page_energy + moments[leader].page_energy
        distance = energy - 2 * compute_mean_product(detail, page_details[leader])
        is_shared = distance < parameters.max_shared_content_distance * energy
        np.copyto(scores[index], scores[leader], where=is_shared)
    positive_scores = np.maximum(scores, 0)
    totals = positive_scores.sum((1, 2))
    is_contender = totals >= parameters.min_contender_score_ratio * totals.max()

    seed_cells = find_correlated_cells(moments[leader], noise_energy, parameters)
    errors = _compute_luma_errors(screen_luma, page_lumas, leader, valid_cells, seed_cells, parameters)
    min_error = errors[is_contender].min(0)
    occluded_cells = dilate_image((min_error > 1) & valid_cells, 1)
    # An occluder's outline matches one page better than another by chance, and does so in every frame.
    contender_scores = positive_scores[is_contender]
    positive_scores[is_contender] = np.minimum(
        contender_scores + parameters.chance_cell_score * occluded_cells, contender_scores.max(0)
    )

    luma_scores = parameters.min_cell_score * np.clip(errors**2 - min_error**2, 0, 1)
    penalties = -(np.minimum(scores, 0) + luma_scores) * (valid_cells & ~occluded_cells)
    is_blank = moments[0].screen_energy < parameters.min_visible_noise_ratio * noise_energy
    missing_penalty = penalties[:, is_blank].sum(1)
    # Missing content is usually one event, a region that is not revealed yet, so its penalty saturates.
    saturation = parameters.missing_saturation_score
    log_likelihood_ratios = (
        positive_scores.sum((1, 2))
        - parameters.contradiction_weight * penalties[:, ~is_blank].sum(1)
        - parameters.missing_linear_weight * missing_penalty
        - saturation * np.log1p(missing_penalty / saturation)
    )
    return log_likelihood_ratios, occluded_cells


def _score_cells(moments: CellMoments, noise_energy: float, parameters: RecognitionParameters) -> FloatImage:
    """Return the (rows, columns) log-likelihood ratio of one page in each cell."""
    gains = estimate_gain_field(moments, noise_energy, parameters)
    gain_factors, prior_factors = _build_gain_grid(
        parameters.max_log_gain_offset, parameters.gain_step_count, parameters.log_gain_sigma
    )
    residual_energy = _minimize_residual_energy(
        *map(np.ravel, (*moments, gains)), np.float32(noise_energy), gain_factors, prior_factors
    ).reshape(gains.shape)
    scores = (
        INDEPENDENT_PIXELS_PER_CELL / 2 * np.log((moments.screen_energy + noise_energy) / residual_energy)
    )
    return np.maximum(scores, parameters.min_cell_score)


@cache
def _build_gain_grid(max_log_offset: float, step_count: int, log_sigma: float) -> tuple[Vector, Vector]:
    """Return the float32 factors that are tried on a cell's gain, and their priors as factors on energy.

    There are `step_count` factors, whose natural logarithms are evenly spaced within ±`max_log_offset`. The
    prior on that logarithm is Gaussian with `log_sigma`.
    """
    gain_factors = np.exp(np.linspace(-max_log_offset, max_log_offset, step_count, dtype=np.float32))
    prior_costs = np.log(gain_factors) ** 2 / (2 * log_sigma**2)
    return gain_factors, np.exp(prior_costs / (INDEPENDENT_PIXELS_PER_CELL / 2))


@compile_kernel
def _minimize_residual_energy(
    page_energy: Vector,
    covariance: Vector,
    screen_energy: Vector,
    gains: Vector,
    noise_energy: float,
    gain_factors: Vector,
    prior_factors: Vector,
) -> Vector:
    """Return each cell's minimum, over the gain grid, of (residual energy + noise) times the prior factor.

    The first four arguments are (cells,): the flattened `CellMoments` and gain field. `gain_factors` and
    `prior_factors` are from `_build_gain_grid`. The residual is screen detail minus gain times page detail.
    """
    minimum = np.full(len(page_energy), 1e30, np.float32)
    for step in range(len(gain_factors)):
        for cell in range(len(page_energy)):
            gain = gains[cell] * gain_factors[step]
            reduction = gain * (gain * page_energy[cell] - covariance[cell] - covariance[cell])
            residual = max(screen_energy[cell] + reduction, np.float32(0))
            minimum[cell] = min(minimum[cell], (residual + noise_energy) * prior_factors[step])
    return minimum


def _compute_luma_errors(
    screen_luma: FloatImage,
    page_lumas: Array,
    leader: int,
    valid_cells: Mask,
    seed_cells: Mask,
    parameters: RecognitionParameters,
) -> Array:
    """Return the (pages, rows, columns) luma error of each page under the lighting fitted to page `leader`.

    `screen_luma` and `page_lumas` are cell means in code values, and `leader` indexes `page_lumas`. An error
    is the absolute residual divided by the fit's outlier cutoff, so lighting cannot explain one above 1. The
    fit starts from `seed_cells`, which are not occluded, so occluders may cover most of the screen.
    """
    if not valid_cells.any():
        return np.zeros_like(page_lumas)
    x, y = (compute_cell_centers(screen_luma.shape).reshape(-1, 2) - 0.5).T
    lumas = page_lumas.reshape(len(page_lumas), -1) / 255
    luma = lumas[leader]
    design = np.array([np.ones_like(x), luma, luma**2, x, y, x * luma, y * luma, x * x * luma, y * y * luma])
    has_enough_seeds = np.count_nonzero(seed_cells) >= parameters.min_lighting_seed_cells
    seeds = (seed_cells if has_enough_seeds else valid_cells).ravel()
    values = screen_luma.ravel()
    # Uniform lighting is fitted first, since it cannot adapt to a lecturer.
    steps = [
        *[FitStep(UNIFORM_LIGHTING_TERM_COUNT, seeds)] * 2,
        FitStep(UNIFORM_LIGHTING_TERM_COUNT, valid_cells.ravel()),
        *[FitStep(len(design), valid_cells.ravel())] * 3,
    ]
    fit = fit_robust(
        design,
        values,
        seeds.astype(float),
        steps,
        ridge=parameters.lighting_ridge,
        cutoff_ratio=parameters.lighting_cutoff_ratio,
        min_cutoff=parameters.lighting_min_cutoff,
    )
    offset_0, gain_0, curvature, offset_x, offset_y, gain_x, gain_y, gain_xx, gain_yy = fit.coefficients
    offset = offset_0 + offset_x * x + offset_y * y
    gain = gain_0 + (gain_x + gain_xx * x) * x + (gain_y + gain_yy * y) * y
    errors = np.abs(values - offset - (gain + curvature * lumas) * lumas) / fit.cutoff
    return errors.reshape(page_lumas.shape)
