"""Sidecar captions that need an encoding, a time origin or a repair, in each job that reads them."""

from pathlib import Path

import numpy as np
import pytest
from support.media_fixtures import write_recording
from support.synthetic_transcript import build_slide_contents, format_srt, generate_pages, generate_transcript

import compositor
from compositor.cli.main import main
from compositor.deck.generator import write_deck
from compositor.transcript.cues import Cue

PAGES = generate_pages(3)
EXPECTED_STARTS = pytest.approx([0, 3, 6], abs=0.5)  # To within one sentence.
ENCODING_FLAGS = ["--captions-encoding", "windows-1252"]


@pytest.fixture(autouse=True)
def screenless_talk(tmp_path, monkeypatch):
    """Change to a directory whose talk.srt is Windows-1252, starts at 01:00:00, and has a reversed cue."""
    monkeypatch.chdir(tmp_path)
    write_deck(Path("talk.pdf"), build_slide_contents(PAGES))
    write_recording(Path("talk.mp4"), np.zeros((9, 90, 160, 3), np.uint8), frame_rate=1)
    cues = [
        Cue(3600 + cue.start, 3600 + cue.end, f"théorème {cue.text}")
        for cue in generate_transcript(PAGES, sentence_seconds=0.5)
    ]
    cues[6] = cues[6]._replace(end=3600)
    Path("talk.srt").write_text(format_srt(cues), encoding="cp1252")


def list_chapter_starts(plan_path):
    return [chapter.start for chapter in compositor.load_plan(plan_path).chapters]


def test_analyze_blames_captions_and_not_deck_when_they_are_unreadable():
    with pytest.raises(compositor.NoMatchError, match=r"talk\.srt .* --captions-encoding") as error:
        compositor.analyze("talk.mp4", "talk.pdf")
    assert "deck" not in str(error.value).replace(str(Path.cwd()), "")


def test_analyze_derives_chapters_and_notes_repairs_when_encoding_is_named(capsys):
    assert main(["analyze", "talk.mp4", "talk.pdf", "-o", "plan.json", *ENCODING_FLAGS]) == 0
    assert list_chapter_starts("plan.json") == EXPECTED_STARTS
    report = capsys.readouterr().out
    assert "invalid times in 1 of 18 captions" in report
    assert "timecode 1:00:00.0" in report


def test_batch_analyzes_again_when_captions_encoding_changes():
    arguments = ["batch", ".", "-o", "out", "--preset", "chapters-only", "--allow-no-match"]
    assert main(arguments) == 0
    assert list_chapter_starts("out/talk.plan.json") != EXPECTED_STARTS
    assert main([*arguments, *ENCODING_FLAGS]) == 0
    assert list_chapter_starts("out/talk.plan.json") == EXPECTED_STARTS


@pytest.mark.parametrize("source", ["talk.srt", "talk.mp4"])
def test_match_returns_times_in_video_when_encoding_is_named(source):
    result = compositor.match("talk.pdf", source, captions_encoding="windows-1252")
    assert [snippet.start for page in result.pages for snippet in page.snippets] == EXPECTED_STARTS
    assert len(result.notes) == 2


def test_match_player_has_accents_when_encoding_is_named():
    assert main(["match", "talk.pdf", "talk.srt", "-o", "out.html", *ENCODING_FLAGS]) == 0
    assert "théorème" in Path("out.html").read_text(encoding="utf-8")


def test_analyze_reads_named_captions_in_named_encoding():
    options = compositor.Options(captions_encoding="windows-1252")
    Path("talk.srt").rename("words.srt")
    compositor.analyze("talk.mp4", "talk.pdf", "plan.json", captions="words.srt", options=options)
    assert list_chapter_starts("plan.json") == EXPECTED_STARTS
