from types import SimpleNamespace

import pytest

from compositor import Options
from compositor.jobs.chunks.thread_plan import ThreadPlan
from compositor.render.output_format import OutputFormat


def plan_threads(cpu_count, size=(1920, 1080), **options):
    output_format = OutputFormat(SimpleNamespace(size=size), Options(**options))
    return ThreadPlan.from_output_format(output_format, cpu_count)


@pytest.mark.parametrize(
    ("cpu_count", "arguments", "expected_workers", "expected_encoder_threads"),
    [
        (1, {}, 1, 1),
        (2, {}, 2, 1),
        (2, {"lanes": 3}, 3, 1),
        (2, {"encoder_speed": "slow"}, 1, 3),
        (2, {"size": (3840, 2160)}, 1, 3),
        (3, {}, 1, 4),
        (16, {}, 4, 6),
    ],
)
def test_thread_plan_divides_cores_between_workers_and_encoder(
    cpu_count, arguments, expected_workers, expected_encoder_threads
):
    thread_plan = plan_threads(cpu_count, **arguments)
    assert thread_plan.worker_count == expected_workers
    assert thread_plan.encoder_thread_count == expected_encoder_threads


def test_has_idle_core_is_false_only_when_every_core_has_a_single_threaded_worker():
    assert not plan_threads(2).has_idle_core(unfinished_run_count=2)
    assert plan_threads(2).has_idle_core(unfinished_run_count=1)
    assert plan_threads(2, encoder_speed="slow", lanes=2).has_idle_core(unfinished_run_count=2)
