"""Thresholds of the deck heuristics."""

from dataclasses import dataclass

from compositor.imaging.geometry import Size


@dataclass(frozen=True)
class PageLayoutParameters:
    """How `page_layout.find_page_layouts` finds slides on handouts and notes pages.

    Fractions are relative to the page's width or height.
    """

    sampled_page_count: int = 8  # Upper limit, for each page size.
    aspect_tolerance_fraction: float = 0.008  # Relative to the aspect ratio of a paper or slide format.
    min_slide_aspect_ratio: float = 1.2  # Admits 5:4.
    max_slide_aspect_ratio: float = 1.9  # Admits 16:9.

    # Candidate boxes on one page.
    min_slide_width_fraction: float = 0.22  # Slides that are printed nine to a page are wider.
    min_margin_fraction: float = 0.02  # With a thinner margin, the full page is as good as the crop.
    scan_raster_side_pixels: int = 900
    min_background_luma: int = 245  # 8-bit code value of unprinted paper in a scan.

    # The slide on a notes page is horizontally centered, with room for the notes below it.
    min_notes_slide_width_fraction: float = 0.3
    max_notes_slide_top_fraction: float = 0.2
    max_notes_slide_bottom_fraction: float = 0.66
    max_notes_slide_offset_fraction: float = 0.03
    # On a landscape notes page, only blank paper lies beside the slide and below the header.
    min_landscape_notes_margin_fraction: float = 0.12
    max_header_fraction: float = 0.07

    # Boxes that recur across pages.
    box_tolerance_fraction: float = 0.006
    min_page_fraction: float = 0.5  # Of the sampled pages. A handout's last page may have fewer slides.
    min_relative_group_area: float = 0.5  # Relative to the group of boxes with the largest total area.

    # The slide thumbnail on a Beamer notes page.
    half_page_raster_size: Size = (512, 384)
    thumbnail_size: Size = (64, 48)
    thumbnail_border_pixels: int = 2  # Excluded from the correlation.
    min_thumbnail_sigma: float = 2.0  # 8-bit code values. The correlation of blank images is meaningless.
    min_thumbnail_correlation: float = 0.6


@dataclass(frozen=True)
class ConcealmentParameters:
    """How `annotations.find_concealing_annotations` recognizes an annotation that covers content."""

    raster_size: Size = (640, 480)
    edge_codes: int = 24  # The 8-bit step that counts as an edge.
    min_removed_edge_fraction: float = 0.3  # Of the page's edges under the annotation.


@dataclass(frozen=True)
class TextParameters:
    """Which glyphs `text.extract_text_lines` keeps, and how it joins them. An em is the font size."""

    raster_side_pixels: int = 960
    min_contrast_codes: float = 36.0  # The RGB distance between visible ink and its background.
    min_ink_fraction: float = 0.04  # Of a glyph's box.
    max_shadow_offset_ems: float = 0.25
    min_space_ems: float = 0.15

    # Superscripts and subscripts, relative to the largest glyph of their word.
    script_size_ratio_range: tuple[float, float] = (0.4, 0.9)
    min_script_shift_ems: float = 0.06


@dataclass(frozen=True)
class HeadingParameters:
    """How `titles.find_heading_lines` selects a slide's heading."""

    heading_zone_fraction: float = 0.3  # A heading starts within this top fraction of the slide's height.
    cover_font_size_ratio: float = 1.3  # Text this much larger below the zone is the title of a cover slide.
    min_heading_size_fraction: float = 0.04  # Of the slide's height. A running header is smaller.
    min_font_size_ratio: float = 0.95  # Relative to the largest font, for a line to count as equally large.
    max_line_spacing_ems: float = 1.45  # Between the tops of consecutive lines of one heading.
    max_line_count: int = 3
    min_letter_count: int = 2  # Excludes page numbers and bullet symbols.
    min_line_aspect_ratio: float = 0.5  # Excludes vertical text.


@dataclass(frozen=True)
class BuildParameters:
    """How `builds.BuildDetector` compares consecutive pages. Gradients are in 8-bit code values."""

    raster_size: Size = (400, 300)
    strong_edge_gradient: float = 40.0  # Text that a build has only grayed out stays below this.
    weak_edge_gradient: float = 10.0
    min_retained_edge_fraction: float = 0.9  # Of a page's strong edges, which the next page must also have.
    # Rows of the raster that belong to the slide template.
    header_height_pixels: int = 37
    footer_height_pixels: int = 25


@dataclass(frozen=True)
class OcrParameters:
    """When and how `ocr.extract_slide_texts` runs Tesseract."""

    min_embedded_character_count: int = 40  # With fewer, the text is only an image's heading, or a footer.
    max_textless_slide_fraction: float = 0.5  # Above this, a missing Tesseract is an error and not a note.
    raster_side_pixels: int = 1400
    min_confidence_percent: float = 30.0
    max_default_language_count: int = 4  # The run time is proportional to the number of languages.


DEFAULT_PAGE_LAYOUT_PARAMETERS = PageLayoutParameters()
DEFAULT_CONCEALMENT_PARAMETERS = ConcealmentParameters()
DEFAULT_TEXT_PARAMETERS = TextParameters()
DEFAULT_HEADING_PARAMETERS = HeadingParameters()
DEFAULT_BUILD_PARAMETERS = BuildParameters()
DEFAULT_OCR_PARAMETERS = OcrParameters()
