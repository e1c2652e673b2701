"""The timeline formats, exported from one plan at 29.97 fps."""

import dataclasses
import re
from fractions import Fraction
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_lecture import generate_contents, make_deck

from compositor.core.input_files import compute_fingerprint
from compositor.export.timeline.model import EditTimeline
from compositor.export.timeline.xmeml import format_xmeml
from compositor.jobs.export import export_plan
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Chapter, DeckFile, Plan, Position, Screen, Slide, Span, VideoFile

NTSC_RATE = Fraction(30000, 1001)
CAMERA_TIMECODE = "00:00:59;28"
CAMERA_START_FRAME = 1798  # The frame index of CAMERA_TIMECODE.
CHAPTER_FRAMES = [0, 1, 31, 107_893]
CHAPTER_TITLES = ["One", "A <b> & | c", "Größe\x0b", "Late"]
FRAME_COUNT = 108_000
CORNERS = ((10, 5), (80, 8), (78, 50), (12, 55))


def get_frame_time(frame_index):
    """Return the time of a frame in seconds, rounded as in a plan."""
    return round(float(frame_index / NTSC_RATE), 6)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """Return a plan of one hour with a static and a moving span. Its video has only the first 30 frames."""
    directory = tmp_path_factory.mktemp("timelines")
    video_path = write_recording(
        directory / "b #1 é.mov",
        generate_numbered_frames(30),
        frame_rate=NTSC_RATE,
        tags={"timecode": CAMERA_TIMECODE},
        audio_tracks=[("aac", "stereo", "eng")],
    )
    deck_path = directory / "deck.pdf"
    make_deck(deck_path, generate_contents(2))
    camera_path = ((get_frame_time(31), *[0] * 8), (get_frame_time(41), *[10, -5] * 4))
    moving_position = Position(CORNERS, path=camera_path)
    spans = (
        Span(get_frame_time(1), get_frame_time(20), "slide", Slide(1, 1), Position(CORNERS)),
        Span(get_frame_time(31), get_frame_time(61), "slide", Slide(1, 2), moving_position, confidence=0.5),
    )
    return Plan(
        VideoFile(video_path, compute_fingerprint(video_path), (96, 64), get_frame_time(FRAME_COUNT)),
        (DeckFile(deck_path, compute_fingerprint(deck_path), 2),),
        (Screen(spans),),
        tuple(map(Chapter, map(get_frame_time, CHAPTER_FRAMES), CHAPTER_TITLES, strict=True)),
    )


def export_file(plan, export_format, **keywords):
    """Export `plan` next to its video, and return the path of the output."""
    output_path = plan.video.path.with_name(f"out.{export_format}")
    return export_plan(plan, output_path, export_format, overwrite=True, **keywords).written


@pytest.mark.parametrize(("export_format", "adapter"), [("otio", "otio_json"), ("premiere", "fcp_xml")])
@pytest.mark.parametrize(
    ("timecode", "expected_start_frame"),
    [(None, CAMERA_START_FRAME), ("01:00:00;00", 107_892), ("01:00:00:00", 108_000)],
)
def test_timeline_has_exact_markers_and_clip_when_read_by_opentimelineio(
    otio, plan, export_format, adapter, timecode, expected_start_frame
):
    timeline = otio.adapters.read_from_file(str(export_file(plan, export_format, timecode=timecode)), adapter)
    markers = [(marker.marked_range.start_time.value, marker.name) for marker in timeline.tracks.markers]
    assert markers.pop(3) == (31, "Check: page 2 of deck 1 matches only in part")
    assert markers == list(zip(CHAPTER_FRAMES, map(str.strip, CHAPTER_TITLES), strict=True))
    assert timeline.global_start_time.value == expected_start_frame
    assert timeline.global_start_time.rate == float(NTSC_RATE)
    (clip,) = timeline.video_tracks()[0]
    assert clip.source_range.start_time.value == CAMERA_START_FRAME
    assert clip.source_range.duration.value == FRAME_COUNT
    assert clip.media_reference.target_url.endswith("b%20%231%20%C3%A9.mov")
    assert timeline.audio_tracks()[0].duration().value == FRAME_COUNT


