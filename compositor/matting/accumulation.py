"""Averaging of a span's samples into clean plates, with a new plate wherever the screen's content changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from compositor.imaging.color import compute_luma
from compositor.imaging.filters import compute_local_range
from compositor.imaging.morphology import dilate_image, erode_image, find_bounding_box, keep_seeded_components
from compositor.matting.occlusion import Occlusion
from compositor.matting.residual import Exposure, ExposureParameters, compute_residual, fit_exposure
from compositor.matting.sampling import Sample, reduce_to_grid
from compositor.numeric.arrays import ByteImage, FloatImage, Mask

OCCLUSION_MARGIN_FRACTION = 0.03  # Of the screen's width: covers fingers, penumbras and motion blur.


@dataclass(frozen=True)
class AccumulationParameters:
    """Settings of `accumulate_samples`."""

    exposure: ExposureParameters = field(default_factory=ExposureParameters)
    occlusion_margin_fraction: float = OCCLUSION_MARGIN_FRACTION
    max_sample_weight: float = 6.0  # The mean forgets older samples, and so follows a drift of the lighting.
    max_plate_seconds: float = 60.0
    change_sigmas: float = 6.0
    min_change_cells: int = 4
    drift_window_cells: int = 15
    level_error_fraction: float = 0.006  # The sigma of a difference, as a fraction of the brightness,
    gain_error_ratio: float = 0.1  # of the change in brightness that the exposure fits,
    motion_error_fraction: float = 0.05  # and of the local range for each cell of motion blur.


@dataclass(frozen=True)
class Average:
    """The mean of samples with the same content. Masks and weights are at the grid size."""

    previous_time: float  # Of the last sample before the change.
    first_time: float
    last_time: float
    image: ByteImage  # RGB at the plate size, under the last sample's exposure.
    weights: FloatImage  # How many samples each cell holds.
    changed: Mask  # Where it differs from the average before it.
    occlusion: Occlusion  # Of the last sample.

    @property
    def measured(self) -> Mask:
        return self.weights > 0


def accumulate_samples(
    samples: Iterable[tuple[Sample, Occlusion]], edge_error: float, parameters: AccumulationParameters
) -> Iterator[Average]:
    """Yield the averages in order. What is occluded in one is retained from the one before.

    `edge_error` is the sigma of a difference at an edge, as a fraction of the local range.
    """
    average = None
    for sample, occlusion in samples:
        time = sample.time
        valid = _find_valid_cells(sample, occlusion, parameters.occlusion_margin_fraction)
        image = _remove_occluders(sample, occlusion, valid)
        if average is None:
            average = Average(
                time, time, time, image, valid.astype(np.float32), np.ones_like(valid), occlusion
            )
            continue
        common = valid & average.measured
        reference = reduce_to_grid(average.image, (valid.shape[1], valid.shape[0]))
        exposure = fit_exposure(reference, sample.grid, common, None, parameters.exposure)
        reference = exposure.apply(reference, sample.grid)
        changed = _find_changes(sample, reference, common, exposure, edge_error, parameters) & valid
        weights = np.minimum(average.weights, parameters.max_sample_weight) * ~changed
        if changed.any() or time - average.first_time > parameters.max_plate_seconds:
            yield average
            average = replace(average, previous_time=average.last_time, first_time=time, changed=changed)
        cell_weight = np.where(weights > 0, valid / (weights + 1), 1).astype(np.float32)
        sample_weight = cv2.resize(cell_weight, image.shape[1::-1])
        image = cv2.blendLinear(
            _expose_image(average.image, exposure), image, 1 - sample_weight, sample_weight
        )
        average = replace(average, last_time=time, image=image, weights=weights + valid, occlusion=occlusion)
    if average:
        yield average


def _find_valid_cells(sample: Sample, occlusion: Occlusion, margin_fraction: float) -> Mask:
    """Return the cells that show the screen, `margin_fraction` of its width clear of moving occluders."""
    moving = occlusion.mask & ~dilate_image(occlusion.fixtures, 3)
    near_moving = dilate_image(moving, round(margin_fraction * moving.shape[1]))
    return sample.visible & ~occlusion.mask & ~near_moving & ~occlusion.camouflaged


def _find_changes(
    sample: Sample,
    reference: FloatImage,
    common: Mask,
    exposure: Exposure,
    edge_error: float,
    parameters: AccumulationParameters,
) -> Mask:
    """Return the regions, dilated by 3 cells, in which `sample` differs from `reference` within `common`.

    `reference` is the running mean as grid RGB, with `exposure` already applied. `common` masks the cells
    that are valid in both. `edge_error` is the sigma of a difference at an edge, as a fraction of the local
    luma range.
    """
    edges = np.maximum(*(compute_local_range(compute_luma(image), 1) for image in (reference, sample.grid)))
    level_fraction = parameters.level_error_fraction + parameters.gain_error_ratio * exposure.gain_change
    edge_fraction = edge_error + parameters.motion_error_fraction * sample.motion_cells
    error = level_fraction * compute_luma(reference) + edge_fraction * edges
    z_score = compute_residual(sample.grid, reference, error, exposure).z_score

    # Uneven changes of the lighting count as noise there, and would hide low-contrast text.
    support = common.astype(np.float32)
    window = parameters.drift_window_cells, parameters.drift_window_cells
    drift = cv2.blur((sample.grid - reference) * support[..., None], window)
    leveled = reference + drift / (cv2.blur(support, window) + np.float32(1e-3))[..., None]
    leveled_exposure = fit_exposure(leveled, sample.grid, common, None, parameters.exposure)
    z_score = np.maximum(z_score, compute_residual(sample.grid, leveled, error, leveled_exposure).z_score)

    seeds = (z_score > parameters.change_sigmas) & erode_image(common, 1)
    candidates = dilate_image((z_score > parameters.change_sigmas / 2) & common, 1)
    return dilate_image(keep_seeded_components(candidates, seeds, parameters.min_change_cells), 2)


def _expose_image(image: ByteImage, exposure: Exposure) -> ByteImage:
    """Apply the gain and offset of `exposure` to an RGB image, without its drift."""
    levels = np.arange(256)[:, None] * exposure.matrix.diagonal() + exposure.matrix[:, 3]
    return cv2.LUT(image, levels.round().clip(0, 255).astype(np.uint8)[None])


def _remove_occluders(sample: Sample, occlusion: Occlusion, valid: Mask) -> ByteImage:
    """Return the sample's image with its occluders replaced by the predicted screen.

    So is a margin around them, except at the `valid` cells. The masks are at the grid size.
    """
    if not occlusion.mask.any():
        return sample.image
    replaced = dilate_image(occlusion.mask, 6) & ~dilate_image(valid, 1) | occlusion.mask
    box = find_bounding_box(replaced, 1)
    scale = len(sample.image) // len(valid)
    pixels = tuple(slice(side.start * scale, side.stop * scale) for side in box)
    weight, predicted = (
        cv2.resize(image[box], None, None, scale, scale)
        for image in (replaced.astype(np.float32), cv2.convertScaleAbs(occlusion.predicted))
    )
    image = sample.image.copy()
    image[pixels] = cv2.blendLinear(predicted, image[pixels], weight, 1 - weight)
    return image
