"""The programs in examples/, run as scripts on the shared lecture."""

import runpy
import sys
from pathlib import Path

import pytest
from support.synthetic_lecture import compute_pixel_distance, decode_rgb_frames

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(workspace, monkeypatch, capsys):
    """Return a function that runs an example in the workspace and returns its standard output."""

    def run_script(script_name, *arguments):
        monkeypatch.setattr(sys, "argv", [script_name, *arguments])
        runpy.run_path(str(EXAMPLES_DIRECTORY / script_name), run_name="__main__")
        return capsys.readouterr().out

    return run_script


def test_render_and_export_writes_video_chapters_and_timeline(run_example, lecture):
    assert "chapters.vtt" in run_example("render_and_export.py", "talk.mp4", "deck.pdf", "output")
    expected_frame = decode_rgb_frames(lecture.output_path)[80]
    assert compute_pixel_distance(decode_rgb_frames("output/talk.mp4")[80], expected_frame).mean() < 3
    assert lecture.headings[1] in Path("output/chapters.vtt").read_text()
    assert '"target_url": "talk.mp4"' in Path("output/talk.otio").read_text()


def test_enhance_directory_prints_each_job(run_example):
    Path("talks").mkdir()
    Path("talk.mp4").rename("talks/talk.mp4")
    Path("deck.pdf").rename("talks/talk.pdf")
    assert run_example("enhance_directory.py", "talks", "enhanced") == "talk.mp4 done 87% enhanced\n"


def test_moviepy_excerpt_writes_enhanced_frames_with_fade_in(run_example, lecture):
    pytest.importorskip("moviepy")
    run_example("moviepy_excerpt.py", "talk.mp4", "deck.pdf", "7", "8", "excerpt.mp4")
    frames = decode_rgb_frames("excerpt.mp4")
    assert len(frames) == 10
    assert frames[0].max() < 5
    assert compute_pixel_distance(frames[8], decode_rgb_frames(lecture.output_path)[78]).mean() < 4
