"""Compare each Numba kernel in compositor/imaging/ with its OpenCV or NumPy equivalent, within a real job.

python benchmarks/kernels.py [VIDEO DECK]

The default job is the demo. The library repeats every call of a kernel with the same arguments, and both are
timed in thread CPU time, which excludes waiting for a core. A kernel is justified if it saves more than about
0.5% of the job's CPU time.

These kernels have no library equivalent and are not timed: the HMM and DTW in compositor/numeric/, and
`find_mask_runs` and `transform_channel`, which other kernels call.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from threading import Lock
from unittest.mock import patch

import cv2
import numpy as np

import compositor
from compositor.imaging import filters, geometry, morphology
from compositor.jobs.execution.process_state import configure_process


@dataclass
class KernelStatistics:
    """Totals over all calls of one kernel."""

    call_count: int = 0
    kernel_seconds: float = 0.0
    library_seconds: float = 0.0
    max_difference: float = 0.0  # Between the two results, in their unit.


class KernelProfiler:
    """Runs kernels beside their library equivalents, from any thread."""

    def __init__(self):
        self.statistics = defaultdict(KernelStatistics)
        self._lock = Lock()

    def compare_calls(self, name, call_kernel, call_library, measure_difference=None):
        """Time two functions without parameters, and return (kernel result, library result).

        The times are added to `statistics[name]`, with the difference that `measure_difference` returns for
        the two results. None means `measure_max_difference`.
        """
        # The first call loads the arguments into the CPU cache, so the order alternates.
        if self.statistics[name].call_count % 2:
            kernel_result, kernel_seconds = time_call(call_kernel)
            library_result, library_seconds = time_call(call_library)
        else:
            library_result, library_seconds = time_call(call_library)
            kernel_result, kernel_seconds = time_call(call_kernel)
        difference = (measure_difference or measure_max_difference)(kernel_result, library_result)
        with self._lock:
            statistics = self.statistics[name]
            statistics.call_count += 1
            statistics.kernel_seconds += kernel_seconds
            statistics.library_seconds += library_seconds
            statistics.max_difference = max(statistics.max_difference, difference)
        return kernel_result, library_result

    def wrap_function(self, kernel, library_function):
        """Return a replacement for `kernel` that also times `library_function`."""

        def call_both(*arguments):
            kernel_call = partial(kernel, *arguments)
            return self.compare_calls(kernel.__name__, kernel_call, partial(library_function, *arguments))[0]

        return call_both

    def wrap_components(self):
        """Return a replacement for `ConnectedComponents` that also times `OpenCvComponents`."""
        kernel_class = morphology.ConnectedComponents
        compare_calls = partial(self.compare_calls, kernel_class.__name__)

        class ProfiledComponents:
            def __init__(self, mask, connect_diagonals=True):
                self._kernel, self._library = compare_calls(
                    partial(kernel_class, mask, connect_diagonals),
                    partial(OpenCvComponents, mask, connect_diagonals),
                    lambda first, second: abs(first.count - second.count),
                )
                self.count = self._kernel.count

            def sum_values(self, values):
                return compare_calls(
                    partial(self._kernel.sum_values, values), partial(self._library.sum_values, values)
                )[0]

            def select_components(self, is_selected):
                return compare_calls(
                    partial(self._kernel.select_components, is_selected),
                    partial(self._library.select_components, is_selected),
                )[0]

        return ProfiledComponents


class OpenCvComponents:
    """The equivalent of `ConnectedComponents`. Wu's algorithm also numbers components in raster order."""

    def __init__(self, mask, connect_diagonals):
        label_count, self._labels = cv2.connectedComponentsWithAlgorithm(
            mask.view(np.uint8), 8 if connect_diagonals else 4, cv2.CV_32S, cv2.CCL_WU
        )
        self.count = label_count - 1
        self._pixel_indices = np.flatnonzero(mask)
        self._pixel_labels = self._labels.take(self._pixel_indices) - 1

    def sum_values(self, values):
        return np.bincount(self._pixel_labels, values.take(self._pixel_indices), self.count)

    def select_components(self, is_selected):
        mask = np.zeros(self._labels.size, bool)
        mask[self._pixel_indices] = is_selected.take(self._pixel_labels)
        return mask.reshape(self._labels.shape)


@cache
def build_disk(radius):
    """Return the uint8 structuring element that `dilate_image` uses for `radius` pixels."""
    dy, dx = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (dx * dx + dy * dy <= radius * (radius + 1)).astype(np.uint8)


def dilate_with_opencv(image, radius):
    """Return the equivalent of `morphology.dilate_image`."""
    if image.dtype == bool:
        return cv2.dilate(image.view(np.uint8), build_disk(radius)).view(bool)
    return cv2.dilate(image, build_disk(radius))


