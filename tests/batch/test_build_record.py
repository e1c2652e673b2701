"""Compatibility with the build records that earlier versions wrote."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

from compositor import Options, run_batch
from compositor.batch.build_record import BuildRecord, load_record
from compositor.core.input_files import compute_fingerprint
from compositor.deck.generator import SlideContent, write_deck

# Encoded by the record type of that commit, with placeholder fingerprints.
SAMPLE_PATH = Path(__file__).parent / "data" / "commit-62d1c57.job"


def test_load_record_reads_every_field_of_stored_sample(tmp_path):
    shutil.copy(SAMPLE_PATH, tmp_path / ".talk.mp4.job")

    record = load_record(tmp_path / "talk.mp4")

    assert record.input_fingerprints == ("a1" * 16, "b2" * 16)
    assert Options(**record.options) == Options(crf=23.0)
    assert record.plan_fingerprint == "c3" * 16
    assert record.analyzed_plan_fingerprint == "d4" * 16
    assert record.output_fingerprint == "e5" * 16
    assert record.pairing_key == "f6" * 12
    findings = record.findings
    assert (findings.confidence, findings.enhanced_share, findings.pages_never_seen) == (0.712, 0.875, 2)
    assert [(issue.screen, issue.start, issue.end, issue.reason) for issue in findings.doubts] == [
        (0, 2.4, 2.8, "the recording is damaged here"),
        (1, 5.5, 6.7, "no known slide"),
    ]
    assert len(findings.notes) == 1
    assert msgspec.to_builtins(record).keys() == json.loads(SAMPLE_PATH.read_bytes()).keys()


@pytest.mark.parametrize(
    ("recorded_values", "expected_names"),
    [
        ({}, set()),
        ({"lanes": 4, "crf": 20}, set()),
        ({"crf": 23.0, "skim": False}, {"crf", "skim"}),
        ({"option_of_newer_release": None}, {"option_of_newer_release"}),
    ],
)
def test_find_changed_options_ignores_lanes_and_includes_unknown_names(recorded_values, expected_names):
    record = msgspec.json.decode(SAMPLE_PATH.read_bytes(), type=BuildRecord)
    record = msgspec.structs.replace(record, options=recorded_values)
    assert record.find_changed_options(Options()) == expected_names


def test_run_batch_skips_job_when_stored_sample_matches_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("out").mkdir()
    write_recording("in/talk.mp4", generate_numbered_frames(3))
    write_deck(Path("in/talk.pdf"), [SlideContent("Graphs")])
    Path("out/talk.plan.json").write_text("the plan")
    Path("out/talk.mp4").write_text("the output")
    text = SAMPLE_PATH.read_text()
    paths = {"a1": "in/talk.mp4", "b2": "in/talk.pdf", "c3": "out/talk.plan.json", "e5": "out/talk.mp4"}
    for placeholder, path in paths.items():
        text = text.replace(placeholder * 16, compute_fingerprint(Path(path)))
    Path("out/.talk.mp4.job").write_text(text)

    (outcome,) = run_batch("in", "out", options=Options(crf=23.0)).jobs

    assert (outcome.status, outcome.findings.confidence) == ("skipped", 0.712)
    (job,) = json.loads(Path("out/batch-summary.json").read_text())["jobs"]
    assert job["doubts"] == json.loads(text)["findings"]["doubts"]
