"""Parameters of the method of Gizonzac, Pitié and Kokaram (2007). Equation numbers are the publication's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BaselineParameters:
    """Everything in `baseline/`. The published sizes are for PAL frames, and are halved as the frames are."""

    working_width_pixels: int = 360
    frame_interval_seconds: float = 0.3  # Between the frames that are compared.
    change_threshold: int = 40  # T of equation 1.
    min_changed_pixel_count: int = 25  # T_D of equation 2, whose inequality is published reversed.
    structuring_element_pixels: int = 5  # The side of E.
    min_transition_fraction: float = 0.2  # Of the transitions, in which a pixel must be selected.
    max_transition_count: int = 48
    # The publication gives no value for these two.
    lecturer_radius_pixels: int = 12  # The dilation of the lecturer's motion.
    template_tolerance_fraction: float = 0.15  # Of the template's luma: the distance of a matching color.
    max_side_angle_degrees: float = 25
    angle_step_degrees: float = 0.25
    correlation_size_pixels: tuple[int, int] = (160, 120)
    # Mean difference between samples, as a fraction of full scale, that starts a new observation.
    min_observation_change_fraction: float = 0.01
