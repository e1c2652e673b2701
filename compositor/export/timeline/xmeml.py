"""A timeline as XMEML, the XML of Final Cut Pro 7, which Premiere imports."""

from fractions import Fraction
from xml.etree.ElementTree import Element

from compositor.core.errors import InputError
from compositor.export.timeline.model import EditTimeline, SourceClip
from compositor.export.timeline.timecode import Timecode
from compositor.export.timeline.xml_elements import (
    add_text_elements,
    add_xml_element,
    format_xml_document,
    get_timecode_format,
)

VIDEO_CHANNEL = 0  # In the IDs of clip items. Audio channels count from 1.
NO_OUT_POINT = -1
SD_PIXEL_ASPECTS = {"NTSC-601": Fraction(10, 11), "PAL-601": Fraction(59, 54)}
MAX_SD_HEIGHT_PIXELS = 576
MAX_ASPECT_ERROR = 0.03  # Relative. An SD ratio may refer to 704 or to 720 pixels.
ANAMORPHIC_STRETCH = Fraction(4, 3)  # From a 4:3 to a 16:9 frame.


def format_xmeml(timeline: EditTimeline) -> str:
    """Return the XMEML document of `timeline`, with one video track and one track per audio channel.

    Raises:
        InputError: XMEML has no name for the pixel aspect ratio.
    """
    root = Element("xmeml", version="4")
    sequence = add_xml_element(root, "sequence", id="sequence-1")
    add_text_elements(sequence, name=timeline.name, duration=timeline.frame_count)
    _add_rate(sequence, timeline.start_timecode)
    _add_timecode(sequence, timeline.start_timecode)
    media = add_xml_element(sequence, "media")
    video = add_xml_element(media, "video")
    _add_sample_characteristics(add_xml_element(video, "format"), timeline)
    video_track = add_xml_element(video, "track")
    audio = add_xml_element(media, "audio")
    max_channel_count = max(clip.metadata.channel_count for clip in timeline.clips)
    audio_tracks = [add_xml_element(audio, "track") for _ in range(max_channel_count)]
    for clip_number, clip in enumerate(timeline.clips, 1):
        # Only the first reference to a file describes it. Later ones repeat its ID.
        file_element = _add_clip_item(video_track, clip, clip_number, VIDEO_CHANNEL).find("file")
        assert file_element is not None
        _add_file_description(file_element, clip, timeline)
        for channel, audio_track in enumerate(audio_tracks[: clip.metadata.channel_count], 1):
            clip_item = _add_clip_item(audio_track, clip, clip_number, channel)
            add_text_elements(
                add_xml_element(clip_item, "sourcetrack"), mediatype="audio", trackindex=channel
            )
    for marker in timeline.markers:
        out_point = NO_OUT_POINT if marker.is_chapter else marker.frame_index + marker.frame_count
        marker_element = add_xml_element(sequence, "marker")
        add_text_elements(marker_element, name=marker.name, comment="")
        _add_in_and_out_points(marker_element, marker.frame_index, out_point)
    return format_xml_document(root)


def _add_clip_item(track: Element, clip: SourceClip, clip_number: int, channel: int) -> Element:
    """Append one channel of `clip` to `track`, and return the new element.

    The video and audio items of a clip are linked, so that they move together. `channel` is `VIDEO_CHANNEL`,
    or an audio channel from 1. It and `clip_number` form the item's ID.
    """
    clip_item = add_xml_element(track, "clipitem", id=f"clip-{clip_number}-{channel}")
    add_text_elements(clip_item, name=clip.name, duration=clip.frame_count)
    _add_rate(clip_item, clip.start_timecode)
    add_text_elements(
        clip_item, start=clip.timeline_offset, end=clip.timeline_offset + len(clip.source_range)
    )
    _add_in_and_out_points(clip_item, clip.source_range.start, clip.source_range.stop)
    add_xml_element(clip_item, "file", id=f"file-{clip_number}")
    if clip.metadata.channel_count:
        for linked_channel in range(clip.metadata.channel_count + 1):
            link = add_xml_element(clip_item, "link")
            add_text_elements(link, linkclipref=f"clip-{clip_number}-{linked_channel}")
    return clip_item


