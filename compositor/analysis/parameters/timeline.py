"""Parameters of page labeling, transitions and chapters."""

from dataclasses import dataclass

from compositor.numeric.hmm import TransitionCosts

PAGE_TRANSITION_COSTS = TransitionCosts(
    stay=0.0, forward=1.0, back=2.5, skip=2.0, jump=3.0, occlude=1.5, stay_occluded=0.0, late_start=0.5
)


@dataclass(frozen=True)
class LabelingParameters:
    """`timeline/page_labeling.py` and `timeline/static_labeling.py`. Costs are negative log probabilities."""

    transition_costs: TransitionCosts = PAGE_TRANSITION_COSTS
    gradual_change_cost: float = 3.0  # For a page change where nothing on the screen changed abruptly.
    # Cells are not independent, so a difference between scores counts in full only up to about this value.
    score_saturation: float = 3.0
    # A tie goes to the earlier page, so that a build step behind the lecturer is not shown early.
    cost_per_page_index: float = 1e-3
    occlusion_cost_slope: float = 25.0  # Per unit of inlier ratio above the acceptance threshold.
    corroborated_inlier_ratio: float = 0.3  # That threshold, if a screen with the same signal has the page.
    min_same_signal_fraction: float = 0.9  # Of the samples in which two screens both show a page.
    pose_switch_score_ratio: float = 1.08  # The score that another pose needs, relative to the current one.
    frequent_pose_count: int = 2  # The most used poses of a shot, which are tried for every sample.
    min_reveal_score_ratio: float = 1.08  # More than a lecturer uncovers in one frame.
    min_equal_score_ratio: float = 0.985


@dataclass(frozen=True)
class ColorVariantParameters:
    """`recognition/color_variants.py` and `timeline/color_labeling.py`. A frame has a cost of at most 1."""

    max_distinct_cell_count: int = 4  # In luma, between two variants. It allows for a page number.
    min_chroma_difference: float = 0.01  # RMS contrast in some cell. Less is an image's compression error.
    min_correlation: float = 0.7  # Of the luma in a cell that is not occluded.
    saturation_range: tuple[float, float] = (0.4, 1.5)  # Of the camera's chroma, relative to its luma.
    prior_cost: float = 0.03  # Per frame, of another variant than the one that luma gave.
    change_cost: float = 0.5
    min_chroma_sigma: float = 1.0  # Code values, over a frame. Less is a monochrome recording.
    batch_frame_count: int = 6
    min_covariance_change: float = 0.05  # Between two batches, for each frame to be compared.


@dataclass(frozen=True)
class TransitionParameters:
    """`timeline/transitions.py` and `timeline/span_builder.py`."""

    fade_margin_seconds: float = 0.8  # Decoded on each side of a change.
    fade_tail_fraction: float = 0.25  # Of a fade to or from unknown content, which is assigned to the page.
    # A change is a cut if it has this many times the abrupt cells of the other changes within that interval.
    isolated_change_ratio: float = 10
    isolation_seconds: float = 0.25
    min_page_difference: float = 3  # Mean in a cell that distinguishes two pages, in code values.
    noise_percentile: float = 30  # Of the cells' change energies.
    max_change_noise_ratio: float = 30.0  # A cell that changes more gets no more weight.
    residual_floor: float = 0.02  # Bounds the weight of a cell that changes linearly.
    consensus_cutoff_frames: float = 7  # A cell that changes this far from the others is not in a dissolve.
    min_cut_step_fraction: float = 0.7  # Of the total change, in one frame.
    # Of the change energy that belongs to neither image. More means that other content is shown.
    max_dissolve_residual: float = 0.5


@dataclass(frozen=True)
class WipeParameters:
    """`timeline/wipe_fitting.py`."""

    weight_percentile: float = 75
    min_weight_ratio: float = 0.1  # Of a usable cell, relative to that percentile.
    min_cell_count: int = 12
    progress_dead_zone: float = 0.1  # At each end of a cell's progress, where noise would accumulate.
    iteration_count: int = 3
    outlier_median_ratio: float = 3
    min_outlier_error_frames: float = 0.3
    min_travel_frames: float = 0.4  # The sigma of the cells' change times. Less is a cut or a dissolve.
    min_explained_variance: float = 0.8  # Of the change times, by a straight front.
    padding_frames: float = 0.3
    min_softness: float = 0.02


@dataclass(frozen=True)
class ChapterParameters:
    """`chapters.py`."""

    min_return_seconds: float = 20.0  # A longer return to an earlier slide is a separate chapter.
    max_interruption_seconds: float = 1.0  # A slide that is hidden for less counts as shown throughout.
