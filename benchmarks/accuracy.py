"""Measure the accuracy of `compositor.enhance`. docs/measurements.md defines the metrics.

python benchmarks/accuracy.py
python benchmarks/accuracy.py --scenes hot_spot revised_deck --seed 7
python benchmarks/accuracy.py --recording VIDEO DECK...
"""

import argparse
import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from plan_metrics import score_plan
from unlabeled_metrics import score_recording

from compositor import EnhanceError, Options, enhance
from compositor.demo.camera import FRAME_RATE, FRAME_SIZE
from compositor.demo.metrics import score_frames
from compositor.demo.recording import read_frames
from compositor.demo.scenes import SCENES, SimulatedScene, record_scene
from compositor.imaging.geometry import Placement
from compositor.jobs.execution.process_state import configure_process

PAGE_COUNT = 3
FRAMES_PER_PAGE = 20
MAX_CORNER_OFFSET_PX = 10
MAX_TIME_OFFSET_FRAMES = 25
SCENE_COLUMNS = (
    "scene",
    "page right",
    "wrong page",
    "corner error (px)",
    "foreground kept",
    "slide shown",
    "shadow removed",
    "clean screens",
    "flicker a minute",
    "ink kept",
    "unrevealed hidden",
    "screen's word kept",
)
RECORDING_COLUMNS = ("recording", "screens scored", "clean screens", "flicker a minute")


def randomize_scene(scene: SimulatedScene, seed: int) -> SimulatedScene:
    """Return `scene` with the screen's corners and the people's timing drawn from `seed`."""
    random = np.random.default_rng(seed)
    corners = scene.screen.corners + random.uniform(-MAX_CORNER_OFFSET_PX, MAX_CORNER_OFFSET_PX, (4, 2))
    lecturer_offset, passer_by_offset = random.integers(MAX_TIME_OFFSET_FRAMES, size=2).tolist()
    return replace(
        scene,
        screen=Placement(corners, FRAME_SIZE),
        lecturer=lambda frame_index: scene.lecturer(frame_index + lecturer_offset),
        passer_by=lambda frame_index: scene.passer_by(frame_index - passer_by_offset),
    )


def score_scene(name: str, seed: int, directory: Path) -> list[str]:
    """Record and enhance the scene `name` in `directory`, and return its table row for `SCENE_COLUMNS`."""
    scene = randomize_scene(SCENES[name], seed)
    output_path = directory / "out.mp4"
    recording = record_scene(scene, directory, PAGE_COUNT, FRAMES_PER_PAGE, seed)
    # A scene in which no page is found must score 0, not end the run.
    options = Options(allow_no_match=True)
    result = enhance(recording.video_path, recording.deck_path, output_path, options=options, overwrite=True)
    plan_scores = score_plan(result.plan, recording.truths, FRAME_RATE)
    scores = score_frames(recording.truths, (image for _, image in read_frames(output_path)))
    return [
        name,
        format_number(plan_scores.page_right),
        format_number(plan_scores.wrong_page),
        format_number(plan_scores.corner_error_px, ".2f"),
        format_number(scores.foreground_kept),
        format_number(scores.slide_shown),
        format_number(scores.shadow_removed),
        format_number(scores.clean_screens),
        format_number(scores.flicker_count * 60 * FRAME_RATE / len(recording.truths), ".0f"),
        format_number(scores.screen_pixels_kept if name == "ink_and_pointer" else math.nan),
        format_number(scores.screen_pixels_kept if name == "missing_build" else math.nan),
        format_number(scores.screen_version_kept if name == "revised_deck" else math.nan),
    ]


def score_unlabeled_recording(video_path: Path, deck_paths: Sequence[Path], directory: Path) -> list[str]:
    """Enhance `video_path` into `directory`, and return its table row for `RECORDING_COLUMNS`."""
    output_path = directory / "out.mp4"
    result = enhance(video_path, deck_paths, output_path, overwrite=True)
    scores = score_recording(result.plan, video_path, deck_paths, output_path)
    return [
        video_path.name,
        str(scores.screen_count),
        format_number(scores.clean_screens),
        format_number(scores.flicker_count * 60 / result.plan.video.duration, ".1f"),
    ]


def format_number(value: float, specification: str = ".1%") -> str:
    """Format `value` for a table, with "-" for NaN."""
    return "-" if math.isnan(value) else format(value, specification)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as `rows` yields it."""
    print("|", " | ".join(columns), "|")
    print("|---" * len(columns) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def parse_arguments(command_line: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--scenes", nargs="+", choices=SCENES, default=list(SCENES), metavar="NAME", help="\n".join(SCENES)
    )
    source.add_argument(
        "--recording", nargs="+", type=Path, metavar=("VIDEO", "DECK"), help="score an unlabeled recording"
    )
    parser.add_argument("--seed", type=int, default=0, help="selects the words, corners, timing and noise")
    parser.add_argument("--output-directory", type=Path, help="keep the inputs and outputs here")
    arguments = parser.parse_args(command_line)
    if arguments.recording and len(arguments.recording) < 2:
        parser.error("--recording needs a video and at least one deck")
    if arguments.seed < 0:
        parser.error(f"--seed must be 0 or more, not {arguments.seed}")
    return arguments


def main(command_line: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(command_line)
    configure_process()
    with TemporaryDirectory() as temporary_directory:

        def make_directory(name: str) -> Path:
            directory = Path(arguments.output_directory or temporary_directory, name)
            directory.mkdir(parents=True, exist_ok=True)
            return directory

        if arguments.recording:
            video_path, *deck_paths = arguments.recording
            row = score_unlabeled_recording(video_path, deck_paths, make_directory("recording"))
            print_table(RECORDING_COLUMNS, [row])
        else:
            rows = (score_scene(name, arguments.seed, make_directory(name)) for name in arguments.scenes)
            print_table(SCENE_COLUMNS, rows)


if __name__ == "__main__":
    try:
        main()
    except EnhanceError as error:
        sys.exit(f"error: {error}")
