"""Comparison of each element's evidence with that of nearby, similar elements on the same plate.

Focus, lighting and compression vary across a screen. The neighbors' weighted medians give the correlation
and the gain to expect of an unchanged element at that position.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from compositor.imaging.color import RGB_TO_OPPONENT
from compositor.matting.alignment import NeighborParameters, compute_weighted_medians, weigh_neighbors
from compositor.matting.elements import PageElement
from compositor.matting.evidence import Evidence, PlateEvidence
from compositor.numeric.arrays import Indices, Mask, Matrix, Vector


@dataclass(frozen=True)
class ComparisonParameters:
    """Settings of `compare_with_neighbors` and `estimate_shifts`."""

    neighbors: NeighborParameters = field(default_factory=NeighborParameters)
    min_expected_snr: float = 2.5
    min_expected_codes: float = 0.9  # A codec drops weaker detail.
    min_trusted_gain: float = 0.25  # A weaker match is chance, on a blank screen.
    max_length_blurs: float = 36.0  # A shorter word, in blur sigmas, is weaker evidence.
    min_trusted_correlation: float = 0.45  # A neighbor's weight rises from zero here,
    trust_correlation_range: float = 0.3  # to its full value over this range.
    min_neighbor_weight: float = 0.02  # In total. With less, an element is compared with defaults.
    default_correlation: float = 0.75
    min_line_aspect: float = 4.0  # The total width over the height of a line that has a balance.
    min_anchor_correlation: float = 0.75  # Of an element that shows the displacement of changed ones.
    preceding_word_weight: int = 20
    ink_sigma_fractions: tuple[float, float] = (0.012, 0.04)  # Of the page's width, in rows and columns.
    min_inked_ratio: float = 0.5
    max_defocused_gain: float = 0.33
    ink_prior_codes: float = 20.0  # A shown element of this contrast, a row sigma square, is the prior.

    # A logistic regression, fitted on filmed slides whose deck has one word replaced.
    bias: float = -0.4
    correlation_weight: float = 3.0  # Of the Fisher z below the neighbors'.
    worst_segment_weight: float = -5.9
    unexplained_weight: float = 3.7  # Of the log ratio to the neighbors' unexplained detail.
    length_weight: float = 1.6
    periphery_weight: float = -2.0
    glare_weight: float = -3.2
    max_glare_excess: float = 0.3


class Comparison(NamedTuple):
    """One element's evidence, relative to its neighbors'."""

    is_resolved: bool  # Whether this camera would show the element's detail.
    is_defocused: bool  # Whether the elements around it have their ink, and little of their detail.
    relative_gain: float  # Of its detail, 1 if it is as strong as the neighbors'.
    change_log_odds: float  # That a word has other letters.
    correlation_deficit: float  # Below the neighbors', as far as other detail causes it.
    chroma_error: float  # Code values.
    ink_ratio: float  # The plate's mean contrast over the page's, around the element. About 1 if it is shown.
    line_balance: float  # The median `Evidence.balance` of its line, or 1 if that is too short to tell.


def compare_with_neighbors(
    elements: Sequence[PageElement],
    evidence: Sequence[Evidence],
    page_width: int,
    blur_pixels: float,
    parameters: ComparisonParameters,
) -> list[Comparison]:
    """Return a `Comparison` for each of the visible `elements` of one plate, from its `evidence`.

    `page_width` and the camera's blur sigma `blur_pixels` are in plate pixels.
    """
    correlation, worst_correlation, expected, observed, noise, glare, is_peripheral = np.array(
        [
            (
                *item.match[:2],
                item.expected_pattern,
                item.observed_pattern,
                item.noise_pattern,
                item.glare,
                item.is_peripheral,
            )
            for item in evidence
        ]
    ).T
    widths, is_text = np.array([(element.width, element.is_text) for element in elements]).T
    gain = np.sqrt(np.maximum(observed**2 - noise**2, 0)) / (expected + 1e-3)
    unexplained = np.maximum(observed * np.sqrt(1 - np.clip(correlation, 0, 1) ** 2), 0.05)

    # Only elements that match the page are a reference for the expected correlation and gain.
    trust = (correlation - parameters.min_trusted_correlation) / parameters.trust_correlation_range
    trust = (expected > 2 * noise) * np.clip(trust, 0.001, 1)
    trust = trust * np.minimum(gain / parameters.min_trusted_gain, 1) ** 4 + 1e-6
    proximity = weigh_neighbors(elements, page_width, parameters.neighbors)
    weights = proximity * trust
    has_neighbors = weights.sum(1) > parameters.min_neighbor_weight

    def pool_neighbors(values: Vector, default: Vector | float) -> Vector:
        return np.where(has_neighbors, compute_weighted_medians(values, weights), default)

    neighbor_gain = pool_neighbors(gain, 1)
    neighbor_correlation = pool_neighbors(correlation, parameters.default_correlation)
    neighbor_unexplained = pool_neighbors(unexplained, np.maximum(noise, observed / 2))

    length = np.minimum(1, widths / blur_pixels / parameters.max_length_blurs)
    log_odds = (
        parameters.bias
        + parameters.correlation_weight
        * (_compute_fisher_z(neighbor_correlation) - _compute_fisher_z(correlation))
        + parameters.worst_segment_weight * worst_correlation
        + parameters.unexplained_weight * np.log(unexplained / neighbor_unexplained)
        + parameters.length_weight * np.log(length)
        + parameters.periphery_weight * is_peripheral
        + parameters.glare_weight * np.clip(glare - 1, 0, parameters.max_glare_excess)
    )
    # Other content leaves more unexplained detail than a match does. A codec only removes detail.
    excess = unexplained / np.maximum(
        np.maximum(neighbor_unexplained, 1.5 * noise), parameters.min_expected_codes
    )
    deficit = (
        (np.maximum(neighbor_correlation, 0.7) - correlation) * np.sqrt(length) * np.clip(excess - 0.6, 0, 1)
    )
    is_resolved = expected * np.minimum(1, neighbor_gain) > np.maximum(
        parameters.min_expected_snr * noise, parameters.min_expected_codes
    )
    relative_gain = gain / np.clip(neighbor_gain, 0.4, 1.5)
    chroma_error = _measure_chroma_errors(evidence, weights, is_text)
    ink_ratio = _measure_ink_ratios(elements, evidence, page_width, parameters)
    inked_gain = compute_weighted_medians(gain, proximity * (ink_ratio > parameters.min_inked_ratio))
    is_defocused = inked_gain < parameters.max_defocused_gain
    line_balance = _pool_balances(elements, evidence, parameters.min_line_aspect)
    columns = (
        is_resolved,
        is_defocused,
        relative_gain,
        log_odds,
        deficit,
        chroma_error,
        ink_ratio,
        line_balance,
    )
    return [Comparison(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def estimate_shifts(
    elements: Sequence[PageElement],
    evidence: PlateEvidence,
    is_changed: Mask,
    page_width: int,
    parameters: ComparisonParameters,
) -> Matrix:
    """Return the (elements, 2) row and column shifts of the changed elements, in plate pixels.

    Each is the weighted median shift of its well-matched, unchanged neighbors. `is_changed` has one value per
    element, and the other elements get 0.
    """
    matches = [item and item.match for item in evidence.elements]
    is_anchor = ~is_changed & np.array(
        [bool(match and match.correlation > parameters.min_anchor_correlation) for match in matches], bool
    )
    if not (is_changed.any() and is_anchor.any()):
        return np.zeros((len(elements), 2))
    groups, lefts = np.array([(element.group, element.box[1].start) for element in elements]).T
    # The words after a changed one have moved with its length.
    is_preceding = (groups == groups[:, None]) & (lefts < lefts[:, None])
    weights = weigh_neighbors(elements, page_width, parameters.neighbors) * is_anchor
    weights = weights * np.where(is_preceding, parameters.preceding_word_weight, 1)
    shifts = np.array([match.shift if match else (0, 0) for match in matches])
    return np.array([compute_weighted_medians(axis, weights) * is_changed for axis in shifts.T]).T


def _compute_fisher_z(correlation: Vector) -> Vector:
    return np.arctanh(correlation.clip(-0.5, 0.98))


def _measure_chroma_errors(evidence: Sequence[Evidence], weights: Matrix, is_text: Indices) -> Vector:
    """Return each element's chroma error in code values, or a word's relative to its neighbors' if less.

    A projector's black has a hue, which all words have in common. `weights` is (n, n), by neighbor.
    """
    errors = np.array([item.color_error[1:] for item in evidence]).T
    neighbor_errors = np.array([compute_weighted_medians(axis, weights) for axis in errors]) * is_text
    return np.minimum(np.hypot(*errors), np.hypot(*(errors - neighbor_errors)))


def _measure_ink_ratios(
    elements: Sequence[PageElement],
    evidence: Sequence[Evidence],
    page_width: int,
    parameters: ComparisonParameters,
) -> Vector:
    """Return the slope of the plate's mean luma contrast on the page's, over an element's line and vicinity.

    It is relative to that of the well-matched elements. It needs neither detail nor the fitted colors,
    which follow a blank screen where the page has an image that is not revealed yet.
    """
    expected, observed = (
        np.array([(item.page_content_rgb, item.screen_content_rgb) for item in evidence]) @ RGB_TO_OPPONENT[0]
    ).T
    areas = np.array([element.width * element.height for element in elements])
    products = areas * expected * observed
    energies = areas * expected**2
    is_matched = np.array([item.match.correlation for item in evidence]) > parameters.min_anchor_correlation
    if not (energies * is_matched).any():
        return np.ones(len(elements))
    reference = compute_weighted_medians(products / (energies + 1), (areas * is_matched)[None]).clip(0.1, 1.5)
    centers = np.array([[(side.start + side.stop) / 2 for side in element.box] for element in elements])
    centers /= np.multiply(parameters.ink_sigma_fractions, page_width)
    lines = np.array([element.group if element.is_text else np.nan for element in elements])
    weights = np.maximum(np.exp(-cdist(centers, centers, "sqeuclidean") / 2), lines == lines[:, None])
    prior_energy = (parameters.ink_prior_codes * parameters.ink_sigma_fractions[0] * page_width) ** 2
    return (weights @ products / reference + prior_energy) / (weights @ energies + prior_energy)


def _pool_balances(
    elements: Sequence[PageElement], evidence: Sequence[Evidence], min_aspect: float
) -> Vector:
    """Return the median `Evidence.balance` of each element's line, weighted by width.

    It is 1 where the line's total width is at most `min_aspect` times the element's height.
    """
    groups, widths, heights = np.array([(item.group, item.width, item.height) for item in elements]).T
    weights = (groups == groups[:, None]) * widths
    medians = compute_weighted_medians(np.array([item.balance for item in evidence]), weights)
    return np.where(weights.sum(1) > min_aspect * heights, medians, 1)
