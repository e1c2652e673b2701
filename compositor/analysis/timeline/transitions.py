"""Location of the exact frames of a cut, a dissolve or a wipe that lies between two samples."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from compositor.analysis.features.band_pass import CellMoments, apply_band_pass, compute_mean_product
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.timeline.wipe_fitting import fit_wipe
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import Array, FloatImage, Mask, Matrix, Plane, Vector
from compositor.numeric.robust import compute_tukey_weights
from compositor.plan.model import Wipe

# Exposure normalization.
NORMALIZED_MEDIAN_LUMA = 100
MEDIAN_LUMA_OFFSET = 30  # Bounds the gain of a dark screen.
MEDIAN_STRIDE_PIXELS = 4


@dataclass(frozen=True)
class Transition:
    """Frames before `start` show the old image, and frames from `end` on show the new one."""

    start: int
    end: int
    is_dissolve: bool = False  # Whether the frames between them mix the two images, as a wipe also does.
    wipe: Wipe | None = None


def locate_transition(
    video: VideoReader,
    frame_table: FrameTable,
    pose: ScreenPose,
    frames: range,
    changed_cells: Mask,
    page_difference: FloatImage,
    parameters: AnalysisParameters,
) -> Transition:
    """Decode `frames`, and fit a transition from the screen in the first of them to that in the last.

    `frames` and the result are frame indices in the recording. `changed_cells` (rows, columns) are those that
    distinguish the two images. `page_difference` is the new page's luma minus the old page's, at
    `MATCHING_SIZE`. If decoding ends early, the transition covers all frames between the first and the last.
    """
    with closing(video.read_frames(frame_table.times[frames[0]])) as decoded_frames:
        screens = [
            LumaPyramid.from_frame(frame)
            .rectify(pose.get_placement(index), MATCHING_SIZE)[0]
            .astype(np.uint8)
            for index, frame in zip(frames, decoded_frames, strict=False)
        ]
    if len(screens) != len(frames):
        return Transition(frames[1], frames[-1])
    first_detail = _compute_normalized_detail(screens[0])
    total_change = _compute_normalized_detail(screens[-1]) - first_detail
    expected_change = apply_band_pass(page_difference)
    moments = []
    projections = []
    for screen in screens:
        change = _compute_normalized_detail(screen) - first_detail
        moments.append(CellMoments.from_images(total_change, change))
        projections.append(compute_mean_product(expected_change, change))
    energy = moments[0].page_energy + 1e-6
    cell_progress = np.array([frame_moments.covariance for frame_moments in moments]) / energy
    residuals = (
        np.array([frame_moments.screen_energy for frame_moments in moments]) / energy - cell_progress**2
    )

    # Where the lecturer passes, a cell deviates from the straight line between the two images.
    thresholds = parameters.transitions
    noise_ratios = energy / np.percentile(energy, thresholds.noise_percentile)
    weights = (
        np.minimum(noise_ratios, thresholds.max_change_noise_ratio) ** 2
        / (np.mean(residuals, 0) + thresholds.residual_floor) ** 2
    )
    if changed_cells.any():
        weights *= changed_cells
    # `total_change` also has the noise and the lecturer of the first and last frames, which their neighbors
    # share. `expected_change` has neither, so progress along it is unbiased.
    change_moments = CellMoments.from_images(expected_change, total_change)
    projection_weights = (
        weights
        * np.maximum(change_moments.correlation, 0) ** 3
        / np.sqrt(change_moments.page_energy * energy + 1e-6)
    )
    progress = (
        np.array(projections) * projection_weights if projection_weights.any() else cell_progress * weights
    )

    if wipe_fit := fit_wipe(cell_progress, weights, parameters.wipe):
        start, end, wipe = wipe_fit
    else:
        start, end = fit_ramp(progress.sum((1, 2)), thresholds.min_cut_step_fraction)
        wipe = None
    max_residual = thresholds.max_dissolve_residual * weights.sum() * (end - start)
    is_dissolve = end > start and (residuals[start:end] * weights).sum() < max_residual
    if is_dissolve and not wipe:
        consensus_weights = _weigh_by_consensus(cell_progress, weights, thresholds.consensus_cutoff_frames)
        start, end = fit_ramp((progress * consensus_weights).sum((1, 2)), thresholds.min_cut_step_fraction)
        is_dissolve = end > start
    return Transition(frames[start], frames[end], bool(is_dissolve), wipe)


def _weigh_by_consensus(cell_progress: Array, weights: Matrix, cutoff_frames: float) -> Matrix:
    """Return (rows, columns) weights from 0 to 1, by how near each cell changes to the modal time.

    All cells of a dissolve change together. Text that the lecturer covers also vanishes, but at scattered
    times. `cell_progress` is (frames, rows, columns), and `weights` is each cell's reliability.
    """
    change_frames = (1 - cell_progress.clip(0, 1)).sum(0)
    candidates = np.arange(len(cell_progress))[:, None, None]
    candidate_weights = compute_tukey_weights(change_frames - candidates, cutoff_frames)
    return candidate_weights[(candidate_weights * weights).sum((1, 2)).argmax()]


def fit_ramp(progress: Vector, min_cut_step_fraction: float) -> tuple[int, int]:
    """Fit a constant, a linear rise and another constant to `progress`, which has at least two values.

    `progress` has one value per frame, at any scale. Return the first index above the first constant and the
    first index at the second. They are equal for a cut: one step of more than `min_cut_step_fraction` of the
    range. The constants are fitted too, since the first and last frames share their noise with no other
    frame.
    """
    steps = np.diff(progress)
    if steps.max() > min_cut_step_fraction * np.ptp(progress):
        cut_index = int(steps.argmax()) + 1
        return cut_index, cut_index
    indices = np.arange(len(progress))
    fits = []
    for start in indices[1:].tolist():
        ramps = np.clip((indices - start + 1) / (indices[start:, None] - start + 1), 0, 1)
        ramps -= ramps.mean(1, keepdims=True)
        correlations = ramps @ progress / np.linalg.norm(ramps, axis=1)
        fits.append((correlations.max(), start, start + int(correlations.argmax())))
    return max(fits)[1:]


def _compute_normalized_detail(screen: Plane) -> FloatImage:
    """Return the band-passed `screen`, scaled by its median luma so that exposure changes cancel."""
    median_luma = np.median(screen[::MEDIAN_STRIDE_PIXELS, ::MEDIAN_STRIDE_PIXELS])
    gain = np.float32(NORMALIZED_MEDIAN_LUMA / (median_luma + MEDIAN_LUMA_OFFSET))
    return apply_band_pass(screen.astype(np.float32)) * gain
