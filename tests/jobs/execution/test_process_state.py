import cv2
from threadpoolctl import threadpool_info, threadpool_limits

import compositor


def get_thread_counts():
    """Return the thread count of OpenCV, and of each BLAS and OpenMP library by its path."""
    counts = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    return counts | {"opencv": cv2.getNumThreads()}


def test_render_plan_leaves_thread_counts_of_host_process_unchanged(workspace):
    counts_during_job = []
    original_opencv_count = cv2.getNumThreads()
    cv2.setNumThreads(2)
    try:
        with threadpool_limits(2):
            expected_counts = get_thread_counts()
            compositor.render_plan(
                "plan.json",
                "out.mp4",
                end=0.3,
                progress=lambda stage, fraction: counts_during_job.append(get_thread_counts()),
            )
    finally:
        cv2.setNumThreads(original_opencv_count)
    assert counts_during_job
    assert all(expected_counts.items() <= counts.items() for counts in counts_during_job)


def test_job_completes_when_started_from_progress_callback_of_another_job(workspace):
    inner_results = []

    def render_once(stage, fraction):
        if not inner_results:
            inner_results.append(compositor.render_plan("plan.json", "inner.mp4", end=0.3))

    compositor.render_plan("plan.json", "outer.mp4", end=0.3, progress=render_once)
    assert (workspace / "inner.mp4").read_bytes() == (workspace / "outer.mp4").read_bytes()