def _add_file_description(file_element: Element, clip: SourceClip, timeline: EditTimeline) -> None:
    """Append the name, duration, URL, timecode and streams of the media file of `clip`."""
    add_text_elements(file_element, name=clip.name, duration=clip.frame_count)
    _add_rate(file_element, clip.start_timecode)
    # XMEML does not support relative paths.
    absolute_url = clip.path.resolve().as_uri().replace("file:///", "file://localhost/", 1)
    add_text_elements(file_element, pathurl=absolute_url)
    _add_timecode(file_element, clip.start_timecode)
    media = add_xml_element(file_element, "media")
    _add_sample_characteristics(add_xml_element(media, "video"), timeline)
    if clip.metadata.channel_count:
        add_text_elements(add_xml_element(media, "audio"), channelcount=clip.metadata.channel_count)


def _add_in_and_out_points(parent: Element, in_frame_index: int, out_frame_index: int) -> None:
    """Append `<in>` and `<out>`. `out_frame_index` is exclusive, or `NO_OUT_POINT`."""
    add_text_elements(parent, **{"in": in_frame_index, "out": out_frame_index})


def _add_rate(parent: Element, timecode: Timecode) -> None:
    """Append the frame rate of `timecode`, as an integer timebase and an NTSC flag."""
    ntsc = "FALSE" if timecode.frame_rate == timecode.timebase else "TRUE"
    add_text_elements(add_xml_element(parent, "rate"), timebase=timecode.timebase, ntsc=ntsc)


def _add_timecode(parent: Element, timecode: Timecode) -> None:
    element = add_xml_element(parent, "timecode")
    _add_rate(element, timecode)
    add_text_elements(
        element, string=timecode, frame=timecode.frame_index, displayformat=get_timecode_format(timecode)
    )


def _add_sample_characteristics(parent: Element, timeline: EditTimeline) -> None:
    """Append the frame rate, resolution and pixel aspect ratio of `timeline`."""
    width, height = timeline.frame_size
    element = add_xml_element(parent, "samplecharacteristics")
    _add_rate(element, timeline.start_timecode)
    add_text_elements(element, width=width, height=height)
    if not (pixel_aspect_name := _find_pixel_aspect_name(timeline.pixel_aspect, height)):
        numerator, denominator = timeline.pixel_aspect.as_integer_ratio()
        raise InputError(
            f"{timeline.clips[0].path} has a pixel aspect ratio of {numerator}:{denominator}, which the "
            "premiere format cannot state: use --to fcpxml, or --link a copy with square pixels"
        )
    name, is_anamorphic = pixel_aspect_name
    add_text_elements(element, anamorphic=str(is_anamorphic).upper(), pixelaspectratio=name)


def _find_pixel_aspect_name(pixel_aspect: Fraction, height: int) -> tuple[str, bool] | None:
    """Return XMEML's name and anamorphic flag for `pixel_aspect`, or None if it has no such name.

    `height` is the frame's, in pixels, and selects among the SD and HD names. XMEML has no numeric form.
    """
    ratio_by_name = {
        ("square", False): Fraction(1),
        ("HD-(960x720)" if height == 720 else "HD-(1440x1080)", False): Fraction(4, 3),
        ("HD-(1280x1080)", False): Fraction(3, 2),
    }
    for name, ratio in SD_PIXEL_ASPECTS.items() if height <= MAX_SD_HEIGHT_PIXELS else ():
        ratio_by_name |= {(name, False): ratio, (name, True): ratio * ANAMORPHIC_STRETCH}
    matches = (
        name for name, ratio in ratio_by_name.items() if abs(ratio / pixel_aspect - 1) < MAX_ASPECT_ERROR
    )
    return next(matches, None)
