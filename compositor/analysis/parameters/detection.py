"""Parameters of screen proposals, their verification, the search budget and clustering."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BrightnessProposalParameters:
    """`detection/brightness_proposals.py`. The limits on area, aspect and distance apply to all proposals."""

    working_width_pixels: int = 360
    threshold_count: int = 10
    threshold_percentiles: tuple[float, float] = (2, 99.5)  # The luma range that the thresholds span.
    threshold_exponent: float = 1.4  # Above 1, the thresholds are denser in the shadows.
    # Edges outline a screen that is too unevenly lit for any one threshold.
    canny_thresholds: tuple[int, ...] = (30, 80)
    min_area_fraction: float = 0.015  # Of the frame.
    min_fill_fraction: float = 0.72  # Of its quadrilateral that a region covers; a lecturer hides a part.
    min_aspect_ratio: float = 0.6
    max_aspect_ratio: float = 2.2
    max_dual_aspect_ratio: float = 4.0  # A region too wide for one page may be two, side by side.
    min_visible_side_fraction: float = 0.3  # For a side's contrast to be measured.
    duplicate_distance_widths: float = 0.04  # Between the corners of two proposals.
    max_proposal_count: int = 6


@dataclass(frozen=True)
class KeypointProposalParameters:
    """SIFT matching and RANSAC, in `detection/keypoint_proposals.py`."""

    page_width_pixels: int = 400
    page_height_range_pixels: tuple[int, int] = (100, 600)
    page_feature_count: int = 250
    frame_feature_count: int = 1500
    max_frame_pixel_count: int = 640 * 480
    sift_contrast_threshold: float = 0.03
    clahe_clip_limit: float = 4.0
    neighbor_count: int = 6  # Build steps and templates repeat a feature on many pages.
    flann_tree_count: int = 2
    flann_check_count: int = 48
    max_page_count: int = 4  # The pages with the most matches are fitted.
    max_distance_ratio: float = 0.8  # Lowe's ratio test.
    min_inlier_count: int = 7
    affine_threshold_pixels: float = 5
    homography_threshold_pixels: float = 3
    # A homography replaces the affine fit if it has this many inliers, with this sigma along both axes.
    min_homography_inlier_count: int = 12
    min_homography_sigma_fraction: float = 0.12  # Of the page.


@dataclass(frozen=True)
class HintProposalParameters:
    """Quadrilaterals around a hinted point, in `detection/hint_proposals.py`."""

    working_width_pixels: int = 360
    blur_sigma_pixels: float = 0.7
    max_slope: float = 0.36  # 20 degrees.
    slope_count: int = 73  # Steps of about one pixel over the width of a screen.
    edge_radii_pixels: tuple[int, ...] = (20, 45, 90)  # Around the point, for the first ranking of lines.
    lines_per_side: int = 10
    half_weight_gradient: float = 3.0  # Code values per pixel. Such an edge has half the maximum weight.
    frame_border_weight: float = 0.25  # Of the frame's border, as the side of a screen that it cuts off.
    dark_interior_weight: float = 0.7  # Of a side whose interior is darker than its exterior.
    area_exponent: float = 0.07  # Favors large areas: an image on the page has an outline too.
    expected_aspect_ratio: float = 1.4
    log_aspect_sigma: float = 0.7
    max_candidate_count: int = 400
    max_proposal_count: int = 6
    sample_count: int = 3  # The samples of a recording to which the hint is applied.
    proposals_per_sample: int = 2


@dataclass(frozen=True)
class CropParameters:
    """The choice between a full page and a slide within it, in `detection/crop_selection.py`."""

    clearance_fraction: float = 0.045  # Of the page, around the slide: the cells that its outline affects.
    min_outer_content_cells: int = 14  # Less is a page number or a date, which may be too small to see.
    min_confirmed_fraction: float = 0.25  # Of that content, which must match on the screen.
    edge_offset_fraction: float = 0.012  # Of the page: the distance from the slide's edge to luma samples.
    # A lit margin has at least this luma, relative to an adjacent white slide and to a black one.
    min_margin_to_white_ratio: float = 0.94
    min_margin_to_black_ratio: float = 1.25


@dataclass(frozen=True)
class VerificationParameters:
    """The coarse search and the acceptance of proposals, in `detection/verification.py`."""

    # How far each side of the page may lie outside the proposed area, as a fraction of that area.
    # Brightness misses a dark title bar or footer, and a page may be pillarboxed or letterboxed.
    top_offsets: tuple[float, ...] = (-0.125, -0.04, 0.0, 0.04, 0.08, 0.125, 0.17, 0.22)
    bottom_offsets: tuple[float, ...] = (-0.125, -0.04, 0.0, 0.04, 0.08)
    side_offsets: tuple[float, ...] = (-0.125, -0.04, 0.0, 0.04)
    # Further offsets for a side at the frame's border.
    clipped_offsets: tuple[float, ...] = (0.08, 0.125, 0.17, 0.22, 0.28, 0.34)
    search_margin_pixels: int = 24  # At the search size. It must cover all the offsets.
    min_descriptor_correlation: float = 0.2
    max_page_count: int = 3  # Proposed for one area.
    max_reflow_pixels: int = 9  # At the shortlist size: about two lines of text.
    reflow_step_pixels: float = 0.3  # The sub-pixel offset that is tried on each side of the best shift.
    min_coarse_inlier_ratio: float = 0.12  # For an alignment to continue.
    # A fit that ends at another placement may have matched the text and not the edges, so it is restarted.
    max_restart_count: int = 2
    width_range_frame_widths: tuple[float, float] = (0.08, 4)
    aspect_ratio_range: tuple[float, float] = (0.4, 3.5)


@dataclass(frozen=True)
class SearchBudgetParameters:
    """The rate limit on failed searches, which dominate the cost, in `detection/search_budget.py`."""

    max_failure_count: float = 60.0  # The capacity of the token bucket.
    failures_per_second: float = 0.05
    offscreen_failures_per_second: float = 0.5  # While a moving camera may bring a screen into view.
    failures_per_cut: float = 4.0
    # With no tokens, the best areas are still searched if their content is new, without keypoints.
    fallback_area_count: int = 2
    fallback_interval_seconds: float = 2.0


@dataclass(frozen=True)
class DetectionParameters:
    """`detection/detector.py` and `detection/static_shots.py`."""

    max_overlap_fraction: float = 0.25  # Between two screens in one frame.
    max_known_count: int = 6  # Placements that are tried before a full search.
    min_unchanged_score_ratio: float = 0.8  # Of its first score, which a page keeps while it has not moved.
    similar_area_distance_widths: float = 0.2  # Areas this close share one keypoint search.
    max_failed_area_count: int = 200
    failed_area_correlation: float = 0.8  # An area this similar to a failed one is not searched.
    full_search_interval_seconds: float = 20.0  # For a further screen, while the known ones do not change.
    static_interval_seconds: float = 3.0  # Between detections in a static shot with no abrupt change.


@dataclass(frozen=True)
class ClusteringParameters:
    """Grouping of detections into poses and screens, in `detection/clustering.py`."""

    max_rms_offset_pixels: float = 0.5  # At the matching size, over a detection's inliers.
    seed_tolerance_ratio: float = 1.5  # Widens that limit for a seed, which is not fitted yet.
    max_corner_offset_frame_widths: float = 0.01  # An early exit, if no corner coordinate is this close.
    # A placement with this fraction of a detection's score replaces the detection's placement. Within a shot
    # the camera is fixed, and between shots it may have moved slightly.
    min_score_ratio_in_shot: float = 0.5
    min_score_ratio_between_shots: float = 0.9
    max_reflow_widths: float = 0.12  # The furthest that an edit moves a page's text.
    max_fit_detection_count: int = 12  # In one joint fit.
    seed_count: int = 30
    start_candidate_count: int = 3  # Other placements that are tried as the start of a fit.
    start_detection_count: int = 3  # Detections that are scored at each.
    min_same_screen_overlap: float = 0.7
    reference_pose_count: int = 3  # The most used poses, against which a displacement is tested.
    displaced_contrast_ratio: float = 0.95  # A pose with less of another's outline contrast is displaced.
    same_width_tolerance: float = 0.015  # Relative. An edit moves text, and only the camera scales it.


@dataclass(frozen=True)
class DeckScoringParameters:
    """Selection of the deck that a recording shows, in `deck_scoring.py`."""

    same_slide_score_ratio: float = 0.9  # A page with this fraction of the best score is the same slide.
    # A deck is preferred to another if its exclusive frames exceed this multiple of the other's.
    decisive_frame_ratio: float = 2
