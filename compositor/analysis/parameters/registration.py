"""Parameters of direct alignment and of the position that a plan records."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RegistrationParameters:
    """Everything in `registration/`."""

    max_iteration_count: int = 8  # At each alignment size.
    convergence_pixels: float = 0.03  # Mean cell displacement of a step, at the alignment size.
    max_upsampling_ratio: float = 1.6  # An alignment size that enlarges the screen more is skipped.
    corner_sigma_widths: float = 0.02  # The prior around the previous size's result.
    same_placement_distance_widths: float = 0.02  # Between the corners of two fits of one screen.
    lens_sigma: float = 0.05
    # RMS frame pixels. Less distortion is indistinguishable from noise, and harms extrapolation.
    min_distortion_pixels: float = 0.25
    min_cell_correlation: float = 0.25
    min_cell_energy: float = 1e-6  # In linear light. Less is rounding error.
    correlation_ceiling: float = 1.05  # Above 1, so that a perfectly correlated cell has a finite weight.
    # Frame pixels by which a corner may deviate from the line between two keyframes of a trajectory.
    keyframe_tolerance_pixels: float = 0.04
    static_tolerance_pixels: float = 0.3  # A trajectory within this distance of its median is static.
