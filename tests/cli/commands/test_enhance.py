"""The main command."""

import wave
from pathlib import Path

import pymupdf
import pytest
from support.synthetic_lecture import compute_pixel_distance, decode_rgb_frames

from compositor.cli.main import main


def read_files(directory):
    """Return the bytes of each file in `directory`, by path."""
    return {path: path.read_bytes() for path in directory.iterdir()}


def write_blank_deck(path, page_count, width_points):
    with pymupdf.open() as document:
        for _ in range(page_count):
            document.new_page(width=width_points)
        document.save(path)


def write_invalid_inputs(argv):
    """Write invalid inputs to the current directory. The oversized decks are written only if in `argv`."""
    Path("empty.mp4").touch()
    with pymupdf.open("deck.pdf") as document:
        document.save("locked.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="secret")
    Path("truncated.pdf").write_bytes(Path("deck.pdf").read_bytes()[:-900])
    Path("typo.toml").write_text('encoder_sped = "slow"')
    with wave.open("audio.wav", "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(800))
    if "long.pdf" in argv:
        write_blank_deck("long.pdf", page_count=2001, width_points=640)
    if "wide.pdf" in argv:
        write_blank_deck("wide.pdf", page_count=1, width_points=20_000)


def test_enhance_writes_video_and_plan_and_prints_summary(workspace, capsys):
    assert main(["talk.mp4", "deck.pdf", "-o", "a: 100%d.mp4"]) == 0
    assert Path("a: 100%d.mp4").is_file()
    assert Path("a: 100%d.plan.json").is_file()
    stdout, stderr = capsys.readouterr()
    assert "Enhanced: 87% of 0:09.5" in stdout
    assert "Pages never seen in deck.pdf: 6" in stdout
    assert stderr == ""  # Progress bars appear only on a terminal.


def test_enhance_renders_plan_when_inputs_were_renamed(workspace):
    Path("talk.mp4").rename("renamed.mp4")
    Path("out.mp4").write_text("old")
    assert main(["renamed.mp4", "deck.pdf", "--plan", "plan.json", "-o", "out.mp4", "--overwrite"]) == 0
    assert len(decode_rgb_frames("out.mp4")) == 95


def test_enhance_passes_video_through_when_no_match_is_allowed(workspace):
    flags = ["--allow-no-match", "--preset", "default", "--end", "1"]
    assert main(["talk.mp4", "other.pdf", "-o", "out.mp4", *flags]) == 0
    assert (
        compute_pixel_distance(decode_rgb_frames("out.mp4")[5], decode_rgb_frames("talk.mp4")[5]).mean() < 2
    )


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("missing.mp4 deck.pdf -o out.mp4", "does not exist"),
        ("empty.mp4 deck.pdf -o out.mp4", "is empty"),
        ("deck.pdf talk.mp4 -o out.mp4", "give the recording first"),
        ("talk.mp4 plan.json -o out.mp4", "PDF"),
        ("talk.mp4 locked.pdf -o out.mp4", "needs a password"),
        ("talk.mp4 deck.pdf -o empty.mp4", "--overwrite"),
        ("talk.mp4 deck.pdf -o talk.mp4 --overwrite", "also an input"),
        ("talk.mp4 deck.pdf -o out.mp4 --track deck.pdf --overwrite", "also an input"),
        ("talk.mp4 deck.pdf -o out.mp4 --track out.mp4", "two outputs"),
        ("talk.mp4 deck.pdf -o missing/out.mp4", "writable directory"),
        ("talk.mp4 deck.pdf -o out.avi", "end the name with .mp4"),
        ("talk.mp4 other.pdf -o out.mp4 --end 1", "does not seem to belong"),
        ("talk.mp4 other.pdf --plan plan.json -o out.mp4", "not the file that the plan was made for"),
        ("audio.wav deck.pdf -o out.mp4", "only audio"),
        ("talk.mp4 truncated.pdf -o out.mp4", "cut off"),
        ("talk.mp4 long.pdf -o out.mp4", "over the limit of 2000"),
        ("talk.mp4 wide.pdf -o out.mp4", "over 200 inches"),
        ("talk.mp4 empty.mp4 -o out.mp4", "is empty"),
        pytest.param(f"talk.mp4 deck.pdf -o {'n' * 300}.mp4", "too long", id="long output name"),
        ("talk.mp4 deck.pdf -o out.mp4 --preset typo.toml", "did you mean encoder_speed?"),
        ("talk.mp4 deck.pdf -o out.mp4 --preset typo.toml --track typo.toml --overwrite", "also an input"),
        ("talk.mp4 deck.pdf -o out.mp4 --start 1:00", "has no frame"),
        ("talk.mp4 deck.pdf -o out.mp4 --start 5 --end 2", "--end must be greater than --start"),
        ("deck.pdf deck.pdf --plan plan.json -o out.mp4", "not the file that the plan was made for"),
        ("--plan plan.json -o out.mp4 --track plan.json --overwrite", "also an input"),
    ],
)
def test_enhance_prints_one_line_and_changes_no_file_when_input_is_invalid(
    workspace, capsys, command_line, expected_message
):
    argv = command_line.split()
    write_invalid_inputs(argv)
    original_files = read_files(workspace)
    assert main(argv) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert read_files(workspace) == original_files
