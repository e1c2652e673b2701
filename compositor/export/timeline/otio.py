"""A timeline as OpenTimelineIO JSON, written without the OpenTimelineIO library."""

import json
from fractions import Fraction
from pathlib import Path

from compositor.core.paths import make_relative_url
from compositor.export.timeline.model import EditTimeline, SourceClip

type OtioObject = dict[str, object]


def format_otio(timeline: EditTimeline, output_directory: Path) -> str:
    """Return the OpenTimelineIO document of `timeline`, with media URLs relative to `output_directory`."""
    frame_rate = timeline.start_timecode.frame_rate
    has_audio = any(clip.metadata.channel_count for clip in timeline.clips)
    track_kinds = ["Video", "Audio"] if has_audio else ["Video"]
    clips = [_build_clip(clip, output_directory) for clip in timeline.clips]
    tracks = [_build_object("Track.1", name=kind, kind=kind, children=clips) for kind in track_kinds]
    markers = [
        _build_object(
            "Marker.2",
            name=marker.name,
            color="BLUE" if marker.is_chapter else "RED",
            marked_range=_build_time_range(marker.frame_index, marker.frame_count, frame_rate),
        )
        for marker in timeline.markers
    ]
    document = _build_object(
        "Timeline.1",
        name=timeline.name,
        global_start_time=_build_rational_time(timeline.start_timecode.frame_index, frame_rate),
        tracks=_build_object("Stack.1", name="tracks", children=tracks, markers=markers),
    )
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _build_clip(clip: SourceClip, output_directory: Path) -> OtioObject:
    """Build a clip and its media reference. Both ranges are in source timecode."""
    frame_rate = clip.start_timecode.frame_rate
    media_reference = _build_object(
        "ExternalReference.1",
        target_url=make_relative_url(clip.path, output_directory),
        available_range=_build_time_range(clip.start_timecode.frame_index, clip.frame_count, frame_rate),
    )
    source_range = _build_time_range(clip.in_timecode.frame_index, len(clip.source_range), frame_rate)
    return _build_object("Clip.1", name=clip.name, source_range=source_range, media_reference=media_reference)


def _build_time_range(start_frame_index: int, frame_count: int, frame_rate: Fraction) -> OtioObject:
    return _build_object(
        "TimeRange.1",
        start_time=_build_rational_time(start_frame_index, frame_rate),
        duration=_build_rational_time(frame_count, frame_rate),
    )


def _build_rational_time(frame_count: int, frame_rate: Fraction) -> OtioObject:
    return _build_object("RationalTime.1", rate=float(frame_rate), value=float(frame_count))


def _build_object(schema: str, /, **fields: object) -> OtioObject:
    return {"OTIO_SCHEMA": schema, **fields}
