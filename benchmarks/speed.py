"""Time every feature as users call it, relative to a plain transcode. docs/measurements.md has the method.

python benchmarks/speed.py
python benchmarks/speed.py --cases 12-minutes 2-hours --keep DIRECTORY
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import psutil
from synthetic_inputs import SyntheticLecture, SyntheticTranscript

from compositor import load_plan
from compositor.export.formats import EXPORT_FORMATS, REQUIRED_SUFFIXES
from compositor.options import list_builtin_presets, load_options

Command = list[str | Path | int]

PROGRAM = [sys.executable, "-m", "compositor"]
EXAMPLES_DIRECTORY = Path(__file__).resolve().parents[1] / "examples"
PLAN_NAME = "out.plan.json"
MEMORY_POLL_SECONDS = 0.02
REVIEW_SEEK_COUNT = 9


@dataclass(frozen=True)
class LectureCase:
    """A generated lecture, and which jobs run on it."""

    lecture: SyntheticLecture
    only_job: str | None = None  # A name from `list_jobs`, or None for all jobs and the review server.


@dataclass(frozen=True)
class ResourceUsage:
    """The wall time and peak resident memory of one process."""

    seconds: float
    peak_megabytes: float


LECTURE_CASES = {
    "small": LectureCase(SyntheticLecture(9, 10, 576, seconds_per_page=3, noise_sigma=3)),
    "large": LectureCase(SyntheticLecture(90, 100, 576, screen_count=2, noise_sigma=3)),
    "4k": LectureCase(SyntheticLecture(8, 1000, 2160, seconds_per_page=4, noise_sigma=3), "enhance"),
    "slow-slides": LectureCase(
        SyntheticLecture(120, 30, 1080, seconds_per_page=60, noise_sigma=4, repetition_count=10), "analyze"
    ),
    "12-minutes": LectureCase(SyntheticLecture(720, 500, 360, frame_rate=5), "enhance"),
    "2-hours": LectureCase(SyntheticLecture(7200, 500, 360, frame_rate=5), "enhance"),
}
TRANSCRIPT_CASES = {
    "90-minutes": SyntheticTranscript(duration_minutes=90, page_count=100),
    "900-minutes": SyntheticTranscript(duration_minutes=900, page_count=1000),
}
DEFAULT_CASES = ["small", "large", "4k", "slow-slides", *TRANSCRIPT_CASES]


def time_transcode(input_path: Path, output_path: Path | None) -> float:
    """Return the seconds to transcode with the default settings, or to decode if `output_path` is None."""
    start_time = time.perf_counter()
    with av.open(str(input_path)) as reader, av.open(str(output_path or os.devnull), "w", "mp4") as writer:
        input_stream = reader.streams.video[0]
        input_stream.codec_context.thread_type = "AUTO"
        output_stream = writer.add_stream(
            "libx264", rate=input_stream.guessed_rate, options={"preset": "veryfast", "crf": "20"}
        )
        output_stream.codec_context.width = input_stream.codec_context.width
        output_stream.codec_context.height = input_stream.codec_context.height
        output_stream.codec_context.thread_type = "FRAME"
        for frame in reader.decode(input_stream):
            frame.pict_type = av.video.frame.PictureType.NONE
            writer.mux(output_stream.encode(frame) if output_path else [])
        writer.mux(output_stream.encode(None) if output_path else [])
    return time.perf_counter() - start_time


def measure_command(command: Command) -> ResourceUsage:
    """Run `command` to its end. If it fails, raise CalledProcessError with its output as `stderr`."""
    start_time = time.perf_counter()
    peak_bytes = 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(MEMORY_POLL_SECONDS)
        if process.returncode:
            log.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, stderr=log.read())
    return ResourceUsage(time.perf_counter() - start_time, peak_bytes / 2**20)


def build_command(*arguments: str | Path) -> Command:
    """Return the render-enhanced command line with `arguments`, quiet and overwriting its outputs."""
    return [*PROGRAM, *arguments, "--quiet", "--overwrite"]


def list_jobs(
    input_directory: Path, output_directory: Path, duration_seconds: int
) -> Iterator[tuple[str, Command]]:
    """Yield each job's name and command. The first two write the plan that the others read.

    `input_directory` has talk.mp4 and talk.pdf. Iterating writes the batch manifest into `output_directory`.
    """
    video_path = input_directory / "talk.mp4"
    deck_path = input_directory / "talk.pdf"
    plan_path = output_directory / PLAN_NAME
    yield "enhance", build_command(video_path, deck_path, "-o", output_directory / "out.mp4")
    yield "analyze", build_command("analyze", video_path, deck_path, "-o", plan_path)

    for preset in sorted(list_builtin_presets().keys() - {"classic"}):
        output_path = output_directory / f"out{load_options(preset).output_suffix}"
        yield f"render, {preset}", build_command("--plan", plan_path, "-o", output_path, "--preset", preset)
    render_command = build_command("--plan", plan_path, "-o", output_directory / "out.mp4")
    yield "render, --backend gl", [*render_command, "--backend", "gl"]
    yield "render, --height 1080", [*render_command, "--height", "1080", "--keep-chunks"]
    yield "render, from kept chunks", [*render_command, "--height", "1080"]

    for format_name in EXPORT_FORMATS:
        suffix = REQUIRED_SUFFIXES.get(format_name, [".txt"])[0]
        output_path = output_directory / f"export{suffix}"
        yield (
            f"export, {format_name}",
            build_command("export", plan_path, "--to", format_name, "-o", output_path),
        )

    manifest_path = output_directory / "jobs.csv"
    manifest_path.write_text(f"video,deck\n{video_path},{deck_path}\n")
    batch_command = build_command("batch", manifest_path, "-o", output_directory / "batch")
    yield "batch", batch_command
    yield "batch, nothing changed", batch_command

    script_path = EXAMPLES_DIRECTORY / "moviepy_excerpt.py"
    excerpt_path = output_directory / "clip.mp4"
    yield "MoviePy", [sys.executable, script_path, video_path, deck_path, 0, duration_seconds, excerpt_path]


def time_review_requests(plan_path: Path, duration_seconds: int) -> tuple[float, float]:
    """Return the review server's median seconds to serve a frame after a seek, and the frame after that."""
    command = [*PROGRAM, "review", plan_path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        base_url = re.search(r"http://\S+", server.stdout.readline())[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def time_request(time_seconds: float, frame_offset: int) -> float:
            body = json.dumps({"time": time_seconds, "steps": frame_offset}).encode()
            start_time = time.perf_counter()
            opener.open(base_url + "api/frame", body).read()
            return time.perf_counter() - start_time

        try:
            seek_times = np.random.default_rng(0).uniform(0, duration_seconds - 1, REVIEW_SEEK_COUNT).tolist()
            latencies = [(time_request(seek_time, 0), time_request(seek_time, 1)) for seek_time in seek_times]
        finally:
            server.terminate()
            server.communicate()
    seek_seconds, next_frame_seconds = np.median(latencies, 0)
    return seek_seconds, next_frame_seconds


def run_lecture_case(name: str, input_directory: Path, output_directory: Path, job_pattern: str) -> None:
    """Print the time and memory of each job that matches `job_pattern`, and check the plan's pages.

    `name` is a key of `LECTURE_CASES`, and `job_pattern` is a regular expression for the names of
    `list_jobs`. The inputs are generated unless `input_directory` has them.
    """
    case = LECTURE_CASES[name]
    video_path = input_directory / "talk.mp4"
    plan_path = output_directory / PLAN_NAME
    if not video_path.exists():
        case.lecture.write_files(input_directory)
    is_decode_only = case.only_job == "analyze"
    baseline_seconds = time_transcode(video_path, None if is_decode_only else output_directory / "plain.mp4")
    print(
        f"{name}: plain {'decode' if is_decode_only else 'transcode'}: {baseline_seconds:.1f} s", flush=True
    )

    for job_name, command in list_jobs(input_directory, output_directory, case.lecture.duration_seconds):
        if case.only_job not in (None, job_name) or not re.search(job_pattern, job_name):
            continue
        try:
            usage = measure_command(command)
        except subprocess.CalledProcessError as error:
            report = error.stderr.decode().strip()[-200:]
        else:
            ratio = usage.seconds / baseline_seconds
            report = f"{usage.seconds:.1f} s = {ratio:.2f}x, {usage.peak_megabytes:.0f} MB"
        print(f"  {job_name}: {report}", flush=True)
    if case.only_job is None and re.search(job_pattern, "review"):
        seek_seconds, next_frame_seconds = time_review_requests(plan_path, case.lecture.duration_seconds)
        print(f"  review: seek {seek_seconds:.2f} s, next frame {next_frame_seconds:.2f} s", flush=True)

    for screen in load_plan(plan_path).screens:
        span_pages = (span.visible_slide and span.visible_slide.page for span in screen.spans)
        pages = [page for page, _ in groupby(span_pages)]
        print(
            "  pages:", "correct" if pages == case.lecture.expected_pages else f"wrong: {pages}", flush=True
        )


def run_transcript_case(name: str, input_directory: Path, output_directory: Path) -> None:
    """Print the time and memory of `match` with each method, and with the HTML player as its output.

    `name` is a key of `TRANSCRIPT_CASES`, whose inputs are written into `input_directory`.
    """
    TRANSCRIPT_CASES[name].write_files(input_directory)
    input_paths = (input_directory / "talk.pdf", input_directory / "talk.srt")
    for method, suffix in (("default", ".csv"), ("sequentialign", ".csv"), ("default", ".html")):
        output_path = output_directory / f"match{suffix}"
        usage = measure_command(build_command("match", *input_paths, "-o", output_path, "--method", method))
        report = f"{usage.seconds:.1f} s, {usage.peak_megabytes:.0f} MB"
        print(f"{name}: match, {method}, {suffix}: {report}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--cases", nargs="+", choices=[*LECTURE_CASES, *TRANSCRIPT_CASES], default=DEFAULT_CASES
    )
    parser.add_argument(
        "--jobs",
        default="",
        metavar="PATTERN",
        help="a regular expression that selects jobs; most need the plan of 'enhance' or 'analyze'",
    )
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="keep the inputs here, and reuse them")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_command(
            build_command("demo", "-o", Path(temporary_directory, "demo"))
        )  # Fills Numba's cache.
        help_seconds = min(measure_command([*PROGRAM, "--help"]).seconds for _ in range(3))
        print(f"--help: {help_seconds:.2f} s", flush=True)
        for name in arguments.cases:
            input_directory = Path(arguments.keep or temporary_directory).resolve() / name
            output_directory = Path(temporary_directory, f"{name}-out")
            input_directory.mkdir(parents=True, exist_ok=True)
            output_directory.mkdir(exist_ok=True)
            if name in TRANSCRIPT_CASES:
                run_transcript_case(name, input_directory, output_directory)
            else:
                run_lecture_case(name, input_directory, output_directory, arguments.jobs)


if __name__ == "__main__":
    main()
