"""Images of the matte's inputs and decisions, for diagnosing a wrong output frame."""

from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from compositor.core.time_range import TimeRange
from compositor.matting.elements import convert_to_box
from compositor.matting.plate import Plate
from compositor.matting.source import PlateSource
from compositor.matting.trimap import Labels
from compositor.media.frame import Frame
from compositor.numeric.arrays import ByteImage, Plane
from compositor.plan.model import Element, Screen
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.layer_builder import LayerBuilder

RGB_BY_ELEMENT_STATE = {
    "shown": (0, 200, 0),
    "hidden": (0, 90, 255),
    "changed": (255, 0, 0),
    "added": (255, 190, 0),
}
BODY_RGB = (255, 60, 110)
SHADOW_RGB = (60, 110, 255)
ANNOTATION_RGB = (255, 190, 40)
RESIDUAL_CODES_PER_SIGMA = 20


def draw_debug_views(
    plates: PlateSource, screen_index: int, screen: Screen, time_range: TimeRange
) -> Iterator[tuple[float, str, ByteImage | Plane]]:
    """Yield the time in seconds, the name and the RGB or gray image of each debug view of `screen`.

    The views are drawn for each clean plate of the slide spans that overlap `time_range`, in the middle of
    the time for which the plate applies. CONTRIBUTING.md describes them.
    """
    for span in screen.spans:
        if span.state != "slide" or span.end <= time_range.start or span.start >= time_range.end:
            continue
        measurement = plates.measure(screen_index, span)
        elements = measurement.elements if span.elements is None else span.elements
        end_times = [*(stored_plate.start for stored_plate in measurement.plates[1:]), span.end]
        for stored_plate, end_time in zip(measurement.plates, end_times, strict=False):
            plate = stored_plate.decode()
            time = (stored_plate.start + end_time) / 2
            active_elements = [element for element in elements if element.is_active(time)]
            yield time, "plate", _draw_plate(plate)
            yield time, "elements", _draw_elements(plate, active_elements)
            with closing(plates.video.read_frames(time)) as frames:
                frame = next(frames, None)
            if frame is not None and frame.time < end_time:
                for name, image in _draw_matte_views(frame, LayerBuilder(plates, screen_index, screen)):
                    yield time, name, image


def _draw_matte_views(frame: Frame, builder: LayerBuilder) -> Iterator[tuple[str, ByteImage | Plane]]:
    """Yield the (name, image) of the "residual", "labels" and "alpha" views of `frame`.

    The first two are omitted if no matte is estimated, and the last if no page is inserted.
    """
    result = builder.build_layer(frame)
    if estimate := result.estimate:
        yield "residual", cv2.convertScaleAbs(estimate.residual.z_score, alpha=RESIDUAL_CODES_PER_SIGMA)
        yield "labels", _draw_labels(estimate.labels)
    if result.layer:
        yield "alpha", CpuBackend().composite_with_alpha(frame.copy().get_planes(), result.layer)


def _draw_plate(plate: Plate) -> ByteImage:
    """Return the plate's image, black where it is not measured."""
    measured_mask = cv2.resize(
        plate.measured.view(np.uint8), plate.image.shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    return plate.image * measured_mask[..., None]


def _draw_elements(plate: Plate, elements: list[Element]) -> ByteImage:
    """Return the plate's image with the box of each of `elements` in the color of its state."""
    image = plate.image.copy()
    for element in elements:
        rows, columns = convert_to_box(element.box, image.shape)
        color = RGB_BY_ELEMENT_STATE[element.state]
        cv2.rectangle(image, (columns.start, rows.start), (columns.stop - 1, rows.stop - 1), color)
    return image


def _draw_labels(labels: Labels) -> ByteImage:
    """Return an RGB image with one pixel per matte cell, colored by its label or else black."""
    image = np.zeros((*labels.body.shape, 3), np.uint8)
    image[labels.annotations] = ANNOTATION_RGB
    image[labels.shadow] = SHADOW_RGB
    image[labels.body] = BODY_RGB
    return image
