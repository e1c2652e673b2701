"""Parameters of screen tracking under camera motion."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CameraMotionParameters:
    """`tracking/camera_motion.py`. Pixels are those of the working image."""

    working_width_pixels: int = 640
    # A hand-held camera also translates, so only corners near the screen move exactly as the screen does.
    # The room's corners are a fallback.
    screen_corner_count: int = 70
    room_corner_count: int = 30
    screen_margin_widths: float = 0.12
    corner_spacing_fraction: float = 0.025  # Of the image's longer side.
    redetection_interval_seconds: float = 0.5
    redetection_fraction: float = 0.6  # Corners are also detected again when fewer than this remain.
    # The pyramid is skipped if this fraction of the corners is within that distance of its prediction.
    min_predicted_fraction: float = 0.85
    max_prediction_error_pixels: float = 2.0
    ransac_threshold_pixels: float = 1.5  # For the initial similarity transform.
    max_corners_per_inlier: float = 5
    zoom_range: tuple[float, float] = (0.5, 2)
    max_overlay_shift_pixels: float = 0.15  # An outlier that moves less is part of a caption or a logo.
    overlay_decay: float = 0.97  # Of the overlay map, at each detection of corners.
    min_non_overlay_corner_count: int = 24  # With fewer, corners on overlays are used too.
    min_corner_sigma_pixels: float = 0.03
    prior_sigma_image_widths: float = 0.004  # Of the homography around the similarity transform.
    # A pan by x image widths adds a perspective term of x / focal_length**2. This is a phone's wide lens.
    min_focal_length_image_widths: float = 0.8
    # The first iterations have a tight prior, so that a caption's corners lose their weight before they
    # distort the fit.
    tight_iteration_count: int = 3
    loose_iteration_count: int = 2


@dataclass(frozen=True)
class KalmanParameters:
    """`tracking/kalman.py`. Pixels are frame pixels."""

    initial_corner_sigma_widths: float = 0.01
    initial_lens_sigma: float = 0.03
    min_process_sigma_pixels: float = 0.01
    process_sigma_per_pixel: float = 0.004  # Parallax and lens distortion, which a homography omits.
    # A projector displaces each line of text by a fraction of a pixel, and all frames share that error.
    measurement_weight: float = 0.01
    min_fine_width_pixels: float = 600  # A wider screen is aligned at the largest size.
    max_iteration_count: int = 4
    convergence_pixels: float = 0.3
    jitter_rms_pixels: float = 0.12
    jitter_sigmas_frames: tuple[float, ...] = (1.0, 3.0)  # The time scales at which jitter is removed.
    min_jitter_frame_count: int = 8


@dataclass(frozen=True)
class ShutterParameters:
    """`tracking/shutter.py`. Exposures are fractions of the frame interval."""

    min_shift_pixels: float = 1.5  # Per frame, at the matching size. Slower motion blurs too little.
    max_measurement_count: int = 24
    replacement_shift_ratio: float = 1.3  # A frame this much faster replaces the slowest measurement.
    max_exposure_fraction: float = 1.2
    exposure_step_count: int = 7
    min_exposure_fraction: float = 0.2  # Less is reported as 0.
    min_cell_correlation: float = 0.7


@dataclass(frozen=True)
class TrackingParameters:
    """The life cycle of tracks, in `tracking/tracker.py` and `tracking/track.py`."""

    search_interval_seconds: float = 0.8  # While no page is visible.
    cut_search_interval_seconds: float = 0.2  # Motion blur can make every frame look like a cut.
    backfill_seconds: float = 1.2  # A track starts this long before its detection, so no frame is missed.
    timeout_seconds: float = 6.0  # For a track whose screen shows no page.
    update_interval_seconds: float = 0.4  # Between alignments with the page.
    sampling_size_pixels: tuple[int, int] = (240, 180)  # Of the rectified screen in which changes are found.
