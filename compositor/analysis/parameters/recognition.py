"""Parameters of page recognition. Pixels and cells are those of a screen rectified to the matching size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RecognitionParameters:
    """Everything in `recognition/`. A `PageDatabase` holds these, since its contents depend on them."""

    # page_database.py
    camera_blur_frame_pixels: float = 1.0  # The minimum sigma that a lens and a codec cause.
    projector_black_fraction: float = 0.02  # Of white. It makes a black page's outline visible.
    template_page_count: int = 40  # A deck's template is the median of at most this many pages.
    max_template_difference: float = 1.5  # Mean absolute difference in a cell, in code values.
    template_weight: float = 0.15  # Content that most pages share says little about which one is shown.

    # Cell classes, shared by all modules.
    min_content_energy: float = 4.0  # Of a page cell that has content.
    min_visible_noise_ratio: float = 4.0  # Of the energy of detail that is certainly on the screen.
    min_inlier_correlation: float = 0.6
    min_inlier_noise_ratio: float = 2  # Of the screen's energy.

    # likelihood.py: the gain from page detail to screen detail.
    fallback_gain: float = 0.2  # If no cell is an inlier.
    gain_blur_cells: float = 2.5
    gain_prior_weight: float = 0.05  # Biases the local gain toward the median where inliers are sparse.
    max_log_gain_offset: float = 1.5  # Of the gains that are tried for a cell, from the local gain.
    gain_step_count: int = 11
    log_gain_sigma: float = 0.5  # A cell's gain is within about 1.6 times the local gain.

    # likelihood.py: log-likelihood ratios.
    min_cell_score: float = -3.0  # Glare can erase any one cell.
    chance_cell_score: float = 4.0  # That of a correlation of 0.8, which an occluder's edge can reach.
    # Two pages have the same content in a cell if their difference has less than this fraction of their
    # energy. It allows for a sub-pixel offset, which a placement error would otherwise turn into a score.
    max_shared_content_distance: float = 0.08
    min_contender_score_ratio: float = 0.8  # Relative to the best page's score.
    contradiction_weight: float = 0.5  # Of negative scores in cells where the screen has detail.
    missing_linear_weight: float = 0.03  # Of negative scores in cells where the screen is blank.
    missing_saturation_score: float = 15  # Above this sum, those scores grow logarithmically.

    # likelihood.py: the robust lighting fit.
    min_lighting_seed_cells: int = 20  # Fewer cells may be inliers by chance.
    lighting_ridge: float = 0.01
    lighting_cutoff_ratio: float = 5
    lighting_min_cutoff: float = 4  # Code values.

    # page_matcher.py: the shortlist.
    min_shortlist_count: int = 5
    max_shortlist_count: int = 24
    # Pages whose descriptor score is this close to the best are examined too: they may be build steps.
    shortlist_score_ratio: float = 0.88
    min_shortlist_cutoff: float = 0.15  # Below this correlation, the shortlist is not extended.

    # page_matcher.py: verification.
    border_pixels: int = 4  # The light falls off at the page's edge, which says nothing about the page.
    noise_percentile: float = 25  # Of the cells' energies.
    gradient_noise_percentile: float = 30
    min_noise_energy: float = 0.05
    min_relative_energy: float = 0.1  # Of visible detail, relative to the median energy of page content.
    min_directional_correlation: float = 0.5  # Of an inlier.
    max_outlier_correlation: float = 0.25
    cornerness_gain: float = 12  # Maps the structure tensor's isotropy, at most 1/4, to a cornerness.
    cornerness_offset: float = 0.3
    edge_weight: float = 0.25  # Of an inlier that has only a straight edge.
    missing_weight: float = 0.3  # Of an outlier whose content may not be revealed yet.
    extra_weight: float = 0.15  # Of an outlier whose content may be an annotation.
    occluded_weight: float = 0.1
    ample_inlier_cells: float = 50.0  # Above this weight of inliers, outliers are discounted.
    prior_outlier_cells: float = 0.5  # Makes the inlier ratio 0 if there is nothing to compare.
    min_inlier_ratio: float = 0.5  # For a page to be accepted.
    conclusive_inlier_ratio: float = 0.75  # Above this, no further search is made.
    min_verified_inlier_cells: float = 10.0  # For a new placement to count as a screen.
    heading_height_fraction: float = 0.17
    footer_height_fraction: float = 0.12

    # page_matcher.py and heading_check.py: near-duplicate slides.
    # A heading is checked only if this fraction of the inlier text reaches that correlation.
    min_legible_fraction: float = 0.5
    min_legible_correlation: float = 0.8
    max_near_duplicate_count: int = 4  # Pages that are tried while each has another heading.
    near_duplicate_inlier_ratio: float = 0.3  # Reported if all of them have.
    min_heading_outlier_cells: int = 6  # About two short words.
    heading_segment_cells: int = 10  # A heading that is set slightly wider still matches by segments.
    heading_search_radius_pixels: int = 30
    min_heading_correlation: float = 0.55
    word_blur_pixels: float = 3.0
    min_word_correlation: float = 0.5  # Different headings of one deck correlate by about 0.1.

    # displacement.py
    max_displacement_pixels: int = 3  # Less than half a line of text.
    # The side of the window that shares one offset. A single cell would match by chance at some offset.
    displacement_window_cells: int = 3
