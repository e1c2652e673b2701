"""Sub-pixel placement of a screen, by direct alignment of pages with the frames that show them.

The method is coarse-to-fine Gauss-Newton on a state of 9 values: the x and y of four corners, and the lens
distortion. Each cell has a separate gain, and a weight that increases with its correlation, so glare and a
lecturer are excluded without being detected. The page's edge contributes wherever its surround is darker.

Corners are in frame pixels. An observation is a frame with the index of the page that it shows, and a `size`
is the (width, height) to which the screen is rectified.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.features.band_pass import (
    CELL_PIXELS,
    INDEPENDENT_PIXELS_PER_CELL,
    CellMoments,
    apply_band_pass,
    compute_mean_product,
    find_covered_cells,
)
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS
from compositor.analysis.parameters.registration import RegistrationParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.imaging.color import GAMMA
from compositor.imaging.geometry import (
    UNIT_SQUARE,
    Placement,
    Size,
    apply_homography,
    compute_cell_centers,
    is_convex,
)
from compositor.numeric.arrays import Array, Matrix, Vector
from compositor.plan.model import MAX_LENS_DISTORTION

ALIGNMENT_SIZES: tuple[Size, ...] = ((80, 60), (160, 120), (320, 240), (640, 480))
CORNER_VALUE_COUNT = 8
LENS_INDEX = 8
STATE_SIZE = 9
FIXED_LENS_SIGMA = 1e-6
# The finite differences of the Jacobian.
CORNER_DELTA_PIXELS = 0.5
LENS_DELTA = 0.005
# The page points on which distortion is measured.
DISTORTION_GRID_SHAPE = (12, 16)
MIN_DISTORTION_POINT_COUNT = 17

type PageObservation = tuple[LumaPyramid, int]
"""A frame, and the page that it shows."""


class NormalEquations(NamedTuple):
    """The linear system `information @ step = gradient` of one Gauss-Newton iteration."""

    information: Matrix  # (9, 9)
    gradient: Vector  # (9,)


@dataclass(frozen=True)
class AlignmentProblem:
    """The alignment of some observations with one placement, at one size."""

    observations: Sequence[PageObservation]
    size: Size
    jacobian: Array  # From `compute_cell_jacobian`. It is not updated between iterations.
    database: PageDatabase
    parameters: RegistrationParameters

    def run_gauss_newton(
        self,
        start: Placement,
        max_iteration_count: int,
        solve_step: Callable[[NormalEquations, Vector], Vector],
        has_converged: Callable[[Vector], bool],
    ) -> tuple[Placement, NormalEquations] | None:
        """Return the fitted placement and the last iteration's equations, or None if the fit diverges.

        `solve_step` adds the caller's prior to the equations at a state, and returns the step.
        `has_converged` receives that (9,) step, and ends the iteration by returning True.
        """
        placement = start
        for _ in range(max_iteration_count):
            equations = self._build_equations(placement)
            state = to_state_vector(placement)
            step = solve_step(equations, state)
            placement = from_state_vector(state + step, start.frame_size)
            if not is_convex(placement.corners) or abs(placement.lens) > MAX_LENS_DISTORTION:
                return None
            if has_converged(step):
                break
        return placement, equations

    def _build_equations(self, placement: Placement) -> NormalEquations:
        """Return the normal equations at `placement`, summed over cells and observations, with no prior."""
        terms = np.sum(
            [self._compute_cell_terms(pyramid, page, placement) for pyramid, page in self.observations], 0
        ).reshape(5, -1)
        if len(self.observations) > 1:
            terms = _add_displacement_variance(terms)
        xx, xy, yy, gradient_x, gradient_y = terms
        jacobian_x, jacobian_y = self.jacobian
        return NormalEquations(
            (jacobian_x * xx + jacobian_y * xy) @ jacobian_x.T
            + (jacobian_x * xy + jacobian_y * yy) @ jacobian_y.T,
            jacobian_x @ gradient_x + jacobian_y @ gradient_y,
        )

    def _compute_cell_terms(self, pyramid: LumaPyramid, page: int, placement: Placement) -> Array:
        """Return (5, rows, columns): the weighted structure tensor (xx, xy, yy) and gradient (x, y).

        These are one observation's normal equations for the offset of each cell, in pixels at `size`. The
        grid has a margin of one cell around the page.
        """
        parameters = self.parameters
        blur_sigma = self.database.estimate_blur_sigma(placement, self.size)
        template, template_x, template_y = self.database.get_alignment_template(page, self.size, blur_sigma)
        luma, in_frame_mask = pyramid.rectify(placement, self.size, CELL_PIXELS)
        screen = apply_band_pass(cv2.pow(luma * np.float32(1 / 255), GAMMA))
        moments = CellMoments.from_images(template, screen)
        correlation = moments.correlation
        is_usable = (
            (correlation > parameters.min_cell_correlation)
            & (moments.page_energy > parameters.min_cell_energy)
            & find_covered_cells(in_frame_mask)
        )
        residual_energy = (parameters.correlation_ceiling - correlation**2) * (moments.page_energy + 1e-12)
        weight = is_usable * INDEPENDENT_PIXELS_PER_CELL * correlation**2 / residual_energy
        gain = np.sqrt((moments.screen_energy + 1e-12) / (moments.page_energy + 1e-12))
        tensor = [
            compute_mean_product(template_x, template_x),
            compute_mean_product(template_x, template_y),
            compute_mean_product(template_y, template_y),
        ]
        gradient = [
            compute_mean_product(derivative, template) * correlation
            - compute_mean_product(derivative, screen) / gain
            for derivative in (template_x, template_y)
        ]
        return np.array([*tensor, *gradient]) * weight


def align_pages(
    observations: Sequence[PageObservation],
    start: Placement,
    database: PageDatabase,
    sizes: Sequence[Size] = ALIGNMENT_SIZES[:3],
    parameters: RegistrationParameters = DEFAULT_ANALYSIS_PARAMETERS.registration,
    *,
    fit_lens: bool = True,
) -> Placement | None:
    """Return the one placement that best fits all `observations`, or None if the fit diverges.

    The fit runs at each of `sizes` in turn, as far as the screen's resolution allows. Without `fit_lens`, the
    distortion of `start` is kept.
    """
    placement = start
    for size in sizes:
        if size[0] > parameters.max_upsampling_ratio * placement.mean_size[0] and size != sizes[0]:
            break
        problem = AlignmentProblem(
            observations, size, compute_cell_jacobian(placement, size), database, parameters
        )
        refined = _align_at_size(problem, placement, fit_lens and size != ALIGNMENT_SIZES[0])
        if refined is None:
            return None
        placement = refined
    return placement


def fit_undistorted_placement(
    placement: Placement, parameters: RegistrationParameters = DEFAULT_ANALYSIS_PARAMETERS.registration
) -> Placement | None:
    """Return the nearest placement with no distortion, or None if the visible region is clearly distorted.

    The result is also None if too little of the page is in the frame to decide.
    """
    page_points = compute_cell_centers(DISTORTION_GRID_SHAPE).reshape(-1, 2)
    frame_points = placement.map_page_to_frame(page_points)
    is_in_frame = ((frame_points > 0) & (frame_points < placement.frame_size)).all(1)
    if is_in_frame.sum() < MIN_DISTORTION_POINT_COUNT:
        return None
    page_points = page_points[is_in_frame]
    frame_points = frame_points[is_in_frame]
    homography = cv2.findHomography(page_points, frame_points)[0]
    if homography is None:
        return None
    rms_error = np.sqrt(((apply_homography(homography, page_points) - frame_points) ** 2).sum(1).mean())
    if rms_error < parameters.min_distortion_pixels:
        return Placement(apply_homography(homography, UNIT_SQUARE), placement.frame_size)
    return None


def to_state_vector(placement: Placement) -> Vector:
    """Return the (9,) corner coordinates followed by the lens distortion."""
    return np.append(placement.corners, placement.lens)


def from_state_vector(state: Vector, frame_size: Size) -> Placement:
    """Return the placement of a (9,) `state`: the inverse of `to_state_vector`."""
    return Placement(state[:CORNER_VALUE_COUNT].reshape(4, 2), frame_size, float(state[LENS_INDEX]))


def compute_cell_jacobian(placement: Placement, size: Size) -> Array:
    """Return (2, 9, cells): the derivative of each cell's x and y, in pixels at `size`, by the state.

    The cells are in raster order, and include a margin of one cell around the page.
    """
    grid_shape = size[1] // CELL_PIXELS + 2, size[0] // CELL_PIXELS + 2
    centers = compute_cell_centers(grid_shape, margin=1).reshape(-1, 2)
    deltas = np.r_[np.full(CORNER_VALUE_COUNT, CORNER_DELTA_PIXELS), LENS_DELTA]
    perturbed_points = [
        from_state_vector(to_state_vector(placement) + delta, placement.frame_size).map_page_to_frame(centers)
        for delta in np.diag(deltas)
    ]
    page_points = placement.map_frame_to_page(
        np.array([placement.map_page_to_frame(centers), *perturbed_points])
    )
    return ((page_points[1:] - page_points[0]) * size / deltas[:, None, None]).transpose(2, 0, 1)


def _align_at_size(problem: AlignmentProblem, start: Placement, fit_lens: bool) -> Placement | None:
    """Solve `problem` with a Gaussian prior: the corners near `start`, and the lens near 0 or fixed.

    Return None if the fit diverges.
    """
    parameters = problem.parameters
    prior = to_state_vector(start)
    corner_sigma = parameters.corner_sigma_widths * start.mean_size[0]
    sigmas = np.r_[np.full(CORNER_VALUE_COUNT, corner_sigma), FIXED_LENS_SIGMA]
    if fit_lens:
        prior[LENS_INDEX] = 0.0
        sigmas[LENS_INDEX] = parameters.lens_sigma

    def solve_step(equations: NormalEquations, state: Vector) -> Vector:
        return np.linalg.solve(
            equations.information + np.diag(sigmas**-2), equations.gradient + (prior - state) / sigmas**2
        )

    def has_converged(step: Vector) -> bool:
        return bool(np.abs(step @ problem.jacobian).mean() < parameters.convergence_pixels)

    result = problem.run_gauss_newton(start, parameters.max_iteration_count, solve_step, has_converged)
    return result[0] if result else None


def _add_displacement_variance(terms: Matrix) -> Matrix:
    """Return the (5, cells) `terms` of `_compute_cell_terms`, with each cell's information limited.

    Another renderer or a screen that is not planar displaces a cell's content equally in every frame, so
    strong contrast and more frames do not reduce that error. Its variance along each axis is the part of
    the cells' scatter that noise does not explain (a random-effects model).
    """
    xx, xy, yy, gradient_x, gradient_y = terms
    variance_x = _estimate_excess_variance(xx, gradient_x)
    variance_y = _estimate_excess_variance(yy, gradient_y)
    # For the tensor T and the displacement's covariance V, multiply by the inverse of I + T V.
    determinant = xx * yy - xy**2
    scale = (1 + xx * variance_x) * (1 + yy * variance_y) - xy**2 * variance_x * variance_y
    unscaled_terms = [
        xx + determinant * variance_y,
        xy,
        yy + determinant * variance_x,
        (1 + yy * variance_y) * gradient_x - xy * variance_y * gradient_y,
        (1 + xx * variance_x) * gradient_y - xy * variance_x * gradient_x,
    ]
    return np.array(unscaled_terms) / scale


def _estimate_excess_variance(precisions: Vector, gradients: Vector) -> float:
    """Return the variance of the offsets `gradients / precisions` beyond their noise, in squared pixels.

    Both are (cells,) along one axis. `precisions` are the inverse noise variances of the offsets.
    """
    is_measured = precisions > 1e-6
    excess = (gradients[is_measured] ** 2 / precisions[is_measured]).sum() - np.count_nonzero(is_measured)
    return max(0.0, float(excess / (precisions.sum() + 1e-6)))
