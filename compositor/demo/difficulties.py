"""Opt-in differences between the simulated room and an ideal projector and camera."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Difficulties:
    """Effects that break an assumption of the matte or the analysis. Each default disables its effect."""

    hot_spot_gain: float = 0.0  # Additional projector light at the hot spot's center, as a ratio.
    s_curve_strength: float = 0.0  # Weight of a smoothstep tone curve, from 0 to 1.
    highlight_gain: float = 1.0  # Multiplies code values before they clip at 255.
    crosstalk: float = 0.0  # Weight of the channel mean in each linear channel, from 0 to 1.
    shadow_scale: float = 1.0  # Magnification of shadows about the bottom center of the frame.
    text_displacement_px: float = 0.0  # Largest horizontal displacement of the page's content.
    border_px: int = 0  # Width of the black border on each side of the recording.
    has_laptop: bool = False
    has_lectern: bool = False
