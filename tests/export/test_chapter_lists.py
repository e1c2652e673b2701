"""Chapter lists as WebVTT, FFmpeg metadata and YouTube description text."""

import html
from itertools import accumulate, pairwise
from pathlib import Path
from string import ascii_lowercase

import av
import pytest
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from compositor.core.errors import InputError
from compositor.core.time_range import parse_time
from compositor.export.chapter_lists import ChapterRange, format_youtube_chapters
from compositor.jobs.export import export_plan
from compositor.plan.model import Chapter, DeckFile, Plan, Screen, Slide, Span, VideoFile

TITLES = ["a --> b <i> & c", "x=1; #2 \\", "Größe\n\n[CHAPTER]", "Auf\u200clage 最短"]
SINGLE_LINE_TITLES = [" ".join(title.split()) for title in TITLES]
START_TIMES = [0.0, 33.366667, 600.0, 3725.5]
DURATION_SECONDS = 4000.0


def make_plan(spans=(), analyzed_range=None):
    """Return a plan with four chapters. Its input files do not exist, because chapter lists need none."""
    return Plan(
        VideoFile(Path("missing.mp4"), "", (640, 360), DURATION_SECONDS, analysed=analyzed_range),
        (DeckFile(Path("missing.pdf"), "", 9),),
        (Screen(spans),),
        tuple(map(Chapter, START_TIMES, TITLES, strict=True)),
    )


def format_youtube_list(*durations):
    """Format consecutive chapters with the titles a, b, c... and these durations in seconds."""
    time_ranges = pairwise(accumulate(durations, initial=0))
    return format_youtube_chapters(
        [ChapterRange(start, end, ascii_lowercase[index]) for index, (start, end) in enumerate(time_ranges)]
    )


def test_vtt_preserves_times_and_titles(tmp_path):
    path = export_plan(make_plan(), tmp_path / "chapters.vtt", "vtt").written
    cues = webvtt.read(path)
    assert path.read_text().startswith("WEBVTT - chapters\n")
    assert [cue.start for cue in cues] == ["00:00:00.000", "00:00:33.366", "00:10:00.000", "01:02:05.500"]
    assert cues[-1].end == "01:06:40.000"
    assert [html.unescape(cue.text) for cue in cues] == SINGLE_LINE_TITLES


def test_ffmetadata_preserves_times_and_titles(tmp_path):
    path = export_plan(make_plan(), tmp_path / "chapters.txt", "ffmetadata").written
    with av.open(str(path)) as container:
        chapters = container.chapters()
    assert [chapter["start"] for chapter in chapters] == [0, 33366, 600000, 3725500]
    assert [chapter["metadata"]["title"].strip() for chapter in chapters] == SINGLE_LINE_TITLES


def test_chapter_times_are_relative_to_range_start_when_plan_is_partial(tmp_path):
    path = export_plan(make_plan(analyzed_range=(100, 700)), tmp_path / "chapters.vtt", "vtt").written
    assert [(cue.start, cue.end) for cue in webvtt.read(path)] == [
        ("00:00:00.000", "00:08:20.000"),
        ("00:08:20.000", "00:10:00.000"),
    ]


def test_youtube_list_has_whole_second_timestamps_and_no_angle_brackets(tmp_path):
    text = export_plan(make_plan(), tmp_path / "chapters.txt", "youtube").written.read_text()
    assert [line.split()[0] for line in text.splitlines()] == ["0:00", "0:33", "10:00", "1:02:05"]
    assert not set(text) & set("<>")


def test_youtube_list_merges_short_chapters_and_keeps_starts_of_long_ones():
    assert format_youtube_list(3, 30, 4, 20, 15, 2) == "0:00 b\n0:37 d\n0:57 e\n"
    assert format_youtube_list(6, 7, 6, 6, 8, 6) == "0:00 b\n0:13 c\n0:25 e\n"


def test_youtube_list_raises_when_fewer_than_three_chapters_remain():
    with pytest.raises(InputError, match="YouTube needs 3 chapters"):
        format_youtube_list(60, 60, 9)


@given(st.lists(st.floats(0.1, 25), max_size=12))
def test_youtube_list_has_no_chapter_under_ten_seconds(inner_durations):
    durations = [20, *inner_durations, 20, 20]
    start_times = [parse_time(line.split()[0]) for line in format_youtube_list(*durations).splitlines()]
    assert start_times[0] == 0
    assert min(end - start for start, end in pairwise([*start_times, sum(durations)])) >= 10


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_inferred_chapters_are_exported_with_a_note_unless_confirmed(tmp_path, is_confirmed):
    spans = tuple(
        Span(start, end, "inferred", Slide(1, page_number), confirmed=is_confirmed)
        for page_number, (start, end) in enumerate(pairwise([*START_TIMES, DURATION_SECONDS]), 1)
    )
    result = export_plan(make_plan(spans), tmp_path / "inferred.vtt", "vtt")
    expected_text = export_plan(make_plan(), tmp_path / "expected.vtt", "vtt").written.read_text()
    assert result.written.read_text() == expected_text
    assert ["come from the transcript" in note for note in result.notes] == ([] if is_confirmed else [True])


def test_youtube_list_merges_chapters_when_description_would_be_too_long():
    chapters = [
        ChapterRange(30 * index, 30 * index + 30, f"{index} " + "\u010d" * 30) for index in range(100)
    ]
    text = format_youtube_chapters(chapters)
    assert len(text.encode()) <= 5000
    assert [parse_time(line.split()[0]) for line in text.splitlines()] == list(range(0, 3000, 60))


def test_youtube_list_raises_when_three_titles_exceed_description():
    with pytest.raises(InputError, match="exceed the 5000 bytes"):
        format_youtube_chapters([ChapterRange(start, start + 20, "x" * 2000) for start in (0, 20, 40)])
