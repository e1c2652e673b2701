"""The uniforms and textures of the shaders, for the OpenGL backend and the review page's WebGL preview."""

import numpy as np

from compositor.imaging.filters import MIN_MOTION_BLUR_PIXELS
from compositor.imaging.geometry import UNDISTORT_ITERATION_COUNT
from compositor.matting.trimap import OUTLINE_RAMP
from compositor.media.frame import Planes
from compositor.numeric.arrays import Array
from compositor.render.compositing import pixel_blend
from compositor.render.compositing.layer import SlideLayer
from compositor.render.warping.page_texture import PageTexture
from compositor.render.warping.warp_region import BLEED_FRACTION

TextureGroup = dict[str, Array]
"""Images by the name of their GLSL sampler: uint8 (height, width), or float32 (height, width, 4)."""
Uniforms = dict[str, list[float]]
"""Flat values by the name of their GLSL uniform. Matrices are column-major."""


def build_uniforms(layer: SlideLayer) -> Uniforms:
    """Return the uniforms with which the shaders warp and blend `layer`."""
    region = layer.region
    has_motion_blur = np.hypot(*region.motion_blur) >= MIN_MOTION_BLUR_PIXELS
    matte_offset = np.multiply(layer.matte.origin_cell[::-1], region.cell_pixels)
    values = {
        "frame_size": region.placement.frame_size,
        "corners": region.placement.corners,
        "lens": region.placement.lens,
        "undistort_iteration_count": UNDISTORT_ITERATION_COUNT,
        "chroma_site": region.color_space.output_chroma_site,
        "motion_blur": region.motion_blur * has_motion_blur,
        "active_area": region.active_area,
        "bleed_fraction": BLEED_FRACTION,
        "min_bleed_pixels": region.min_bleed_pixels,
        "color_transform": layer.color_transform.T,
        "matte_origin": matte_offset + np.array([region.left, region.top]),
        "cell_pixels": region.cell_pixels,
        "contrast_gain": layer.matte.contrast_gain.T,
        "outline_ramp": OUTLINE_RAMP,
        "annotation_noise_codes": pixel_blend.ANNOTATION_NOISE_CODES,
        "opaque_contrast_fraction": pixel_blend.OPAQUE_CONTRAST_FRACTION,
        "min_confidence_contrast_fraction": pixel_blend.MIN_CONFIDENCE_CONTRAST_FRACTION,
        "full_confidence_contrast_fraction": pixel_blend.FULL_CONFIDENCE_CONTRAST_FRACTION,
    }
    return {name: np.ravel(np.asarray(value)).tolist() for name, value in values.items()}


def get_camera_textures(planes: Planes) -> TextureGroup:
    """Return the source frame's `planes` under their sampler names."""
    return dict(zip(("source_luma", "source_cb", "source_cr"), planes, strict=True))


def get_page_textures(texture: PageTexture) -> TextureGroup:
    """Return the page's planes under their sampler names."""
    return {"page_luma": texture.luma, "page_cb": texture.cb, "page_cr": texture.cr}


def get_matte_textures(layer: SlideLayer) -> TextureGroup:
    """Return the matte as one RGBA texture, in which each cell is three adjacent texels."""
    values = layer.matte.values
    return {"matte_channels": values.astype(np.float32, copy=False).reshape(len(values), -1, 4)}
