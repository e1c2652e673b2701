import threading

import pytest

from compositor.core.concurrency import BatchScheduler, map_ordered, prefetch


def test_prefetch_moves_to_background_thread_without_loss_when_core_becomes_idle():
    results = []
    items = ((number, threading.get_ident()) for number in range(10))
    for item in prefetch(items, has_idle_core=lambda: len(results) >= 3):
        results.append(item)
    assert [number for number, _ in results] == list(range(10))
    assert [thread_id == threading.get_ident() for _, thread_id in results] == [True] * 3 + [False] * 7


def test_batch_scheduler_grows_batches_only_when_a_thread_is_busy():
    produced_items = []
    scheduler = BatchScheduler(min_batch_size=2, max_batch_size=4)
    batches = scheduler.iter_batches(produced_items.append(number) or number for number in range(9))
    assert next(batches) == [0, 1]
    assert len(produced_items) == 2
    with scheduler.mark_busy():
        assert next(batches) == [2, 3, 4, 5]
    assert list(batches) == [[6, 7], [8]]


def test_map_ordered_preserves_order_and_stops_when_function_raises():
    started_items = []
    quotients = []

    def divide_until_five(number):
        started_items.append(number)
        return 60 // (5 - number)

    with pytest.raises(ZeroDivisionError):
        quotients.extend(map_ordered(divide_until_five, range(1000), thread_count=2))
    assert quotients == [12, 15, 20, 30, 60]
    assert len(started_items) < 12
