from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compositor.numeric.hmm import (
    BASELINE_TRANSITION_COSTS,
    TransitionCosts,
    TransitionFactors,
    compute_posteriors,
    decode_viterbi,
)

COSTS = TransitionCosts(
    stay=0.1, forward=0.2, back=0.7, skip=0.5, jump=1.0, occlude=0.4, stay_occluded=0.05, late_start=0.3
)


def compute_path_cost(path, page_costs, occlusion_costs, change_penalties):
    """Return the cost of a path of states, in which `page + page_count` is the occlusion state of `page`."""
    page_count = page_costs.shape[1]
    cost_by_offset = {0: COSTS.stay, 1: COSTS.forward, -1: COSTS.back, 2: COSTS.skip, -2: COSTS.skip}
    cost = COSTS.late_start * (path[0] % page_count != 0)
    for step, state in enumerate(path):
        cost += page_costs[step, state] if state < page_count else occlusion_costs[step]
    for penalty, (previous, state) in zip(change_penalties[1:], pairwise(path), strict=True):
        if state < page_count:
            cost += cost_by_offset.get(state - previous % page_count, COSTS.jump)
        else:
            cost += {state: COSTS.stay_occluded, state - page_count: COSTS.occlude}.get(previous, np.inf)
        cost += penalty * (previous != state)
    return cost


def compute_transition_weight(costs, factors, step, previous_state, state):
    """Return the weight of a transition between (page, stage) states. The last stage is the occlusion."""
    probabilities = {name: np.exp(-cost) for name, cost in vars(costs).items()}
    occlusion_stage = factors.stay.shape[1]
    previous_page, previous_stage = previous_state
    page, stage = state
    was_occluded = previous_stage == occlusion_stage
    departure = factors.end_occlusion[step] if was_occluded else factors.depart[step, previous_stage]
    if stage == occlusion_stage:
        if was_occluded:
            return (page == previous_page) * factors.stay_occluded[step] * probabilities["stay_occluded"]
        return (page == previous_page) * departure * probabilities["occlude"]

    weight = 0
    if stage == 0:
        near_probability = {
            1: probabilities["forward"],
            -1: probabilities["back"],
            2: probabilities["skip"],
            -2: probabilities["skip"],
            0: probabilities["stay"] * was_occluded,
        }.get(page - previous_page, 0)
        jump_probability = probabilities["occluded_jump" if was_occluded else "jump"]
        weight += departure * (near_probability + jump_probability) * factors.enter[step, page]
    if page == previous_page and not was_occluded:
        weight += {
            0: factors.stay[step, previous_stage] * probabilities["stay"],
            1: factors.advance[step, previous_stage],
        }.get(stage - previous_stage, 0)
    return weight


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 4))
def test_decode_viterbi_matches_exhaustive_search(seed, step_count, page_count):
    rng = np.random.default_rng(seed)
    page_costs = rng.uniform(0, 2, (step_count, page_count))
    occlusion_costs = rng.uniform(0, 2, step_count)
    change_penalties = rng.uniform(0, 0.5, step_count)
    best_path = min(
        product(range(2 * page_count), repeat=step_count),
        key=lambda path: compute_path_cost(path, page_costs, occlusion_costs, change_penalties),
    )
    labels = decode_viterbi(page_costs, occlusion_costs, COSTS, change_penalties)
    assert labels.tolist() == [min(state, page_count) for state in best_path]


def test_decode_viterbi_prefers_page_near_last_one_after_occlusion():
    page_costs = np.full((3, 9), 5.0)
    page_costs[0, 5] = 0
    page_costs[2, [1, 6]] = 0  # Pages 1 and 6 are indistinguishable.
    assert decode_viterbi(page_costs, np.ones(3), BASELINE_TRANSITION_COSTS).tolist() == [5, 9, 6]


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 3), st.integers(1, 2))
def test_compute_posteriors_matches_sum_over_all_paths(seed, step_count, page_count, stage_count):
    rng = np.random.default_rng(seed)
    costs = replace(COSTS, occluded_jump=0.3)
    factor_shapes = [(step_count, stage_count)] * 3 + [step_count, step_count, (step_count, page_count)]
    factors = TransitionFactors(*(rng.uniform(0.1, 1, shape) for shape in factor_shapes))
    page_likelihoods = rng.uniform(0.1, 1, (step_count, page_count, stage_count))
    occlusion_likelihoods = rng.uniform(0.1, 1, step_count)
    states = list(product(range(page_count), range(stage_count + 1)))
    transition_weights = {
        transition: compute_transition_weight(costs, factors, *transition)
        for transition in product(range(1, step_count), states, states)
    }

    sums = np.zeros((step_count, page_count + 1))
    for path in product(states, repeat=step_count):
        first_page, first_stage = path[0]
        weight = (first_stage in (0, stage_count)) * (np.exp(-costs.late_start) if first_page else 1)
        for step, (page, stage) in enumerate(path):
            weight *= (
                page_likelihoods[step, page, stage] if stage < stage_count else occlusion_likelihoods[step]
            )
            if step:
                weight *= transition_weights[step, path[step - 1], path[step]]
        sums[range(step_count), [page if stage < stage_count else page_count for page, stage in path]] += (
            weight
        )
    posteriors = compute_posteriors(page_likelihoods, occlusion_likelihoods, costs, factors)
    assert np.allclose(posteriors, sums / sums.sum(1, keepdims=True), atol=1e-5)
