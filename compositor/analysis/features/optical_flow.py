"""Corner detection and sparse Lucas-Kanade optical flow."""

import cv2
import numpy as np

from compositor.analysis.parameters.sampling import OpticalFlowParameters
from compositor.numeric.arrays import Mask, Plane, Points


def detect_corners(image: Plane, spacing_fraction: float, parameters: OpticalFlowParameters) -> Points:
    """Return the float32 (n, 2) corners of `image`, the strongest first.

    `spacing_fraction` is their minimum distance, as a fraction of the image's longer side.
    """
    corners, strengths = cv2.goodFeaturesToTrackWithQuality(
        image,
        0,
        parameters.min_corner_strength_ratio**2,
        spacing_fraction * max(image.shape),
        np.ones_like(image),
        blockSize=parameters.corner_block_pixels,
    )
    if corners is None:
        return np.empty((0, 2), np.float32)
    # A burned-in caption may be far stronger than anything in the scene, and the weaker half is often noise.
    min_strength = min(
        parameters.min_corner_strength_ratio * strengths.max(),
        parameters.min_corner_noise_ratio * np.percentile(strengths, parameters.corner_noise_percentile),
    )
    return corners.reshape(-1, 2)[strengths.ravel() > min_strength]


def track_points(
    previous_image: Plane,
    next_image: Plane,
    points: Points,
    parameters: OpticalFlowParameters,
    *,
    use_pyramid: bool,
    predicted_points: Points | None = None,
) -> tuple[Points, Mask]:
    """Return the positions in `next_image` of float32 (n, 2) `points`, and the (n,) mask of those found.

    The search starts at `predicted_points`, or else at `points`. `use_pyramid` adds coarser levels, for
    motion that exceeds the window.
    """
    tracked_points, status, errors = cv2.calcOpticalFlowPyrLK(
        previous_image,
        next_image,
        points,
        (points if predicted_points is None else predicted_points).copy(),
        winSize=(parameters.window_pixels, parameters.window_pixels),
        maxLevel=parameters.pyramid_level_count if use_pyramid else 0,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    is_found = (status.ravel() > 0) & (errors.ravel() < parameters.max_window_error)
    return tracked_points.reshape(-1, 2), is_found
