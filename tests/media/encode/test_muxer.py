"""Tests of what is muxed with the video: audio, subtitles, tags and chapters."""

import av
import pytest
from support.media_fixtures import (
    find_click_times,
    generate_numbered_frames,
    read_frame_numbers,
    render_pass_through,
    write_recording,
)

from compositor.media.encode.subtitle_track import DEFAULT_ASS_HEADER, MILLISECOND_TIME_BASE
from compositor.plan.model import Chapter

TAGS = {"title": "Přednáška", "date": "2020", "location": "+50.0000+014.0000/", "comment": "Serial 4711"}


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.mp4"


def make_packet(stream, start_ms, duration_ms, data):
    packet = av.Packet(data)
    packet.stream = stream
    packet.time_base = MILLISECOND_TIME_BASE
    packet.is_keyframe = True
    packet.pts = start_ms
    packet.dts = start_ms
    packet.duration = duration_ms
    return packet


def add_subtitle_stream(output):
    stream = output.add_stream("subrip")
    stream.codec_context.subtitle_header = DEFAULT_ASS_HEADER
    stream.codec_context.time_base = MILLISECOND_TIME_BASE
    stream.metadata["language"] = "ces"
    return [
        make_packet(stream, 200, 900, "<i>Dobrý</i> den".encode()),
        make_packet(stream, 2000, 500, b"two\nlines"),
    ]


def read_cues(path):
    """Return the start in seconds and the text of each nonempty mov_text sample."""
    with av.open(str(path)) as container:
        return [
            (round(float(packet.pts * packet.time_base), 3), bytes(packet)[2:].decode())
            for packet in container.demux(container.streams.subtitles[0])
            if packet.size > 2
        ]


def read_chapters(path):
    with av.open(str(path)) as container:
        return [
            (float(chapter["start"] * chapter["time_base"]), chapter["metadata"]["title"])
            for chapter in container.chapters()
        ]


def test_muxer_converts_every_audio_track_to_aac_with_its_language_and_sync(tmp_path, output_path):
    audio_tracks = [("aac", "stereo", "eng"), ("ac3", "5.1", "ces"), ("pcm_s24le", "mono", "deu")]
    source_path = write_recording(
        tmp_path / "in.mkv", generate_numbered_frames(60), audio_tracks=audio_tracks
    )
    render_pass_through(source_path, output_path)
    with av.open(str(output_path)) as container:
        output_tracks = [
            (stream.codec_context.name, stream.codec_context.channels, stream.language)
            for stream in container.streams.audio
        ]
    assert output_tracks == [("aac", 2, "eng"), ("aac", 6, "ces"), ("aac", 1, "deu")]
    first_frame_time, _ = read_frame_numbers(output_path)[0]
    last_click_times = [find_click_times(output_path, index)[-1] - first_frame_time for index in range(3)]
    assert last_click_times == pytest.approx([2] * 3, abs=0.003)


def test_muxer_keeps_text_subtitles(tmp_path, output_path):
    source_path = write_recording(
        tmp_path / "in.mkv", generate_numbered_frames(75), add_streams=add_subtitle_stream
    )
    second_output_path = tmp_path / "second.mp4"
    render_pass_through(source_path, output_path)
    render_pass_through(output_path, second_output_path)
    assert (
        read_cues(output_path) == read_cues(second_output_path) == [(0.2, "Dobrý den"), (2.0, "two\nlines")]
    )
    with av.open(str(second_output_path)) as container:
        assert [stream.language for stream in container.streams.subtitles] == ["ces"]


def test_muxer_reports_track_when_output_format_does_not_support_it(tmp_path, output_path):
    def add_attachment(output):
        output.add_attachment("font.ttf", "font/ttf", b"glyphs")
        return []

    source_path = write_recording(
        tmp_path / "in.mkv", generate_numbered_frames(5), add_streams=add_attachment
    )
    (note,) = render_pass_through(source_path, output_path).summary.notes
    assert note.startswith("attachment track 1")


@pytest.mark.parametrize("keep_metadata", [False, True])
def test_muxer_keeps_location_device_and_telemetry_only_when_requested(tmp_path, output_path, keep_metadata):
    def add_telemetry_stream(output):
        stream = output.add_data_stream("bin_data")
        stream.time_base = MILLISECOND_TIME_BASE
        return [make_packet(stream, 0, 200, b"GPS5 latitude")]

    source_path = write_recording(
        tmp_path / "in.mp4", generate_numbered_frames(5), tags=TAGS, add_streams=add_telemetry_stream
    )
    notes = render_pass_through(source_path, output_path, keep_metadata=keep_metadata).summary.notes
    with av.open(str(output_path)) as container:
        assert [container.metadata.get(name) for name in ("title", "date")] == ["Přednáška", "2020"]
        assert ("location" in container.metadata) == keep_metadata
    assert (b"Serial 4711" in output_path.read_bytes()) == keep_metadata
    assert (b"GPS5 latitude" in output_path.read_bytes()) == keep_metadata
    assert len(notes) == (0 if keep_metadata else 1)


def test_muxer_keeps_timecode(tmp_path, output_path):
    tags = {"timecode": "10:20:30:04"}
    source_path = write_recording(tmp_path / "in.mov", generate_numbered_frames(5), tags=tags)
    assert render_pass_through(source_path, output_path).summary.notes == ()
    with av.open(str(output_path)) as container:
        assert container.streams.video[0].metadata["timecode"] == "10:20:30:04"


@pytest.mark.parametrize(
    ("chapter_count", "title"), [(300, "Slide"), (2, "ž講" * 200)], ids=["count", "title"]
)
def test_muxer_keeps_chapters_intact_when_they_exceed_nero_limits(
    tmp_path, output_path, chapter_count, title
):
    expected_chapters = [(index / 25, f"{title} {index}") for index in range(chapter_count)]
    source_path = write_recording(tmp_path / "in.mp4", generate_numbered_frames(300))
    render_pass_through(source_path, output_path, [Chapter(*fields) for fields in expected_chapters])
    assert read_chapters(output_path) == expected_chapters


def test_muxer_shifts_all_tracks_and_chapters_to_zero_when_output_is_excerpt(tmp_path, output_path):
    source_path = write_recording(
        tmp_path / "in.mkv",
        generate_numbered_frames(125),
        audio_tracks=[("aac", "mono", "eng"), ("flac", "mono", "eng")],
        add_streams=add_subtitle_stream,
    )
    chapters = [Chapter(0, "One"), Chapter(1.0, "Two"), Chapter(2.6, "Three"), Chapter(4.5, "Four")]
    render_pass_through(source_path, output_path, chapters, start=1.6, end=3.6)
    assert read_frame_numbers(output_path) == [(round(index / 25, 3), 40 + index) for index in range(50)]
    for track_index in range(2):
        assert find_click_times(output_path, track_index) == pytest.approx([0.4, 1.4], abs=0.003)
    assert read_cues(output_path) == [(0.4, "two\nlines")]
    assert read_chapters(output_path) == [(0, "Two"), (1, "Three")]
