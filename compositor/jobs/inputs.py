"""The input files of a job, which are opened lazily by whichever process needs them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from compositor.core.errors import InputError
from compositor.core.input_files import compute_fingerprint, compute_fingerprint_or_empty, list_images
from compositor.core.time_range import FULL_RANGE, TimeRange
from compositor.deck.collection import DeckCollection
from compositor.imaging.geometry import Point
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Plan
from compositor.plan.storage import load_plan
from compositor.transcript.sources.discovery import find_sidecar_captions, get_transcript_path

Paths = tuple[Path, ...]
StrPath = str | Path
StrPaths = StrPath | Sequence[StrPath]
"""One path or several, as the public API accepts them."""


@dataclass(frozen=True)
class JobInputs:
    """The paths of a recording and its decks, with readers and fingerprints that are created on first use.

    A fingerprint is a digest of a file's content, from `compute_fingerprint`.
    """

    video_paths: Paths  # The consecutive files of one recording.
    deck_paths: Paths
    time_range: TimeRange = FULL_RANGE
    captions_path: Path | None = None  # Overrides sidecar and embedded captions.
    screen_hint: tuple[Point, ...] = ()  # One point inside the screen, or its four corners, in frame pixels.

    @cached_property
    def video(self) -> VideoReader:
        """The recording, limited to `time_range`."""
        return VideoReader(self.video_paths, self.time_range)

    @cached_property
    def full_video(self) -> VideoReader:
        """The entire recording, for measuring spans that extend beyond `time_range`."""
        return self.video if self.time_range == FULL_RANGE else VideoReader(self.video_paths)

    @cached_property
    def decks(self) -> DeckCollection:
        return DeckCollection(self.deck_paths)

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        """The recording's fingerprint, followed by each deck's."""
        _ = self._initial_video_sizes  # Records the sizes that belong to this fingerprint.
        return compute_fingerprint(*self.video_paths), *map(compute_fingerprint, self.deck_paths)

    @cached_property
    def caption_paths(self) -> list[Path]:
        """The caption files that a job may read: `captions_path`, or else those beside the recording."""
        if self.captions_path:
            return [self.captions_path]
        video_path = self.video_paths[0]
        transcript_path = get_transcript_path(video_path, video_path.parent)
        return [*find_sidecar_captions(video_path), *([transcript_path] if transcript_path.is_file() else [])]

    @property
    def all_fingerprints(self) -> tuple[str, ...]:
        """`fingerprints`, followed by those of `caption_paths`."""
        return *self.fingerprints, *map(compute_fingerprint_or_empty, self.caption_paths)

    @property
    def all_paths(self) -> list[Path]:
        """Every input path, including captions and the images of a deck that is a directory."""
        image_paths = (image for path in self.deck_paths if path.is_dir() for image in list_images(path))
        return [*self.video_paths, *self.deck_paths, *image_paths, *self.caption_paths]

    @cached_property
    def _initial_video_sizes(self) -> list[int]:
        """Each video file's size in bytes at first use, which is no later than its fingerprint."""
        return _get_file_sizes(self.video_paths)

    def has_video_size_changed(self) -> bool:
        """Return whether a video file's size in bytes has changed since `fingerprints` was computed.

        This is faster than `require_unchanged`.
        """
        return self._initial_video_sizes != _get_file_sizes(self.video_paths)

    def require_unchanged(self) -> None:
        """Raise InputError if the recording no longer has its fingerprint.

        A file on a disconnected drive decodes like a damaged recording, and that result must not be cached.
        """
        if compute_fingerprint(*self.video_paths) != self.fingerprints[0]:
            raise InputError(f"{self.video_paths[0]} changed while it was read: run the command again")

    def get_mismatch_reason(self, plan: Plan) -> str:
        """Return an error message if `plan` was made for other inputs, and otherwise an empty string."""
        if len(self.deck_paths) != len(plan.decks):
            return (
                f"the plan was made for {len(plan.decks)} deck(s), not {len(self.deck_paths)}: "
                "pass them all, in the same order"
            )
        for path in (*self.video_paths, *self.deck_paths):
            if not path.exists():
                return f"the plan's input {path} is missing: pass the video and decks along with the plan"
        expected_fingerprints = plan.video.fingerprint, *(deck.fingerprint for deck in plan.decks)
        paths = self.video_paths[0], *self.deck_paths
        for path, actual, expected in zip(paths, self.fingerprints, expected_fingerprints, strict=True):
            if actual != expected:
                return f"{path} is not the file that the plan was made for: use that file or analyze again"
        return ""

    def relocate_plan(self, plan: Plan) -> Plan:
        """Return `plan` with its video and deck paths replaced by the absolute paths of these inputs."""
        first_path, *other_paths = resolve_paths(self.video_paths)
        video = replace(plan.video, path=first_path, continued_in=tuple(other_paths))
        decks = tuple(
            replace(deck, path=path)
            for deck, path in zip(plan.decks, resolve_paths(self.deck_paths), strict=True)
        )
        return replace(plan, video=video, decks=decks)


def to_paths(paths: StrPaths) -> Paths:
    """Convert one path or a sequence of paths to a tuple of `Path`."""
    return (Path(paths),) if isinstance(paths, str | Path) else tuple(map(Path, paths))


def to_optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def resolve_paths(paths: Paths) -> Paths:
    return tuple(path.resolve() for path in paths)


def resolve_plan(plan: Plan | StrPath) -> tuple[Plan, Paths]:
    """Return `plan`, loaded if it is a path, and a tuple with that path, which no output may replace.

    The tuple is empty if `plan` is already a `Plan`.
    """
    return (plan, ()) if isinstance(plan, Plan) else (load_plan(plan), (Path(plan),))


def get_plan_inputs(plan: Plan, video: StrPaths | None = None, decks: StrPaths = ()) -> JobInputs:
    """Return the unopened inputs of `plan`. `video` and `decks` override the paths that it records."""
    return JobInputs(
        to_paths(video or (plan.video.path, *plan.video.continued_in)),
        to_paths(decks or [deck.path for deck in plan.decks]),
    )


def require_matching_inputs(inputs: JobInputs, plan: Plan) -> None:
    """Raise InputError unless `inputs` are the files that `plan` was made for."""
    if reason := inputs.get_mismatch_reason(plan):
        raise InputError(reason)


def _get_file_sizes(paths: Paths) -> list[int]:
    """Return each file's size in bytes, or -1 if it is missing."""
    return [path.stat().st_size if os.path.isfile(path) else -1 for path in paths]