def test_timeline_has_chapter_and_issue_markers_when_span_is_inferred(otio, plan):
    inferred_span = Span(get_frame_time(31), get_frame_time(61), "inferred", Slide(1, 2))
    inferred_plan = replace(plan, screens=(Screen((inferred_span,)),))
    markers = otio.adapters.read_from_file(str(export_file(inferred_plan, "otio"))).tracks.markers
    assert [marker.name for marker in markers if marker.marked_range.start_time.value == 31] == [
        "Größe",
        "Check: no screen is in shot: the chapters come from the words",
    ]


def test_timeline_has_analyzed_range_of_each_file_when_recording_is_split(otio, plan):
    video_path = plan.video.path
    split_video = replace(
        plan.video,
        fingerprint=compute_fingerprint(video_path, video_path),
        continued_in=(video_path,),
        analysed=(get_frame_time(10), get_frame_time(50)),
    )
    timeline = otio.adapters.read_from_file(str(export_file(replace(plan, video=split_video), "otio")))
    source_ranges = [
        (clip.source_range.start_time.value - CAMERA_START_FRAME, clip.source_range.duration.value)
        for clip in timeline.video_tracks()[0]
    ]
    assert source_ranges == [(10, 20), (0, 20)]
    assert timeline.global_start_time.value == CAMERA_START_FRAME + 10
    assert [marker.marked_range.start_time.value for marker in timeline.tracks.markers] == [0, 21, 21]


def test_fcpxml_times_are_whole_frames_in_source_timecode(plan):
    document = ElementTree.parse(export_file(plan, "fcpxml", timecode="01:00:00;00"))

    def read_frames(tag, attribute):
        return [Fraction(element.get(attribute)[:-1]) * NTSC_RATE for element in document.iter(tag)]

    assert read_frames("format", "frameDuration") == [1]
    assert read_frames("sequence", "tcStart") == read_frames("asset-clip", "offset") == [107_892]
    assert read_frames("asset", "start") == read_frames("asset-clip", "start") == [CAMERA_START_FRAME]
    assert read_frames("chapter-marker", "start") == [CAMERA_START_FRAME + index for index in CHAPTER_FRAMES]
    assert read_frames("marker", "start") == [CAMERA_START_FRAME + 31]
    assert document.find(".//chapter-marker[2]").get("value") == CHAPTER_TITLES[1]
    assert document.find(".//sequence").get("tcFormat") == "DF"
    assert document.find(".//media-rep").get("src") == "./b%20%231%20%C3%A9.mov"


def test_marker_edl_has_one_marker_per_frame_in_camera_timecode(plan):
    text = export_file(plan, "resolve").read_text()
    events = re.findall(
        r"(?m)^\d{3}  001 +V +C +\S+ \S+ (\S+) \S+ *\n \|C:ResolveColor(\w+) \|M:[^|]+ \|D:\d+$", text
    )
    assert "FCM: DROP FRAME" in text
    assert events == [
        ("00:00:59;28", "Blue"),
        ("00:00:59;29", "Blue"),
        ("00:01:01;01", "Blue"),
        ("00:01:01;02", "Red"),
        ("01:00:59;29", "Blue"),
    ]


@pytest.mark.parametrize(
    ("size", "pixel_aspect", "expected"),
    [
        ((1920, 1080), Fraction(1), ("square", "FALSE")),
        ((720, 576), Fraction(16, 15), ("PAL-601", "FALSE")),
        ((720, 576), Fraction(64, 45), ("PAL-601", "TRUE")),
        ((720, 480), Fraction(8, 9), ("NTSC-601", "FALSE")),
        ((720, 480), Fraction(32, 27), ("NTSC-601", "TRUE")),
        ((1440, 1080), Fraction(4, 3), ("HD-(1440x1080)", "FALSE")),
        ((960, 720), Fraction(4, 3), ("HD-(960x720)", "FALSE")),
    ],
)
def test_xmeml_names_pixel_aspect_ratio_of_sequence_and_clip(plan, size, pixel_aspect, expected):
    timeline = EditTimeline.from_plan(plan, VideoReader(plan.video.path), None, None)
    root = ElementTree.fromstring(
        format_xmeml(dataclasses.replace(timeline, frame_size=size, pixel_aspect=pixel_aspect))
    )
    formats = root.iter("samplecharacteristics")
    assert [(item.findtext("pixelaspectratio"), item.findtext("anamorphic")) for item in formats] == [
        expected
    ] * 2
