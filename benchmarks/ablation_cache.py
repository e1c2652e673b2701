"""Repeated analysis of one recording, which reuses each expensive result until a parameter of it changes."""

import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from unittest.mock import patch

import numpy as np

from compositor import Options
from compositor.analysis.baseline.screen_finder import BaselineScreenFinder
from compositor.analysis.detection import keypoint_proposals
from compositor.analysis.detection.brightness_proposals import propose_bright_areas
from compositor.analysis.detection.verification import propose_placements
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS, AnalysisParameters
from compositor.analysis.pipeline import find_screens
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.recognition.page_matcher import match_page
from compositor.analysis.registration.direct_alignment import align_pages
from compositor.analysis.sampling.sample_store import SampleStore
from compositor.analysis.sampling.scanner import scan_video
from compositor.core.progress import ignore_progress
from compositor.core.time_range import TimeRange
from compositor.deck.collection import DeckCollection
from compositor.imaging.geometry import Placement
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Screen
from compositor.plan.span_operations import fill_gaps

type Overrides = Mapping[str, object]
"""Parameter values by "group.field"."""

CACHED_IMAGE_COUNT = 400
# Pure functions, with the prefixes of the parameters on which each depends.
CACHED_FUNCTIONS = {
    match_page: ("recognition.",),
    align_pages: ("registration.", "recognition.projector_black", "recognition.camera_blur"),
    propose_bright_areas: ("brightness_proposals.",),
    propose_placements: ("verification.",),
    keypoint_proposals._extract_features: ("keypoint_proposals.sift",),
}
CACHED_METHODS = {
    (PageDatabase, "rasterize_luma"): (),
    (keypoint_proposals.KeypointProposer, "propose_placements"): ("keypoint_proposals.",),
}
SCAN_PREFIXES = ("optical_flow.", "sampling.", "shots.", "baseline.")


class CachedAnalysis:
    """The analysis of one recording. Only one instance may run at a time, since it patches the package."""

    def __init__(self, video_path: Path, deck_paths: Sequence[Path], time_range: TimeRange) -> None:
        self.video = VideoReader(video_path, time_range)
        self._decks = DeckCollection(deck_paths)
        self._store = SampleStore(BytesIO(), self.video.size)
        self._store.load_image = lru_cache(CACHED_IMAGE_COUNT)(self._store.load_image)
        self._results = {}
        self._scans = {}

    def find_screens(self, overrides: Overrides) -> tuple[list[Screen], list[float]]:
        """Return the screens that `analyze` finds with `overrides`, and the time of each frame."""
        scan_key = select_overrides(overrides, SCAN_PREFIXES)
        scan, screen_finder = self._scans.get(scan_key, (None, None))
        parameters = build_parameters(overrides)
        screen_finder = screen_finder or BaselineScreenFinder(self.video.size, parameters.baseline)

        def scan_once(video, _store, *arguments, **keywords):
            """Replace `scan_video`: reuse a scan with the same parameters, unless it tracked a shot."""
            result = scan or scan_video(video, self._store, *arguments, **keywords)
            # Tracks depend on the parameters of every stage.
            if not any(shot.is_tracked for shot in result.shots):
                self._scans[scan_key] = result, screen_finder
            return result

        with ExitStack() as patches:
            module_name = "compositor.analysis.default_analyzer"
            patches.enter_context(patch(f"{module_name}.scan_video", scan_once))
            patches.enter_context(patch(f"{module_name}.BaselineScreenFinder", lambda *_: screen_finder))
            for function, prefixes in CACHED_FUNCTIONS.items():
                cached = self._cache_function(function, select_overrides(overrides, prefixes))
                for name, module in list(sys.modules.items()):
                    if name.startswith("compositor.") and vars(module).get(function.__name__) is function:
                        patches.enter_context(patch.object(module, function.__name__, cached))
            for (owner, name), prefixes in CACHED_METHODS.items():
                cached = self._cache_function(getattr(owner, name), select_overrides(overrides, prefixes))
                patches.enter_context(patch.object(owner, name, cached))
            screens, frame_table = find_screens(
                self.video, self._decks, Options(skim=False), (), (), ignore_progress, parameters
            )
        *times, end_time = frame_table.times
        return [fill_gaps(screen, TimeRange(times[0], end_time), "") for screen in screens], times

    def _cache_function(self, function: Callable, overrides_key: frozenset) -> Callable:
        """Return `function`, with its results cached by its arguments and `overrides_key`."""

        def call_once(*arguments, **keywords):
            key = function, overrides_key, make_key(arguments), make_key(sorted(keywords.items()))
            if key not in self._results:
                self._results[key] = function(*arguments, **keywords)
            result = self._results[key]
            return list(result) if isinstance(result, list) else result  # Callers extend lists.

        return call_once


def select_overrides(overrides: Overrides, prefixes: tuple[str, ...]) -> frozenset:
    """Return the (name, value) items whose name starts with one of `prefixes`, as a cache key."""
    return frozenset(item for item in overrides.items() if item[0].startswith(prefixes))


def build_parameters(overrides: Overrides) -> AnalysisParameters:
    """Return the default parameters with `overrides`. An unknown name raises an exception."""
    parameters = DEFAULT_ANALYSIS_PARAMETERS
    for name, value in overrides.items():
        group_name, field_name = name.split(".")
        group = replace(getattr(parameters, group_name), **{field_name: value})
        parameters = replace(parameters, **{group_name: group})
    return parameters


def make_key(value: object) -> object:
    """Return a hashable digest of an argument, or None for the objects that only hold parameters or pages.

    A `LumaPyramid` keeps its digest in a new attribute, `cache_key`.
    """
    match value:
        case LumaPyramid():
            if not hasattr(value, "cache_key"):
                value.cache_key = make_key(value.luma)
            return value.cache_key
        case np.ndarray():
            return value.shape, zlib.crc32(np.ascontiguousarray(value))
        case Placement():
            return value.corners.tobytes(), value.lens
        case list() | tuple() | range():
            return tuple(map(make_key, value))
        case int() | float() | str() | np.number():
            return value
    return None


@contextmanager
def record_parameter_reads() -> Iterator[set[str]]:
    """Yield a set that receives the "group.field" name of each parameter that is read."""
    names = set()

    def make_getter(group_name: str) -> Callable:
        """Return a `__getattribute__` for one parameter group, which adds each name to `names`."""

        def get_attribute(group: object, field_name: str) -> object:
            names.add(f"{group_name}.{field_name}")
            return object.__getattribute__(group, field_name)

        return get_attribute

    with ExitStack() as patches:
        patch_getter = partial(patch.object, attribute="__getattribute__")
        for group in fields(AnalysisParameters):
            patches.enter_context(patch_getter(group.default_factory, new=make_getter(group.name)))
        yield names
