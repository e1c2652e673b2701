"""The intervals of a span in which the screen's content is constant, and the plan's elements from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from compositor.imaging.morphology import dilate_image, erode_image, keep_seeded_components
from compositor.matting.elements import PageElement, convert_to_crop, find_component_boxes
from compositor.matting.plate import Plate, StoredPlate
from compositor.matting.states import State, StateParameters, infer_unknown_states
from compositor.numeric.arrays import Indices, Mask, Matrix
from compositor.plan.model import Crop, Element, ElementState

STATE_NAMES: dict[int, ElementState] = {
    State.SHOWN: "shown",
    State.HIDDEN: "hidden",
    State.CHANGED: "changed",
}


@dataclass(frozen=True)
class IntervalParameters:
    """Settings of `find_addition_boxes`."""

    box_margin_cells: int = 3
    edge_cells: int = 3  # An unmeasured region that comes this near the screen's edge is an occluder.


@dataclass(frozen=True)
class Interval:
    """One plate, and what it shows of the page's elements."""

    plate: StoredPlate
    states: Indices
    shifts: Matrix  # (elements, 2) rows and columns from the page to the plate.
    is_unchanged: Mask  # For each element, whether the next plate has the same content there.
    addition_boxes: list[Crop]


def find_addition_boxes(
    plate: Plate, occlusion_margin_fraction: float, parameters: IntervalParameters
) -> list[Crop]:
    """Return the boxes of the content that `plate` has and its page lacks.

    They include unmeasured regions that do not reach the screen's edge, less the margin that accumulation
    added: `occlusion_margin_fraction` of the width.
    """
    shape = plate.additions.shape
    # Whatever stays in front without reaching the screen's edge is content too, such as a window or a video.
    edge = np.ones(shape, bool)
    edge[1:-1, 1:-1] = False
    unmeasured = erode_image(~plate.measured, round(occlusion_margin_fraction * shape[1]) + 2)
    occluders = keep_seeded_components(unmeasured | dilate_image(edge, parameters.edge_cells), edge, 1)
    content = dilate_image(plate.additions | (unmeasured & ~occluders), parameters.box_margin_cells)
    return [convert_to_crop(box, shape) for box in find_component_boxes(content)[1]]


def list_elements(
    elements: Sequence[PageElement],
    intervals: Sequence[Interval],
    shape: tuple[int, ...],
    parameters: StateParameters,
) -> tuple[Element, ...]:
    """Return an `Element` for each run of intervals in which content is hidden, changed or added.

    Always-shown words that overlap a hidden element are listed too. `shape` is that of the page's image.
    """
    history = _reconcile_states(elements, intervals, shape[1], parameters)
    times = [None, *(interval.plate.start for interval in intervals[1:]), None]
    hidden = np.zeros(shape[:2], bool)
    for index in np.flatnonzero((history == State.HIDDEN).any(0)).tolist():
        hidden[elements[index].box] = True
    listed = []
    for index, (element, states) in enumerate(zip(elements, history.T.tolist(), strict=True)):
        first = 0
        for state, run in groupby(states):
            stop = first + len(list(run))
            # A shown word is listed where it must be protected from a hidden drawing around it.
            if state != State.SHOWN or (
                element.is_text and set(states) == {state} and hidden[element.box].any()
            ):
                y, x = (intervals[stop - 1].shifts[index] / shape[:2]).round(4).tolist()
                box = convert_to_crop(element.box, shape)
                listed.append(Element(STATE_NAMES[state], box, times[first], times[stop], (x, y)))
            first = stop
    return (*listed, *_list_additions(intervals, times))


def _reconcile_states(
    elements: Sequence[PageElement],
    intervals: Sequence[Interval],
    page_width: int,
    parameters: StateParameters,
) -> Indices:
    """Return the (intervals, elements) states, each of which is a key of `STATE_NAMES`.

    Where the screen is unchanged, a known state is copied to the previous interval. Unknown states are then
    inferred, and unresolved ones become shown.
    """
    history = np.array([interval.states for interval in intervals])
    # A state changes only with the screen. The later plate holds more samples, and takes precedence.
    for index in reversed(range(len(intervals) - 1)):
        later = history[index + 1]
        history[index] = np.where(
            intervals[index].is_unchanged & (later != State.UNKNOWN), later, history[index]
        )
    history = infer_unknown_states(elements, history, page_width, parameters)
    history[history == State.UNRESOLVED] = State.SHOWN
    return history


def _list_additions(intervals: Sequence[Interval], times: Sequence[float | None]) -> list[Element]:
    """Return an element for each box of additions, from its first interval to its last.

    `times` has the boundaries of `intervals` in seconds, with None for the span's start and end.
    """
    indices_by_box: dict[Crop, list[int]] = {}
    for index, interval in enumerate(intervals):
        for box in interval.addition_boxes:
            indices_by_box.setdefault(box, []).append(index)
    return [
        Element("added", box, times[indices[0]], times[indices[-1] + 1])
        for box, indices in indices_by_box.items()
    ]
