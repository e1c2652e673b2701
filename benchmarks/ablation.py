"""Find the rules of the analysis that change no plan. docs/measurements.md describes the method.

python benchmarks/ablation.py
python benchmarks/ablation.py --recording VIDEO DECK... --recording VIDEO DECK... --end 60
python benchmarks/ablation.py --scenes handheld --rules kalman camera_motion.overlay_decay
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from ablation_cache import CachedAnalysis, record_parameter_reads
from ablation_rules import DISABLING_VALUES
from accuracy import FRAMES_PER_PAGE, PAGE_COUNT, print_table, randomize_scene

from compositor import EnhanceError
from compositor.core.time_range import TimeRange
from compositor.demo.scenes import SCENES, record_scene
from compositor.imaging.geometry import Size
from compositor.jobs.execution.process_state import configure_process
from compositor.plan.model import Screen

# Smaller differences between two plans do not count.
MAX_CORNER_DIFFERENCE_PX = 0.1
MAX_CONFIDENCE_DIFFERENCE = 0.1
MAX_SHUTTER_DIFFERENCE_SECONDS = 0.001


def describe_difference(
    expected: Sequence[Screen], actual: Sequence[Screen], times: Sequence[float], frame_size: Size
) -> str:
    """Return the most serious difference between two plans' screens at `times`, or "" if there is none.

    `times` are the frame times in seconds, and the spans of every screen must cover them.
    """
    if len(actual) != len(expected):
        return f"{len(actual)} screens instead of {len(expected)}"
    pairs = [
        (time, first.spans[first.find_span_index(time)], second.spans[second.find_span_index(time)])
        for first, second in zip(expected, actual, strict=True)
        for time in times
    ]
    if count := sum((first.state, first.slide) != (second.state, second.slide) for _, first, second in pairs):
        return f"another page or state in {count} frames"
    corner_difference = shutter_difference = 0.0
    for time, first, second in pairs:
        if first.position and second.position and first.position != second.position:
            corners = [span.position.get_placement(frame_size, time).corners for span in (first, second)]
            corner_difference = max(corner_difference, np.linalg.norm(np.subtract(*corners), axis=1).max())
            shutter_difference = max(
                shutter_difference, abs(first.position.shutter - second.position.shutter)
            )
    if corner_difference > MAX_CORNER_DIFFERENCE_PX:
        return f"a corner moves by {corner_difference:.2f} px"
    if shutter_difference > MAX_SHUTTER_DIFFERENCE_SECONDS:
        return f"the exposure time changes by {1000 * shutter_difference:.0f} ms"
    count = sum(
        (first.reason, first.wipe) != (second.reason, second.wipe)
        or abs(first.confidence - second.confidence) > MAX_CONFIDENCE_DIFFERENCE
        for _, first, second in pairs
    )
    return f"another reason, confidence or wipe in {count} frames" if count else ""


def bisect_rules(
    rules: Sequence[str], describe_effect: Callable[[frozenset[str]], str]
) -> Iterator[tuple[str, str]]:
    """Yield each of `rules` that has an effect, with its description.

    `describe_effect` disables a set of rules, and returns "" if that changes nothing. Rules without an effect
    stay disabled, so of two rules that can replace each other, the second is yielded.
    """
    describe_effect = cache(describe_effect)
    disabled = frozenset()
    groups = [rules] if rules else []
    while groups:
        group = groups.pop()
        if not (effect := describe_effect(disabled.union(group))):
            disabled = disabled.union(group)
        elif len(group) == 1:
            yield group[0], effect
        else:
            middle = len(group) // 2
            groups += group[middle:], group[:middle]


def ablate_recording(analysis: CachedAnalysis, rules: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each of `rules` without which the plan of `analysis` changes, and a description of the change."""
    with record_parameter_reads() as read_names:
        expected, times = analysis.find_screens({})

    def describe_effect(disabled_rules: frozenset[str]) -> str:
        actual, _ = analysis.find_screens({rule: DISABLING_VALUES[rule] for rule in disabled_rules})
        return describe_difference(expected, actual, times, analysis.video.size)

    yield from bisect_rules([rule for rule in rules if rule in read_names], describe_effect)


def generate_cases(arguments: argparse.Namespace) -> Iterator[tuple[str, Path, list[Path]]]:
    """Yield the name, video and decks of each case. A scene's files exist until the next one is requested."""
    for name in arguments.scenes:
        with TemporaryDirectory() as directory:
            recording = record_scene(
                randomize_scene(SCENES[name], 0), Path(directory), PAGE_COUNT, FRAMES_PER_PAGE
            )
            yield name, recording.video_path, [recording.deck_path]
    for video_path, *deck_paths in arguments.recording:
        yield str(video_path), video_path, deck_paths


def generate_rows(arguments: argparse.Namespace) -> Iterator[tuple[str, str, str]]:
    """Yield (rule, first case whose plan it changes, the change), and then the rules that change none."""
    rules = [rule for rule in DISABLING_VALUES if rule.startswith(tuple(arguments.rules))]
    for name, video_path, deck_paths in generate_cases(arguments):
        analysis = CachedAnalysis(video_path, deck_paths, TimeRange(0, arguments.end))
        for rule, effect in ablate_recording(analysis, list(rules)):
            rules.remove(rule)
            yield rule, name, effect
        if not rules:
            break
    for rule in rules:
        yield rule, "-", "no change"


def parse_arguments(command_line: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--scenes",
        nargs="+",
        choices=SCENES,
        metavar="NAME",
        help="default: all, unless --recording is given",
    )
    parser.add_argument(
        "--recording",
        action="append",
        default=[],
        nargs="+",
        type=Path,
        metavar=("VIDEO", "DECK"),
        help="may be repeated; list the shortest first",
    )
    parser.add_argument("--end", type=float, default=math.inf, help="analyze only this many seconds of each")
    parser.add_argument("--rules", nargs="+", default=[""], metavar="PREFIX", help="test only these rules")
    arguments = parser.parse_args(command_line)
    if any(len(paths) < 2 for paths in arguments.recording):
        parser.error("--recording needs a video and at least one deck")
    if not arguments.end > 0:
        parser.error(f"--end must be over 0, not {arguments.end}")
    for prefix in arguments.rules:
        if not any(rule.startswith(prefix) for rule in DISABLING_VALUES):
            parser.error(f"no rule starts with {prefix!r}: see benchmarks/ablation_rules.py")
    arguments.scenes = arguments.scenes or ([] if arguments.recording else list(SCENES))
    return arguments


def main(command_line: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(command_line)
    configure_process()
    print_table(("rule", "case", "without the rule"), generate_rows(arguments))


if __name__ == "__main__":
    try:
        main()
    except EnhanceError as error:
        sys.exit(f"error: {error}")
