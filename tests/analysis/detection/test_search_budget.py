import pytest

from compositor.analysis.detection.search_budget import SearchBudget
from compositor.analysis.parameters.detection import SearchBudgetParameters


@pytest.fixture
def overdrawn_budget():
    budget = SearchBudget(SearchBudgetParameters(max_failure_count=2, failures_per_second=1))
    for _ in range(5):
        budget.record_failure()
    return budget


def test_refill_repays_overdraft_before_adding_tokens(overdrawn_budget):
    overdrawn_budget.refill(3.0, is_screen_visible=True)
    assert not overdrawn_budget.has_token
    overdrawn_budget.refill(4.0, is_screen_visible=True)
    assert overdrawn_budget.has_token


def test_record_cut_cancels_overdraft(overdrawn_budget):
    overdrawn_budget.record_cut(0.0)
    assert overdrawn_budget.has_token


def test_record_cut_adds_no_tokens_beyond_capacity():
    budget = SearchBudget(SearchBudgetParameters(max_failure_count=2, failures_per_cut=4))
    budget.record_cut(0.0)
    budget.record_failure()
    assert budget.has_token
    budget.record_failure()
    assert not budget.has_token


def test_try_start_search_succeeds_at_fallback_interval_only_when_overdraft_is_allowed(overdrawn_budget):
    assert not overdrawn_budget.try_start_search(0.0, allow_overdraft=False)
    results = [overdrawn_budget.try_start_search(time, allow_overdraft=True) for time in (0.0, 1.0, 2.0)]
    assert results == [True, False, True]
