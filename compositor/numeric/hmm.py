"""The hidden Markov model of a page sequence (Gizonzac, Pitié and Kokaram, 2007, section 3).

Video analysis and transcript alignment both use it. Each of M pages has two kinds of state: the page is
shown, or it is occluded, which means that something else is shown and this was the last page. The shown state
may consist of K consecutive stages. There are T observations. All costs are negative log probabilities.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compositor.numeric.arrays import Array, Indices, Matrix, Vector
from compositor.numeric.jit import compile_kernel

MAX_NEAR_OFFSET = 2  # Transitions over at most this many pages have individual costs.
MIN_WEIGHT = 1e-300  # Prevents a division by zero if every path has probability 0.


@dataclass(frozen=True)
class TransitionCosts:
    """The cost of each transition from the last page shown. None between pages may exceed `jump`."""

    stay: float  # To the same page.
    forward: float  # To the next page.
    back: float  # To the previous page.
    skip: float  # By two pages, in either direction.
    jump: float  # To any page.
    occlude: float  # From a page to its occlusion state.
    stay_occluded: float  # From an occlusion state to itself.
    late_start: float  # Starting on any page but the first.
    occluded_jump: float | None = None  # From an occlusion state to any page. None means `jump`.


BASELINE_TRANSITION_COSTS = TransitionCosts(
    stay=0.05, forward=0.0, back=0.05, skip=0.1, jump=0.15, occlude=0.1, stay_occluded=0.1, late_start=0.1
)
"""The values of the 2007 publication."""


class TransitionFactors(NamedTuple):
    """Factors on the transition probabilities. Row t applies between observations t-1 and t."""

    stay: Matrix  # (T, K): remaining in a stage.
    advance: Matrix  # (T, K): moving to the next stage of the same page.
    depart: Matrix  # (T, K): leaving the page.
    stay_occluded: Vector  # (T,): remaining in an occlusion state.
    end_occlusion: Vector  # (T,): leaving an occlusion state.
    enter: Matrix  # Broadcastable to (T, M): entering each page.


def decode_viterbi(
    page_costs: Matrix,
    occlusion_costs: Vector,
    transition_costs: TransitionCosts,
    change_penalties: Vector | None = None,
) -> Indices:
    """Return the (T,) page indices along the minimum-cost path, with M for an occlusion state.

    `page_costs` is (T, M) and may contain infinities; `occlusion_costs` is (T,) and finite. Element t of
    `change_penalties` (T,) is added to the cost of any change of state between observations t-1 and t.
    """
    min_costs = np.minimum(page_costs.min(1), occlusion_costs)
    page_likelihoods = np.exp(min_costs[:, None] - page_costs, dtype=np.float32)
    occlusion_likelihoods = np.exp(min_costs - occlusion_costs)
    ones = np.ones((len(min_costs), 1))
    change_factors = ones if change_penalties is None else np.exp(-change_penalties)[:, None]
    factors = TransitionFactors(
        stay=ones,
        advance=0 * ones,
        depart=change_factors,
        stay_occluded=ones[:, 0],
        end_occlusion=change_factors[:, 0],
        enter=np.broadcast_to(np.float32(1), page_likelihoods.shape),
    )
    max_marginals = _compute_marginals(
        page_likelihoods[..., None], occlusion_likelihoods, transition_costs, factors, use_max=True
    )
    return max_marginals.argmax(1)


def compute_posteriors(
    page_likelihoods: Array,
    occlusion_likelihoods: Vector,
    transition_costs: TransitionCosts,
    factors: TransitionFactors,
) -> Matrix:
    """Return the float32 (T, M + 1) posterior probability of each page and, last, of an occlusion.

    `page_likelihoods` is (T, M, K) and `occlusion_likelihoods` is (T,).
    """
    return _compute_marginals(
        page_likelihoods, occlusion_likelihoods, transition_costs, factors, use_max=False
    )


def _compute_marginals(
    page_likelihoods: Array,
    occlusion_likelihoods: Vector,
    costs: TransitionCosts,
    factors: TransitionFactors,
    use_max: bool,
) -> Matrix:
    """Return the normalized (T, M + 1) marginals of `compute_posteriors`, or max-marginals if `use_max`.

    It calls `_run_forward_backward` with fixed dtypes and memory layouts, so that the kernel compiles once.
    """
    occluded_jump = costs.jump if costs.occluded_jump is None else costs.occluded_jump
    near_costs = costs.skip, costs.back, np.inf, costs.forward, costs.skip
    other_costs = costs.stay, costs.jump, costs.occlude, costs.stay_occluded, occluded_jump, costs.late_start
    return _run_forward_backward(
        np.ascontiguousarray(page_likelihoods, np.float32),
        np.ascontiguousarray(occlusion_likelihoods, np.float64),
        np.ascontiguousarray(factors.stay, np.float64),
        np.ascontiguousarray(factors.advance, np.float64),
        np.ascontiguousarray(factors.depart, np.float64),
        np.ascontiguousarray(factors.stay_occluded, np.float64),
        np.ascontiguousarray(factors.end_occlusion, np.float64),
        np.broadcast_to(factors.enter.astype(np.float32, copy=False), page_likelihoods.shape[:2]),
        np.exp(-np.array(near_costs)),
        np.exp(-np.array(other_costs)),
        use_max,
    )


@compile_kernel
def _merge_paths(first_weight: float, second_weight: float, use_max: bool) -> float:
    """Return the combined weight of two alternative paths: their maximum for Viterbi, otherwise their sum."""
    return max(first_weight, second_weight) if use_max else first_weight + second_weight


@compile_kernel
def _run_forward_backward(
    page_likelihoods: Array,
    occlusion_likelihoods: Vector,
    stay: Matrix,
    advance: Matrix,
    depart: Matrix,
    stay_occluded: Vector,
    end_occlusion: Vector,
    enter: Matrix,
    near_probabilities: Vector,
    other_probabilities: Vector,
    use_max: bool,
) -> Matrix:
    """Return normalized float32 (T, M + 1) marginals: summed over all paths, or maximized if `use_max`.

    `stay` to `enter` are the fields of `TransitionFactors`. `near_probabilities` is indexed by the page
    offset plus `MAX_NEAR_OFFSET`. Jumps are combined into one weight per step, so the cost is linear in M.
    `other_probabilities` holds stay, jump, occlude, stay_occluded, occluded_jump and late_start.
    """
    step_count, page_count, stage_count = page_likelihoods.shape
    p_stay, p_jump, p_occlude, p_stay_occluded, p_occluded_jump, p_late_start = other_probabilities
    occluded = stage_count  # The occlusion state is stored as an additional stage.
    near_count = 2 * MAX_NEAR_OFFSET + 1
    forward = np.zeros((step_count, page_count, stage_count + 1), np.float32)
    weights = np.zeros((page_count, stage_count + 1))
    # The weight that leaves (forward) or enters (backward) each page, padded with zeros at both ends.
    padded = np.zeros(page_count + 2 * MAX_NEAR_OFFSET)
    weights[:, 0] = weights[:, occluded] = p_late_start
    weights[0, 0] = weights[0, occluded] = 1.0

    for step in range(step_count):
        if step:
            jump_weight = 0.0
            for page in range(page_count):
                departing = 0.0
                for stage in range(stage_count):
                    departing = _merge_paths(departing, weights[page, stage] * depart[step, stage], use_max)
                returning = weights[page, occluded] * end_occlusion[step]
                jump_weight = _merge_paths(
                    jump_weight,
                    _merge_paths(departing * p_jump, returning * p_occluded_jump, use_max),
                    use_max,
                )
                padded[page + MAX_NEAR_OFFSET] = _merge_paths(departing, returning, use_max)
                staying = weights[page, occluded] * stay_occluded[step] * p_stay_occluded
                weights[page, occluded] = _merge_paths(staying, departing * p_occlude, use_max)
                for stage in range(stage_count - 1, 0, -1):
                    staying = weights[page, stage] * stay[step, stage] * p_stay
                    advancing = weights[page, stage - 1] * advance[step, stage - 1]
                    weights[page, stage] = _merge_paths(staying, advancing, use_max)
                staying = weights[page, 0] * stay[step, 0]
                weights[page, 0] = _merge_paths(staying, returning * enter[step, page], use_max) * p_stay
            for page in range(page_count):
                arriving = jump_weight
                for offset in range(near_count):
                    near_weight = padded[page + 2 * MAX_NEAR_OFFSET - offset] * near_probabilities[offset]
                    arriving = _merge_paths(arriving, near_weight, use_max)
                weights[page, 0] = _merge_paths(weights[page, 0], arriving * enter[step, page], use_max)
        _apply_observation(weights, page_likelihoods[step], occlusion_likelihoods[step])
        for page in range(page_count):
            for stage in range(stage_count + 1):
                forward[step, page, stage] = weights[page, stage]

    marginals = np.zeros((step_count, page_count + 1), np.float32)
    weights[:] = 1.0
    for step in range(step_count - 1, -1, -1):
        label_weights = np.zeros(page_count + 1)
        for page in range(page_count):
            for stage in range(stage_count + 1):
                label = page if stage < stage_count else page_count
                label_weights[label] = _merge_paths(
                    label_weights[label], forward[step, page, stage] * weights[page, stage], use_max
                )
        total_weight = label_weights.sum() + MIN_WEIGHT
        for label in range(page_count + 1):
            marginals[step, label] = label_weights[label] / total_weight
        _apply_observation(weights, page_likelihoods[step], occlusion_likelihoods[step])
        jump_weight = 0.0
        for page in range(page_count):
            padded[page + MAX_NEAR_OFFSET] = weights[page, 0] * enter[step, page]
            jump_weight = _merge_paths(jump_weight, padded[page + MAX_NEAR_OFFSET], use_max)
        for page in range(page_count):
            onward = 0.0
            for offset in range(near_count):
                onward = _merge_paths(onward, padded[page + offset] * near_probabilities[offset], use_max)
            departing = _merge_paths(onward, jump_weight * p_jump, use_max)
            departing = _merge_paths(departing, weights[page, occluded] * p_occlude, use_max)
            for stage in range(stage_count):
                is_last_stage = stage + 1 == stage_count
                advancing = 0.0 if is_last_stage else weights[page, stage + 1] * advance[step, stage]
                staying = _merge_paths(weights[page, stage] * stay[step, stage] * p_stay, advancing, use_max)
                weights[page, stage] = _merge_paths(staying, departing * depart[step, stage], use_max)
            returning = _merge_paths(onward, jump_weight * p_occluded_jump, use_max)
            returning = _merge_paths(returning, padded[page + MAX_NEAR_OFFSET] * p_stay, use_max)
            staying = weights[page, occluded] * stay_occluded[step] * p_stay_occluded
            weights[page, occluded] = _merge_paths(staying, returning * end_occlusion[step], use_max)
    return marginals


@compile_kernel
def _apply_observation(weights: Matrix, page_likelihoods: Matrix, occlusion_likelihood: float) -> None:
    """Multiply (M, K + 1) `weights` in place by one step's likelihoods, and scale their maximum to 1."""
    page_count, stage_count = page_likelihoods.shape
    max_weight = MIN_WEIGHT
    for page in range(page_count):
        for stage in range(stage_count + 1):
            weights[page, stage] *= (
                page_likelihoods[page, stage] if stage < stage_count else occlusion_likelihood
            )
            max_weight = max(max_weight, weights[page, stage])
    for page in range(page_count):
        for stage in range(stage_count + 1):
            weights[page, stage] /= max_weight
