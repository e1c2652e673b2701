"""A timeline as FCPXML 1.9, for Final Cut Pro."""

from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element

from compositor.core.paths import make_relative_url
from compositor.export.timeline.model import EditTimeline, SourceClip
from compositor.export.timeline.xml_elements import add_xml_element, format_xml_document, get_timecode_format

FORMAT_RESOURCE_ID = "r0"


def format_fcpxml(timeline: EditTimeline, output_directory: Path) -> str:
    """Return the FCPXML document of `timeline`, with media URLs relative to `output_directory`."""
    frame_rate = timeline.start_timecode.frame_rate
    root = Element("fcpxml", version="1.9")
    resources = add_xml_element(root, "resources")
    _add_format(resources, timeline)
    library = add_xml_element(root, "library")
    event = add_xml_element(library, "event", name=timeline.name)
    project = add_xml_element(event, "project", name=timeline.name)
    sequence = add_xml_element(
        project,
        "sequence",
        format=FORMAT_RESOURCE_ID,
        duration=_format_rational_time(timeline.frame_count, frame_rate),
        tcStart=_format_rational_time(timeline.start_timecode.frame_index, frame_rate),
        tcFormat=get_timecode_format(timeline.start_timecode),
    )
    spine = add_xml_element(sequence, "spine")
    for clip_number, clip in enumerate(timeline.clips, 1):
        asset_id = f"r{clip_number}"
        _add_asset(resources, clip, asset_id, output_directory)
        _add_asset_clip(spine, clip, asset_id, timeline)
    return format_xml_document(root)


def _add_format(resources: Element, timeline: EditTimeline) -> None:
    """Append the resource with the frame duration, resolution and pixel aspect ratio of `timeline`."""
    width, height = timeline.frame_size
    aspect = timeline.pixel_aspect
    aspect_attributes = {} if aspect == 1 else {"paspH": aspect.numerator, "paspV": aspect.denominator}
    add_xml_element(
        resources,
        "format",
        id=FORMAT_RESOURCE_ID,
        frameDuration=_format_rational_time(1, timeline.start_timecode.frame_rate),
        width=width,
        height=height,
        **aspect_attributes,
    )


def _add_asset(resources: Element, clip: SourceClip, asset_id: str, output_directory: Path) -> None:
    """Append the resource that describes the media file of `clip`."""
    frame_rate = clip.start_timecode.frame_rate
    audio_attributes = {
        "hasAudio": 1,
        "audioChannels": clip.metadata.channel_count,
        "audioRate": clip.metadata.sample_rate,
    }
    asset = add_xml_element(
        resources,
        "asset",
        id=asset_id,
        name=clip.name,
        start=_format_rational_time(clip.start_timecode.frame_index, frame_rate),
        duration=_format_rational_time(clip.frame_count, frame_rate),
        hasVideo=1,
        format=FORMAT_RESOURCE_ID,
        **(audio_attributes if clip.metadata.channel_count else {}),
    )
    media_url = "./" + make_relative_url(clip.path, output_directory)
    add_xml_element(asset, "media-rep", kind="original-media", src=media_url)


def _add_asset_clip(spine: Element, clip: SourceClip, asset_id: str, timeline: EditTimeline) -> None:
    """Append `clip` to `spine`, with the markers of `timeline` that start within it.

    FCPXML markers belong to a clip and use its source timecode.
    """
    frame_rate = timeline.start_timecode.frame_rate
    in_frame_index = clip.in_timecode.frame_index
    asset_clip = add_xml_element(
        spine,
        "asset-clip",
        ref=asset_id,
        name=clip.name,
        offset=_format_rational_time(timeline.start_timecode.frame_index + clip.timeline_offset, frame_rate),
        start=_format_rational_time(in_frame_index, frame_rate),
        duration=_format_rational_time(len(clip.source_range), frame_rate),
        tcFormat=get_timecode_format(clip.start_timecode),
    )
    for marker in timeline.markers:
        offset_frames = marker.frame_index - clip.timeline_offset
        if not 0 <= offset_frames < len(clip.source_range):
            continue
        # The `completed` attribute makes a marker a to-do item.
        todo_attributes = {} if marker.is_chapter else {"completed": 0}
        add_xml_element(
            asset_clip,
            "chapter-marker" if marker.is_chapter else "marker",
            start=_format_rational_time(in_frame_index + offset_frames, frame_rate),
            duration=_format_rational_time(1, frame_rate),
            value=marker.name,
            **todo_attributes,
        )


def _format_rational_time(frame_count: int, frame_rate: Fraction) -> str:
    """Format the duration of `frame_count` frames as rational seconds, such as "1001/30000s"."""
    return f"{frame_count * frame_rate.denominator}/{frame_rate.numerator}s"
