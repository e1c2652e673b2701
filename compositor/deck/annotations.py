"""The markup annotations that are drawn even without a comparison with a screen.

The caller holds `lock_mupdf`.
"""

import numpy as np
import pymupdf

from compositor.deck.parameters import DEFAULT_CONCEALMENT_PARAMETERS, ConcealmentParameters
from compositor.deck.rasterizer import FillColor, build_display_list, list_markup_annotations, rasterize_page
from compositor.imaging.color import compute_channel_max
from compositor.imaging.filters import compute_local_range


def find_concealing_annotations(
    page: pymupdf.Page, parameters: ConcealmentParameters = DEFAULT_CONCEALMENT_PARAMETERS
) -> dict[int, FillColor]:
    """Return the color of each markup annotation that covers content, such as a box over a name.

    The keys are the numbers from `list_markup_annotations`. Omitting one of these annotations would disclose
    that content, whereas drawing any other could disclose a comment.
    """
    # A sticky note's icon covers whatever it happens to be placed on.
    numbers = [
        number for number, kind in list_markup_annotations(page).items() if kind != pymupdf.PDF_ANNOT_TEXT
    ]
    if not numbers:
        return {}
    plain_image = rasterize_page(build_display_list(page), parameters.raster_size)
    plain_edges = compute_channel_max(compute_local_range(plain_image, 1)) > parameters.edge_codes

    fill_colors = {}
    for number in numbers:
        image = rasterize_page(build_display_list(page, (number,)), parameters.raster_size)
        covered_edges = plain_edges & (image != plain_image).any(-1)
        is_flat = compute_channel_max(compute_local_range(image, 1)) <= parameters.edge_codes
        removed_edges = covered_edges & is_flat
        if removed_edges.sum() > parameters.min_removed_edge_fraction * covered_edges.sum():
            fill_colors[number] = tuple(np.median(image[removed_edges], axis=0).astype(int).tolist())
    return fill_colors