def downsample_with_opencv(plane, factor):
    """Return the equivalent of `filters.downsample_plane`."""
    height, width = (length // factor for length in plane.shape)
    cropped = plane[: height * factor, : width * factor].astype(np.float32)
    return cv2.resize(cropped, (width, height), interpolation=cv2.INTER_AREA)


def undistort_with_opencv(points, center, k1):
    """Return the equivalent of `geometry._undistort_points`."""
    camera_matrix = np.array([[1, 0, center[0]], [0, 1, center[1]], [0, 0, 1]])
    criteria = cv2.TERM_CRITERIA_COUNT, geometry.UNDISTORT_ITERATION_COUNT, 0
    return cv2.undistortPoints(
        points[:, None], camera_matrix, np.array([k1, 0, 0, 0]), P=camera_matrix, criteria=criteria
    ).reshape(-1, 2)


def project_grid_with_opencv(homography, k1, scale, center, shape):
    """Return the equivalent of `geometry._project_pixel_grid`."""
    camera_matrix = np.array([[scale[0], 0, center[0]], [0, scale[1], center[1]], [0, 0, 1]])
    rectification = np.linalg.inv(homography.astype(float))
    return cv2.initUndistortRectifyMap(
        camera_matrix, np.array([k1, 0, 0, 0]), rectification, np.eye(3), shape[::-1], cv2.CV_32FC2
    )[0]


LIBRARY_EQUIVALENTS = [
    (morphology.dilate_image, dilate_with_opencv),
    (filters.downsample_plane, downsample_with_opencv),
    (geometry._undistort_points, undistort_with_opencv),
    (geometry._project_pixel_grid, project_grid_with_opencv),
]


def time_call(function):
    """Return the result of `function()` and its CPU time on this thread, in seconds."""
    start = time.thread_time()
    result = function()
    return result, time.thread_time() - start


def measure_max_difference(first, second):
    """Return the largest absolute difference between two arrays of one shape, or 0 if they are empty."""
    return float(np.abs(np.subtract(first, second, dtype=float)).max(initial=0))


@contextmanager
def profile_kernels():
    """Yield a profiler that has replaced the kernels in all imported modules of the package."""
    profiler = KernelProfiler()
    replacements = [
        (kernel, profiler.wrap_function(kernel, library_function))
        for kernel, library_function in LIBRARY_EQUIVALENTS
    ]
    replacements.append((morphology.ConnectedComponents, profiler.wrap_components()))
    modules = [module for name, module in sys.modules.items() if name.startswith("compositor.")]
    with ExitStack() as patches:
        for original, replacement in replacements:
            for module in modules:
                if vars(module).get(original.__name__) is original:
                    patches.enter_context(patch.object(module, original.__name__, replacement))
        yield profiler


def time_job(video_path, deck_path):
    """Enhance a recording, and return the CPU time of the process in seconds."""
    with tempfile.TemporaryDirectory() as output_directory:
        start = time.process_time()
        compositor.enhance(video_path, deck_path, Path(output_directory, "enhanced.mp4"))
        return time.process_time() - start


def print_table(statistics_by_name, job_seconds):
    """Print a Markdown row for each `KernelStatistics`, with its saving as a fraction of `job_seconds`."""
    print(f"Job: {job_seconds:.1f} s of CPU time\n")
    print("| Kernel | Calls | Kernel (ms) | Library (ms) | Saving (of the job) | Maximum difference |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, statistics in sorted(statistics_by_name.items()):
        saved_fraction = (statistics.library_seconds - statistics.kernel_seconds) / job_seconds
        print(
            f"| `{name}` | {statistics.call_count} | {1000 * statistics.kernel_seconds:.0f} "
            f"| {1000 * statistics.library_seconds:.0f} | {saved_fraction:.2%} "
            f"| {statistics.max_difference:.2g} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", nargs="?", type=Path, help="the recording; by default, the demo's")
    parser.add_argument("deck", nargs="?", type=Path, help="the deck of the recording")
    arguments = parser.parse_args()
    if arguments.video and not arguments.deck:
        parser.error(f"give the deck of {arguments.video} as the second argument")
    configure_process()  # Thread CPU time would omit the work of a library's worker threads.
    with tempfile.TemporaryDirectory() as demo_directory:
        # The first job imports the modules and compiles the kernels, so it is not measured.
        if arguments.video:
            inputs = arguments.video, arguments.deck
            time_job(*inputs)
        else:
            compositor.run_demo(demo_directory)
            inputs = Path(demo_directory, "lecture.mp4"), Path(demo_directory, "deck.pdf")
        job_seconds = time_job(*inputs)
        with profile_kernels() as profiler:
            time_job(*inputs)
    print_table(profiler.statistics, job_seconds)


if __name__ == "__main__":
    main()
