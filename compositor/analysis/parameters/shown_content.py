"""Parameters of the stages that decide which area and which annotations of a page the screen showed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScreenExtentParameters:
    """`screen_extent.py`. Pixels are at `MATCHING_SIZE`."""

    min_background_luma: int = 240
    blur_margin_pixels: int = 2  # The camera blurs the page's content this far into its background.
    min_background_fraction: float = 0.2  # Of a row or column, for its luma to be measured.
    lit_percentile: float = 80.0  # Of its background, so that an occluder may cover most of it.
    edge_pixels: int = 4  # The luma is compared over this distance on both sides of an edge.
    max_unlit_ratio: float = 0.88
    min_inset_fraction: float = 0.015  # An edge nearer to the page's own is the same edge.
    max_handout_slide_fraction: float = 0.6  # Of the page's width and height.
    min_outline_side_count: int = 2  # The sides of a lit outline that must be in the frame.
    samples_per_span: int = 3  # An occluder may cover part of the content in any one frame.
    content_margin_cells: int = 2  # Content this near to the matching cells is their blurred fringe.
    max_small_print_fraction: float = 0.05  # Of the cells that have content.


@dataclass(frozen=True)
class AnnotationSelectionParameters:
    """`annotation_selection.py`."""

    max_span_count: int = 2  # The longest spans of a slide are sampled.
    samples_per_span: int = 2
    blur_sigmas_pixels: tuple[float, float] = (1.0, 2.0)  # A camera's blur is modeled as a mix of these.
    min_difference_codes: float = 8.0
    margin_pixels: int = 3  # Around the difference: the pixels that give the local background.
    min_gain_ratio: float = 0.3  # Of the page's contrast on the screen. A projector loses saturation.
    min_partial_correlation: float = 0.5
