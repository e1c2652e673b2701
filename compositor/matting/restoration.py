"""A page as the screen showed it: hidden elements are erased, and changed ones come from the plate."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import compute_channel_max, compute_luma
from compositor.imaging.filters import BoxSlices, apply_gaussian_blur, sample_bilinear
from compositor.imaging.morphology import dilate_image
from compositor.matting.elements import convert_to_box, find_component_boxes, pad_box
from compositor.matting.photometry import ScreenModel
from compositor.matting.plate import Plate
from compositor.numeric.arrays import Array, ByteImage, FloatImage, Indices, Mask, Vector
from compositor.plan.model import Element

MIN_RING_PIXEL_COUNT = 8
MAX_RING_SAMPLE_COUNT = 2000


@dataclass(frozen=True)
class RestorationParameters:
    """Settings of `apply_elements`."""

    ring_fraction: float = 0.006  # Of the page's width: the ring around a region that gives its background.
    patch_margin_fraction: float = 0.004  # The camera blurs a word this far beyond its box.
    max_background_codes: float = 12.0  # From the ring's median.
    max_erased_codes: float = 48.0  # The same for an erased region, which may have a gradient.
    max_halo_ratio: float = 0.15  # Of the strokes' energy.
    hue_sigma_cells: float = 3.0
    gray_ratios: tuple[float, float] = (0.25, 0.45)  # Chroma fades in between these, of the luma contrast.
    sharpening_gain: float = 0.4
    sharpening_sigma_cells: float = 0.7
    coring_codes: tuple[float, float] = (8.0, 28.0)  # Content fades in between these, to leave no noise.
    feather_sigma_cells: float = 0.25


DEFAULT_RESTORATION_PARAMETERS = RestorationParameters()


def apply_elements(
    page: ByteImage,
    elements: Sequence[Element],
    plate: Plate | None,
    parameters: RestorationParameters = DEFAULT_RESTORATION_PARAMETERS,
) -> ByteImage:
    """Return an RGB `page` of any size with `elements` applied. Without `plate`, they are only erased."""
    if not elements:
        return page
    page = page.copy()
    shape = page.shape
    masks = {state: np.zeros(shape[:2], bool) for state in ("shown", "hidden", "changed", "added")}
    for element in elements:
        margin = round(parameters.patch_margin_fraction * shape[1]) if element.state == "changed" else 0
        masks[element.state][convert_to_box(element.box, shape, margin)] = True
    ring_pixels = max(2, round(parameters.ring_fraction * shape[1]))
    erased = (masks["hidden"] & ~masks["shown"]) | masks["changed"]
    labels, boxes = find_component_boxes(erased)
    for label, box in enumerate(boxes, 1):
        box = pad_box(box, ring_pixels, ring_pixels, shape)
        region = labels[box] == label
        page[box][region] = _extrapolate_background(page[box], region, ~erased[box])
    if not (plate and (masks["changed"].any() or masks["added"].any())):
        return page

    additions, measured = (
        cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[1::-1]) > 127
        for mask in (plate.additions, plate.extend_measured())
    )
    cell_pixels = shape[1] / plate.measured.shape[1]
    labels, boxes = find_component_boxes((masks["changed"] | (masks["added"] & additions)) & measured)
    for label, box in enumerate(boxes, 1):
        box = pad_box(box, ring_pixels, ring_pixels, shape)
        restored = _restore_colors(
            plate.image, plate.model, box, _compute_region_shift(elements, labels, label), shape
        )
        regions = labels[box] == label, masks["changed"][box]
        page[box] = _composite_patch(
            page[box], restored, *regions, ring_pixels, cell_pixels, plate.model, parameters
        )
    return page


def _compute_region_shift(elements: Sequence[Element], labels: Indices, label: int) -> Vector:
    """Return the median (x, y) shift in pixels of the changed `elements` that overlap one region.

    The region is where the page-sized `labels` equals `label`. With no such element, the shift is 0.
    """
    shifts = [
        element.shift
        for element in elements
        if element.state == "changed" and (labels[convert_to_box(element.box, labels.shape)] == label).any()
    ]
    return np.median(shifts or [(0, 0)], 0) * labels.shape[::-1]


def _extrapolate_background(page: ByteImage, region: Mask, known: Mask) -> Array:
    """Return one color, or one for each pixel of `region`, from a robust plane through the ring around it.

    The plane is a linear fit of color to position. Only the ring's pixels in `known` are used. If it has too
    few, the color is the median of `page`. The result is (3,) or (pixels, 3) RGB.
    """
    rows, columns = np.nonzero(known & dilate_image(region, 4))
    if len(rows) < MIN_RING_PIXEL_COUNT:
        return np.median(page[::4, ::4], (0, 1))
    step = 1 + len(rows) // MAX_RING_SAMPLE_COUNT
    colors = page[rows[::step], columns[::step]].astype(np.float32)
    points = np.c_[rows[::step], columns[::step], np.ones(len(colors))]
    median = np.median(colors, 0)
    errors = np.abs(colors - median).max(1)
    if np.median(errors) < 1:
        return median
    inliers = errors <= 3 * np.median(errors)
    plane = np.linalg.lstsq(points[inliers], colors[inliers])[0]
    return (np.argwhere(region) @ plane[:2] + plane[2]).round().clip(0, 255)


def _restore_colors(
    image: ByteImage, model: ScreenModel, box: BoxSlices, shift: Vector, shape: tuple[int, ...]
) -> FloatImage:
    """Return `box` of the plate's `image` as float32 page code values, relative to the blank screen.

    `box` and its (x, y) `shift` on the screen are in pixels of a page of `shape`.
    """
    rows, columns = box
    points = (np.dstack(np.meshgrid(np.r_[columns], np.r_[rows])) + shift + 0.5).astype(np.float32)

    def sample_page(source: Array) -> FloatImage:
        positions = points * np.float32(np.divide(source.shape[1::-1], shape[1::-1])) - 0.5
        return sample_bilinear(source, positions).astype(np.float32)

    difference = sample_page(image) / sample_page(model.gain_field) - model.blank_color
    difference /= sample_page(model.contrast_field)[..., None]
    return model.convert_to_page(difference)


def _composite_patch(
    page: ByteImage,
    restored: FloatImage,
    region: Mask,
    erased: Mask,
    ring_pixels: int,
    cell_pixels: float,
    model: ScreenModel,
    parameters: RestorationParameters,
) -> FloatImage:
    """Return `page` with the content that `restored` has within `region`, as rounded code values.

    `restored` is from `_restore_colors`. The background of both images is measured in a ring of `ring_pixels`
    around `region`. `cell_pixels` is the side of a plate's grid cell in pixels of `page`, and `erased`
    masks the pixels whose own content is gone.
    """
    ring = dilate_image(region, ring_pixels) & ~region & ~erased
    if not ring.any():
        ring = region
    background = np.median(page[ring], 0).astype(np.float32)
    page_strength = compute_channel_max(np.abs(page - background))
    is_background = ring & (page_strength < parameters.max_background_codes)
    content = restored - np.median(restored[is_background if is_background.any() else ring], 0)

    content = _remove_halo(content, region, parameters.max_halo_ratio)
    luma = compute_luma(content)
    chroma = _smooth_chroma(content - luma[..., None], luma, region, cell_pixels, model, parameters)
    content = _sharpen_luma(luma, cell_pixels, parameters)[..., None] + chroma
    strength = compute_channel_max(np.abs(content))
    content *= _compute_ramp(strength, *parameters.coring_codes)[..., None]

    # The page's strokes stay on top of the camera's softer copy of them.
    weight = apply_gaussian_blur(region.astype(np.float32), parameters.feather_sigma_cells * cell_pixels)
    weight[erased & region] = 1
    # Beside the edge of a fill, the erased pixels may have received the color of its other side.
    is_misfilled = erased & (page_strength > parameters.max_erased_codes)
    weight *= (strength >= page_strength) | is_misfilled
    return (page + weight[..., None] * ((background + content).clip(0, 255) - page)).round()


def _remove_halo(content: FloatImage, region: Mask, max_ratio: float) -> FloatImage:
    """Return RGB `content` without the halo of the opposite sign that sharpening leaves around strokes.

    `content` is relative to the background. It is returned unchanged unless one sign of its luma has less
    than `max_ratio` of the other's energy within `region`.
    """
    luma = compute_luma(content)
    dark_energy, light_energy = (np.square(np.maximum(sign * luma[region], 0)).sum() for sign in (-1, 1))
    if min(dark_energy, light_energy) >= max_ratio * max(dark_energy, light_energy):
        return content
    has_stroke_sign = (luma < 0) == (dark_energy > light_energy)
    is_colored = np.abs(luma) < compute_channel_max(np.abs(content)) / 2
    return content * (has_stroke_sign | is_colored)[..., None]


def _smooth_chroma(
    chroma: FloatImage,
    luma: FloatImage,
    region: Mask,
    cell_pixels: float,
    model: ScreenModel,
    parameters: RestorationParameters,
) -> FloatImage:
    """Return `chroma` with each stroke given the mean hue of those around it, and weak hues faded to gray.

    A camera's chroma is blurred and fringed. `luma` is relative to the background, and `chroma` is RGB minus
    it. `cell_pixels` is the side of a grid cell in their pixels.
    """
    amplitude = (np.abs(luma) + 0.5 * compute_channel_max(np.abs(chroma))) * region
    sigma = parameters.hue_sigma_cells * cell_pixels
    energy = apply_gaussian_blur(amplitude * amplitude, sigma) + 1
    hue = apply_gaussian_blur(chroma * amplitude[..., None], sigma) / energy[..., None]
    hue = model.remove_tint(hue, np.sign(luma[region].sum(keepdims=True)))
    saturation = np.linalg.norm(hue, axis=-1, keepdims=True)
    return hue * amplitude[..., None] * _compute_ramp(saturation, *parameters.gray_ratios)


def _sharpen_luma(luma: FloatImage, cell_pixels: float, parameters: RestorationParameters) -> FloatImage:
    """Apply an unsharp mask to a signed `luma`, without overshoot past zero."""
    blurred = apply_gaussian_blur(luma, parameters.sharpening_sigma_cells * cell_pixels)
    sharpened = luma + parameters.sharpening_gain * (luma - blurred)
    return sharpened * (sharpened * luma > 0)


def _compute_ramp(values: FloatImage, low: float, high: float) -> FloatImage:
    return np.clip((values - low) / (high - low), 0, 1)
