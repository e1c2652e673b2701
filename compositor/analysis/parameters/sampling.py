"""Parameters of optical flow, frame sampling, shot detection and the keyframe scan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OpticalFlowParameters:
    """Corner detection and Lucas-Kanade tracking, in `features/optical_flow.py`."""

    window_pixels: int = 15
    pyramid_level_count: int = 3  # For motion that exceeds the window.
    max_window_error: float = 24.0  # Mean absolute difference, in code values.
    corner_block_pixels: int = 5
    min_corner_strength_ratio: float = 0.01  # Relative to the strongest corner.
    corner_noise_percentile: float = 30  # The percentile of corner strengths that estimates the noise.
    min_corner_noise_ratio: float = 6.0
    min_corner_count: int = 8  # For a camera motion to be fitted.


@dataclass(frozen=True)
class SamplingParameters:
    """Selection and storage of samples, in `sampling/frame_sampler.py` and `sampling/gap_resampling.py`."""

    # Averaging down to about this size removes most noise and keeps a line of text.
    working_side_pixels: int = 480
    # A cell has changed if its RMS difference exceeds a multiple of the noise, clamped to these code values.
    change_noise_ratio: float = 3
    min_change_threshold: float = 2.0
    max_change_threshold: float = 6.0
    abrupt_change_ratio: float = 3.0  # A cut changes a cell this many times more than adjacent frames do.
    min_stable_seconds: float = 0.3  # A gradual change is sampled once the cell has been stable this long.
    min_interval_seconds: float = 1.0  # Between samples while something moves.
    max_interval_seconds: float = 4.0
    # Repeated frames make all motion abrupt, so a token bucket limits the rate of cuts.
    cuts_per_second: float = 1.0
    max_cut_burst_count: float = 20.0
    jpeg_quality: int = 92  # The compression error stays below a camera's noise.
    max_decoder_count: int = 8  # For gaps. Each decoder buffers frames.
    max_prefetched_gap_count: int = 64  # Their samples stay in memory.


@dataclass(frozen=True)
class ShotParameters:
    """Detection of cuts and camera moves, in `sampling/shot_detection.py`.

    Pixels are those of the downsampled luma, each of which covers about three frame pixels.
    """

    check_interval_seconds: float = 0.2
    tracked_check_interval_seconds: float = 1.0  # While a move is known to continue.
    min_tracked_move_seconds: float = 5.0  # A longer move is likely to continue, and is tracked in the scan.
    max_corner_count: int = 80
    # Of the image's longer side. It keeps text and clothes from supplying all the corners.
    corner_spacing_fraction: float = 0.045
    max_static_shift_pixels: float = 0.12
    max_vibration_pixels: float = 0.4  # A tripod that stays within this distance of its origin is static.
    static_corner_fraction: float = 0.5  # If this fraction of the corners is static, so is the camera.
    min_static_corner_count: int = 4
    min_pyramid_shift_pixels: float = 1  # A smaller shift is measured more exactly without the pyramid.
    ransac_threshold_pixels: float = 0.5
    # Of the area of all corners' convex hull. Motion within a smaller area is a person's.
    min_motion_area_fraction: float = 0.35
    move_margin_seconds: float = 0.6  # A move starts and ends too slowly to be detected.
    # A shorter pause is part of the move, whose other frames help to register it.
    min_pause_seconds: float = 6.0


@dataclass(frozen=True)
class KeyframeScanParameters:
    """Keyframe-only decoding of static shots, in `sampling/keyframe_scan.py`."""

    min_duration_seconds: float = 120.0  # A shorter recording is fast to decode in full.
    min_gap_seconds: float = 1.9
    max_gap_seconds: float = 5.5
    # A gap is decoded if its largest packet exceeds this multiple of the median of its neighbors' largest.
    max_packet_size_ratio: float = 2.0
    neighbor_gap_count: int = 8  # On each side.
