"""Whole batches, run in a working directory that has the inputs under in/."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_lecture import generate_contents, hold_pages, make_deck, simulate_recording

import compositor
from compositor.batch.incremental import IncrementalBuild
from compositor.cli.main import main
from compositor.core.progress import Stage


@pytest.fixture(scope="module")
def talks_directory(tmp_path_factory):
    """Two different talks: a.mp4 with a.pdf, and b.mp4 with b.pdf."""
    directory = tmp_path_factory.mktemp("talks")
    for seed, stem in enumerate("ab"):
        first_page, second_page = make_deck(directory / f"{stem}.pdf", generate_contents(2, seed))
        simulate_recording(directory / f"{stem}.mp4", hold_pages((5, first_page), (5, second_page)))
    return directory


@pytest.fixture
def copy_inputs(talks_directory, tmp_path, monkeypatch):
    """A function that copies talk files: `a_mp4="x.mp4 y.mov"` copies a.mp4 to in/x.mp4 and in/y.mov."""
    monkeypatch.chdir(tmp_path)

    def copy_files(**destinations_by_source):
        for source_name, destinations in destinations_by_source.items():
            for destination in destinations.split():
                Path("in", destination).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(talks_directory / source_name.replace("_", "."), Path("in", destination))

    return copy_files


def run_for_outcomes(output_directory="out", **keywords):
    """Run a batch on in/, and return its outcomes by output path."""
    result = compositor.run_batch("in", output_directory, **keywords)
    return {outcome.output.as_posix(): outcome for outcome in result.jobs}


def run_for_statuses(output_directory="out", **keywords):
    return [outcome.status for outcome in run_for_outcomes(output_directory, **keywords).values()]


def list_visible_files(directory):
    paths = Path(directory).rglob("[!.]*")
    return {path.relative_to(directory).as_posix() for path in paths if path.is_file()}


def test_batch_command_pairs_mirrors_and_summarizes_when_one_job_fails(copy_inputs, capsys):
    copy_inputs(
        a_mp4="one/A.MP4 ._hidden.mp4",
        a_pdf="one/a.pdf two/wrong.pdf",
        b_mp4="two/camera.mp4",
        b_pdf="two/slides.pdf",
    )
    Path("in/two/bad\x1b.mov").write_text("no video")
    Path("in/two/bad.pdf").write_text("no deck")

    assert main(["batch", "in", "-o", "out"]) == 1

    job_outputs = {f"{stem}{suffix}" for stem in ("one/A", "two/camera") for suffix in (".mp4", ".plan.json")}
    assert list_visible_files("out") == job_outputs | {"batch-summary.json", "batch-summary.txt"}
    failed_job, *done_jobs = json.loads(Path("out/batch-summary.json").read_text())["jobs"]
    assert (failed_job["status"], failed_job["confidence"]) == ("failed", None)
    assert done_jobs[0]["confidence"] <= done_jobs[1]["confidence"]
    assert sorted(job["decks"] for job in done_jobs) == [["in/one/a.pdf"], ["in/two/slides.pdf"]]
    stdout, stderr = capsys.readouterr()
    assert "2 done, 1 failed" in stdout
    assert len(stderr.splitlines()) == 1
    cause = failed_job["message"].rpartition(": ")[2]
    assert (stdout + stderr).count(cause) == Path("out/batch-summary.txt").read_text().count(cause) == 1
    assert "\x1b" not in stdout + stderr + Path("out/batch-summary.txt").read_text()


def test_run_batch_repeats_job_only_when_inputs_plan_or_options_change(copy_inputs):
    copy_inputs(a_mp4="a.mp4", a_pdf="a.pdf")
    fractions = []
    assert run_for_statuses(progress=lambda stage, fraction: fractions.append(fraction)) == ["done"]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert run_for_statuses() == ["skipped"]
    assert run_for_outcomes()["out/a.mp4"].findings.enhanced_share == 1
    assert run_for_statuses(options=compositor.Options(lanes=3)) == ["skipped"]

    plan_path = Path("out/a.plan.json")
    corrected_plan = plan_path.read_text().replace('"Start"', '"Corrected"')
    plan_path.write_text(corrected_plan)
    assert run_for_statuses() == ["done"]
    assert run_for_statuses() == ["skipped"]
    assert b"Corrected" in Path("out/a.mp4").read_bytes()
    assert run_for_statuses(options=compositor.Options(crf=30)) == ["done"]
    assert plan_path.read_text() == corrected_plan

    copy_inputs(b_mp4="a.mp4", b_pdf="a.pdf")
    assert "is kept as" in run_for_outcomes()["out/a.mp4"].findings.notes[-1]
    assert [path.read_text() for path in Path("out").glob("a.plan.*.json")] == [corrected_plan]
    Path("out/a.mp4").unlink()
    assert run_for_statuses() == ["done"]


def test_run_batch_reuses_recorded_pairing_when_recording_has_captions(copy_inputs):
    copy_inputs(a_mp4="camera.mp4", a_pdf="slides.pdf")
    Path("in/camera.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nGood morning.\n")
    assert run_for_statuses() == ["done"]

    stages = []
    assert run_for_statuses(progress=lambda stage, fraction: stages.append(stage)) == ["skipped"]
    assert Stage.PAIRING_DECKS not in stages


def test_run_batch_replaces_unrecorded_output_and_invalid_plan_only_with_overwrite(copy_inputs):
    copy_inputs(a_mp4="a.mp4", a_pdf="a.pdf")
    Path("out").mkdir()
    Path("out/a.mp4").write_text("an edit")

    assert "--overwrite" in run_for_outcomes()["out/a.mp4"].message
    assert Path("out/a.mp4").read_text() == "an edit"
    Path("out/a.mp4").unlink()
    Path("out/a.plan.json").write_text("{,}")
    assert "not a valid plan" in run_for_outcomes()["out/a.mp4"].message

    Path("out/a.mp4").write_text("an edit")
    assert run_for_statuses(overwrite=True) == ["done"]
    assert [path.read_text() for path in Path("out").glob("a.plan.*.json")] == ["{,}"]


@pytest.mark.parametrize("output_directory", ["in", "in/out"])
def test_run_batch_ignores_earlier_outputs_in_source_directory(copy_inputs, output_directory):
    copy_inputs(a_mp4="a.mov", a_pdf="a.pdf")
    assert run_for_statuses(output_directory) == ["done"]
    assert run_for_statuses(output_directory) == ["skipped"]
    assert run_for_statuses("elsewhere", dry_run=True) == ["planned"]


@pytest.mark.parametrize(
    ("video_names", "output_directory", "expected_message"),
    [("a.mp4 A.mov", "out", "both"), ("a.mp4", "in", "also an input")],
)
def test_run_batch_raises_before_writing_when_paths_collide(
    copy_inputs, video_names, output_directory, expected_message
):
    copy_inputs(a_mp4=video_names, a_pdf="a.pdf")
    paths_before = set(Path().rglob("*"))

    with pytest.raises(compositor.OutputError, match=expected_message):
        run_for_outcomes(output_directory)

    assert set(Path().rglob("*")) == paths_before


def test_dry_run_reports_pairs_ties_and_unmatched_recordings_without_writing(copy_inputs):
    copy_inputs(a_mp4="tie/v.mp4", a_pdf="tie/x.pdf tie/y.pdf", b_mp4="videos/v.mp4", b_pdf="decks/z.pdf")
    write_recording("in/unmatched.mp4", generate_numbered_frames(5))

    outcomes = run_for_outcomes(dry_run=True)

    assert "a tie between in/tie/x.pdf and in/tie/y.pdf" in outcomes["out/tie/v.mp4"].message
    assert (
        "no readable deck matches unmatched.mp4: add unmatched.pdf" in outcomes["out/unmatched.mp4"].message
    )
    assert outcomes["out/videos/v.mp4"].decks == (Path("in/decks/z.pdf"),)
    assert not Path("out").exists()


def test_run_batch_uses_mov_suffix_when_encoder_is_prores(copy_inputs):
    copy_inputs(a_mp4="a.mp4", a_pdf="a.pdf")
    assert list(run_for_outcomes(dry_run=True, options=compositor.load_options("master"))) == ["out/a.mov"]


def test_run_batch_logs_traceback_and_continues_when_job_raises_unexpected_error(
    copy_inputs, monkeypatch, caplog
):
    def raise_unexpected_error(*arguments):
        raise ZeroDivisionError("simulated bug")

    monkeypatch.setattr(IncrementalBuild, "render", raise_unexpected_error)
    copy_inputs(a_mp4="a.mp4", a_pdf="a.pdf", b_mp4="b.mp4", b_pdf="b.pdf")

    outcomes = run_for_outcomes()

    assert [outcome.status for outcome in outcomes.values()] == ["failed", "failed"]
    assert "simulated bug" in outcomes["out/b.mp4"].message
    assert "in/b.mp4" in caplog.text
    assert caplog.text.count("in raise_unexpected_error") == 2


def test_batch_command_renders_each_job_once_when_two_processes_run(copy_inputs):
    copy_inputs(a_mp4="a.mp4", a_pdf="a.pdf", b_mp4="b.mp4", b_pdf="b.pdf")
    command = [sys.executable, "-m", "compositor", "batch", "in", "-o", "out"]

    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    stdout = "".join(process.communicate()[0] for process in processes)

    assert [process.returncode for process in processes] == [0, 0]
    assert stdout.count("Wrote out/a.mp4") == stdout.count("Wrote out/b.mp4") == 1
    assert run_for_statuses() == ["skipped"] * 2
    assert len(list_visible_files("out")) == 6
