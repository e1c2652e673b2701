"""The `export` command."""

from pathlib import Path

import pytest

from compositor.cli.main import main


@pytest.mark.parametrize(
    "export_format", ["vtt", "ffmetadata", "otio", "fcpxml", "resolve", "nuke", "after-effects"]
)
def test_export_reports_output_that_contains_no_absolute_path(workspace, capsys, export_format):
    assert main(["export", "plan.json", "--to", export_format, "-o", "out"]) == 0
    assert capsys.readouterr().out.startswith("Wrote out\n")
    assert workspace.parent.name not in Path("out").read_text()


def test_export_links_another_video_when_moved_recording_is_given(workspace, lecture, capsys):
    Path("talk.mp4").rename("moved.mp4")
    Path("enhanced.mp4").write_bytes(lecture.output_path.read_bytes())
    argv = ["export", "plan.json", "--to", "otio", "-o", "t.otio", "--link", "enhanced.mp4"]
    assert main(argv) == 1
    assert "talk.mp4 is missing" in capsys.readouterr().err
    assert main([*argv, "--video", "moved.mp4"]) == 0
    assert '"target_url": "enhanced.mp4"' in Path("t.otio").read_text()


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--to youtube -o c.txt", "YouTube needs 3 chapters"),
        ("--to vtt -o plan.json --overwrite", "also an input"),
        ("--to vtt -o talk.mp4 --overwrite", "also an input"),
        ("--to vtt -o other.pdf", "already exists"),
        ("--to vtt -o missing/c.vtt", "cannot write"),
        ("--to vtt -o c.vtt --all-pages", "only for player"),
        ("--to nuke -o p.nk --show-inferred", "omit it for nuke"),
        ("--to overlay -o o.mp4", "end the name with .mov"),
        ("--to otio -o t.otio --timecode 01:00:00;00", "drop-frame is for"),
        ("--to otio -o t.otio --deck other.pdf", "not the file that the plan was made for"),
        ("--to otio -o t.otio --link missing.mp4", "missing.mp4"),
        ("--to nuke -o p.nk --pin-screen 0", "no screen 0"),
        ("--to player -o p.html --captions missing.srt", "missing.srt"),
    ],
)
def test_export_prints_one_line_and_changes_no_file_when_input_is_invalid(
    workspace, capsys, flags, expected_message
):
    original_files = {path: path.read_bytes() for path in workspace.iterdir()}
    assert main(["export", "plan.json", *flags.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert {path: path.read_bytes() for path in workspace.iterdir()} == original_files


def test_export_player_has_transcript_when_captions_encoding_is_named(workspace, capsys):
    (workspace / "talk.srt").write_bytes("1\n01:00:01,000 --> 01:00:02,000\nLe théorème\n".encode("cp1252"))
    arguments = ["export", "plan.json", "--to", "player", "-o", "p.html"]
    assert main(arguments) == 1
    assert "--captions-encoding" in capsys.readouterr().err
    assert main([*arguments, "--captions-encoding", "windows-1252"]) == 0
    assert "was subtracted" in capsys.readouterr().out
    assert "Le théorème" in (workspace / "p.html").read_text(encoding="utf-8")
