"""Choice of one state for each page element, from its evidence and its neighbors'."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT
from compositor.matting.comparison import Comparison, ComparisonParameters, compare_with_neighbors
from compositor.matting.elements import PageElement
from compositor.matting.evidence import Evidence, PlateEvidence
from compositor.numeric.arrays import Indices


class State(IntEnum):
    """What a plate shows of an element. From `HIDDEN` on, it differs from the page."""

    UNKNOWN = 0  # Occluded, or out of the frame.
    UNRESOLVED = 1  # This camera could not have shown a difference.
    SHOWN = 2
    HIDDEN = 3
    CHANGED = 4


@dataclass(frozen=True)
class StateParameters:
    """Settings of `classify_elements` and `infer_unknown_states`.

    An element's content color is its predicted difference from the blank screen.
    """

    comparison: ComparisonParameters = field(default_factory=ComparisonParameters)
    min_page_contrast_codes: int = 64  # A projector loses paler content.
    max_glare_ratio: float = 1.08

    # Hidden elements. Where the camera clips, a trace is all that is left of thin strokes.
    hidden_amplitude_ratio: float = 0.33
    no_trace_ratio: float = 0.15  # Below this amplitude, an element is absent at any correlation.
    clipped_no_trace_ratio: float = 0.06
    max_absent_correlation: float = 0.6
    clipped_max_absent_correlation: float = 0.35
    max_blank_ratio: float = 0.25  # Of the content color: what the plate has of it.
    min_content_codes: float = 5.0  # A weaker content color cannot be told from the blank screen,
    certain_content_codes: float = 15.0  # and a stronger one needs no support from the neighbors.
    hidden_ink_ratio: float = 0.35
    max_chance_correlation: float = 0.7
    min_build_codes: float = 4.0
    min_build_sigmas: float = 5.0

    # Changed detail.
    min_balance: float = 0.35
    min_word_codes: float = 0.5  # Of a word's expected pattern.
    min_word_pixels: int = 8  # Of its height in the plate.
    min_drawing_codes: float = 3.0
    min_drawing_deficit: float = 0.45
    peripheral_deficit_ratio: float = 1.5  # Of that, in addition.

    # Changed colors.
    min_colored_blurs: float = 4.5  # A smaller element, in blur sigmas, has the color of its surroundings.
    fill_error_codes: float = 7.5
    fill_error_ratio: float = 0.75  # Of the content color.
    chroma_error_codes: float = 2.0
    chroma_error_ratio: float = 0.4  # Of the content color.
    hue_error_codes: float = 6.0  # In the page's code values.
    hue_error_ratio: float = 0.22  # Of the luma: a projector's gray is not neutral.

    # Lines and drawings.
    line_fraction: float = 0.3  # With this much of a line changed, all of it is.
    min_differing_tiles: int = 3  # Or a third of a smaller drawing.
    group_majority_ratio: int = 4  # Of the hidden area to that of another state, for it to prevail.
    max_inference_fraction: float = 0.3  # Of the page's width: the distance to a hidden neighbor.
    row_distance_ratio: int = 4  # Builds go by lines, so rows count for more.
    same_group_distance_ratio: float = 0.25


def classify_elements(
    elements: Sequence[PageElement], evidence: PlateEvidence, page_width: int, parameters: StateParameters
) -> Indices:
    """Return the uint8 `State` of each element on one plate.

    `page_width` is in plate pixels. An element without evidence is `UNKNOWN`.
    """
    states = np.zeros(len(elements), np.uint8)
    indices = [index for index, item in enumerate(evidence.elements) if item]
    if not indices:
        return states
    visible = [elements[index] for index in indices]
    visible_evidence = [item for item in evidence.elements if item]
    comparisons = compare_with_neighbors(
        visible, visible_evidence, page_width, evidence.blur_pixels, parameters.comparison
    )
    for index, element_evidence, comparison in zip(indices, visible_evidence, comparisons, strict=True):
        states[index] = _classify_element(
            elements[index], element_evidence, comparison, evidence.blur_pixels, parameters
        )

    states = _unify_groups(elements, states, parameters)
    hidden = np.flatnonzero(states == State.HIDDEN).tolist()
    # A codec may lose a low-contrast stroke or two, and a build hides more or stronger ones.
    energy = sum(item.expected_amplitude**2 for index in hidden if (item := evidence.elements[index]))
    if energy < max(parameters.min_build_codes, parameters.min_build_sigmas * evidence.noise_amplitude) ** 2:
        states[hidden] = State.UNRESOLVED
    return states


def _classify_element(
    element: PageElement,
    evidence: Evidence,
    comparison: Comparison,
    blur_pixels: float,
    parameters: StateParameters,
) -> State:
    """Return the state of one visible element, regardless of the states of the others.

    `blur_pixels` is the camera's blur sigma in plate pixels.
    """
    has_glare = evidence.glare > parameters.max_glare_ratio
    has_contrast = evidence.page_contrast >= parameters.min_page_contrast_codes
    if has_contrast and _lacks_ink(evidence, comparison, has_glare, parameters):
        return State.HIDDEN
    if not has_glare:
        if (state := _classify_absence(evidence, comparison, has_contrast, parameters)) is not None:
            return state
        if _is_recolored(element, evidence, comparison, has_contrast, blur_pixels, parameters):
            return State.CHANGED
    if not has_contrast:
        return State.UNRESOLVED
    if element.is_text:
        is_changed = _is_word_changed(element, evidence, comparison, has_glare, parameters)
    else:
        is_changed = _is_drawing_changed(evidence, comparison, has_glare, parameters)
    if is_changed:
        return State.CHANGED
    return State.SHOWN if comparison.is_resolved and not has_glare else State.UNRESOLVED


def _lacks_ink(
    evidence: Evidence, comparison: Comparison, has_glare: bool, parameters: StateParameters
) -> bool:
    """Return whether the plate is nearly blank around the element, whose match is then chance."""
    is_washed_out = has_glare or evidence.is_clipped or evidence.is_peripheral
    return (
        not is_washed_out
        and comparison.ink_ratio < parameters.hidden_ink_ratio
        and evidence.match.correlation < parameters.max_chance_correlation
    )


def _classify_absence(
    evidence: Evidence, comparison: Comparison, has_contrast: bool, parameters: StateParameters
) -> State | None:
    """Return `HIDDEN` if the plate lacks the element, `UNKNOWN` if it may, and None otherwise.

    `comparison` is `evidence` relative to the neighboring elements, so that a local loss of focus is no
    absence. `has_contrast` is whether the element's luma range on the page reaches `min_page_contrast_codes`.
    """
    if evidence.is_clipped:
        no_trace_ratio = parameters.clipped_no_trace_ratio
        max_correlation = parameters.clipped_max_absent_correlation
    else:
        no_trace_ratio = parameters.no_trace_ratio
        max_correlation = parameters.max_absent_correlation
    lacks_detail = comparison.relative_gain < parameters.hidden_amplitude_ratio and (
        comparison.relative_gain < no_trace_ratio or evidence.match.correlation < max_correlation
    )
    content_codes = float(np.linalg.norm(evidence.content_color))
    observed_codes = np.linalg.norm(evidence.color_error + evidence.content_color)
    is_blank = observed_codes < parameters.max_blank_ratio * content_codes
    is_resolved = comparison.is_resolved
    if is_blank and content_codes > parameters.certain_content_codes and (lacks_detail or not is_resolved):
        return State.HIDDEN
    # An element that is too weak to judge alone follows the elements around it.
    if has_contrast and lacks_detail:
        return State.HIDDEN if is_resolved else State.UNKNOWN
    if is_blank and content_codes > parameters.min_content_codes and not is_resolved:
        return State.UNKNOWN
    return None


def _is_recolored(
    element: PageElement,
    evidence: Evidence,
    comparison: Comparison,
    has_contrast: bool,
    blur_pixels: float,
    parameters: StateParameters,
) -> bool:
    """Return whether the plate has the element in another color.

    The luma is compared only for a fill: a drawing for which `has_contrast` is false. An element that is
    peripheral, or small relative to the blur sigma `blur_pixels`, gives False.
    """
    is_large = min(element.width, element.height) > parameters.min_colored_blurs * blur_pixels
    if not is_large or evidence.is_peripheral:
        return False
    content_codes = float(np.linalg.norm(evidence.content_color))
    max_chroma_error = parameters.chroma_error_codes + parameters.chroma_error_ratio * content_codes
    if comparison.chroma_error > max_chroma_error and _has_other_hue(evidence, parameters):
        return True
    # The mean luma of thin strokes depends on the focus and the font, so only a fill's is compared.
    is_fill = not (element.is_text or has_contrast)
    max_error = parameters.fill_error_codes + parameters.fill_error_ratio * content_codes
    return is_fill and bool(np.linalg.norm(evidence.color_error) > max_error)


def _has_other_hue(evidence: Evidence, parameters: StateParameters) -> bool:
    """Return whether the plate has a chroma that no loss of saturation, or small hue rotation, explains."""
    expected = RGB_TO_OPPONENT @ evidence.page_content_rgb
    observed = RGB_TO_OPPONENT @ evidence.screen_content_rgb
    direction = expected[1:] / (np.linalg.norm(expected[1:]) + 1e-3)
    projection = np.clip(observed[1:] @ direction, 0, 2 * np.linalg.norm(expected[1:]))
    error = np.linalg.norm(observed[1:] - projection * direction)
    return bool(
        error > parameters.hue_error_codes + projection + parameters.hue_error_ratio * abs(observed[0])
    )


def _is_word_changed(
    element: PageElement,
    evidence: Evidence,
    comparison: Comparison,
    has_glare: bool,
    parameters: StateParameters,
) -> bool:
    """Return whether the plate has other letters, or only half the height of these.

    `comparison` is `evidence` relative to the neighboring elements.
    """
    if element.height < parameters.min_word_pixels:
        return False
    # A build that works by masking may cut a line lengthwise.
    balance = max(evidence.balance, comparison.line_balance * (element.width < 2 * element.height))
    is_cut = balance < parameters.min_balance and evidence.expected_amplitude > parameters.min_build_codes
    if is_cut and comparison.is_resolved and not has_glare and not evidence.is_peripheral:
        return True
    # Glare and defocus remove detail, and add none.
    is_degraded = has_glare or comparison.is_defocused
    is_readable = evidence.expected_pattern > parameters.min_word_codes and (
        not is_degraded or comparison.relative_gain > 2 * parameters.hidden_amplitude_ratio
    )
    return is_readable and comparison.change_log_odds > 0


def _is_drawing_changed(
    evidence: Evidence, comparison: Comparison, has_glare: bool, parameters: StateParameters
) -> bool:
    """Return whether the plate has other detail in a drawing's tile.

    `comparison` is `evidence` relative to the neighboring elements.
    """
    if not (comparison.is_resolved and evidence.expected_amplitude > parameters.min_drawing_codes):
        return False
    # The luma of an edge between two colors is predicted only roughly.
    tolerance = 1 + has_glare + parameters.peripheral_deficit_ratio * evidence.is_peripheral
    return comparison.correlation_deficit > parameters.min_drawing_deficit * tolerance


def _unify_groups(elements: Sequence[PageElement], states: Indices, parameters: StateParameters) -> Indices:
    """Return `states` made consistent within each line or drawing.

    A drawing's few differing tiles become shown. In a group with enough changed area, all known members
    become changed. In a mostly hidden one, unresolved members and shown tiles become hidden.
    """
    states = states.copy()
    groups, areas = np.array([(element.group, element.width * element.height) for element in elements]).T
    for group in np.unique(groups[states >= State.HIDDEN]).tolist():
        members = np.flatnonzero(groups == group)
        member_states = states[members]
        shown_area, hidden_area, changed_area = (
            areas[members][member_states == state].sum()
            for state in (State.SHOWN, State.HIDDEN, State.CHANGED)
        )
        is_text = elements[members[0]].is_text
        differs = member_states >= State.HIDDEN
        differing_count = np.count_nonzero(differs)
        if not is_text and differing_count < min(parameters.min_differing_tiles, len(members) / 3):
            member_states[differs] = State.SHOWN
        elif (
            changed_area > hidden_area / parameters.group_majority_ratio
            and differing_count > 1
            and changed_area + hidden_area
            > parameters.line_fraction * (shown_area + hidden_area + changed_area)
        ):
            member_states[member_states != State.UNKNOWN] = State.CHANGED
        elif hidden_area > parameters.group_majority_ratio * shown_area:
            is_shown_tile = (member_states == State.SHOWN) & (not is_text)
            member_states[(member_states == State.UNRESOLVED) | is_shown_tile] = State.HIDDEN
        states[members] = member_states
    return states


def infer_unknown_states(
    elements: Sequence[PageElement], history: Indices, page_width: int, parameters: StateParameters
) -> Indices:
    """Return the (plates, elements) states `history` without `UNKNOWN`.

    An element keeps its last known state. Before it is first visible it is hidden if it differs then, or if
    the nearest known element is hidden. Otherwise it is `UNRESOLVED`. `page_width` is in plate pixels.
    """
    history = history.copy()
    for index in range(1, len(history)):
        history[index] = np.where(history[index] == State.UNKNOWN, history[index - 1], history[index])
    max_distance = parameters.max_inference_fraction * page_width
    later = np.zeros(len(elements), np.uint8)
    for states in history[::-1]:
        unknown = states == State.UNKNOWN
        states[unknown & (later >= State.HIDDEN)] = State.HIDDEN
        known = np.flatnonzero(states >= State.SHOWN)
        if (states == State.HIDDEN).any():
            for index in np.flatnonzero(states == State.UNKNOWN).tolist():
                distances = [
                    _measure_gap(elements[index], elements[other], parameters) for other in known.tolist()
                ]
                if min(distances) < max_distance and states[known[np.argmin(distances)]] == State.HIDDEN:
                    states[index] = State.HIDDEN
        states[states == State.UNKNOWN] = State.UNRESOLVED
        later = np.where(unknown, later, states)
    return history


def _measure_gap(first: PageElement, second: PageElement, parameters: StateParameters) -> float:
    """Return the weighted distance in pixels between the boxes of two elements."""
    rows, columns = (
        max(0, first_side.start - second_side.stop, second_side.start - first_side.stop)
        for first_side, second_side in zip(first.box, second.box, strict=True)
    )
    ratio = parameters.same_group_distance_ratio if first.group == second.group else 1
    return float(np.hypot(parameters.row_distance_ratio * rows, columns)) * ratio
