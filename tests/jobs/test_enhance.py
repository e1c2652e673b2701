"""What a job does with the plan that it replaces, and what it reports. Its analysis is a stored result."""

import csv
import errno
import json
from pathlib import Path

import msgspec
import pytest

import compositor
from compositor.cli.report import format_report
from compositor.jobs import enhance
from compositor.jobs.analyze import AnalysisResult
from compositor.plan.backup import write_backup
from compositor.plan.model import Chapter, Screen, Slide, Span
from compositor.review.document import PlanDocument
from compositor.review.edits import SplitSpan

PLAN_PATH = Path("plan.json")


@pytest.fixture
def run_analysis(workspace, monkeypatch):
    """A function that replaces plan.json by an analysis, whose result is that plan with the given fields."""
    plan = compositor.load_plan(PLAN_PATH)

    def run_analysis(keywords=None, **plan_fields):
        analysis = AnalysisResult(msgspec.structs.replace(plan, **plan_fields), [0.0], [], [], [])
        monkeypatch.setattr(enhance, "analyze_recording", lambda *arguments: analysis)
        return compositor.analyze("talk.mp4", "deck.pdf", PLAN_PATH, overwrite=True, **(keywords or {}))

    return run_analysis


def edit_plan_file(edit_document):
    """Apply `edit_document` to the parsed plan.json, write it in another format, and return the text."""
    document = json.loads(PLAN_PATH.read_text())
    edit_document(document)
    text = json.dumps(document, sort_keys=True).replace(".0,", ",")
    PLAN_PATH.write_text(text)
    return text


def read_backups():
    return [path.read_text() for path in Path().glob("plan.*.json")]


def test_analyze_makes_no_backup_when_previous_plan_is_unedited(run_analysis):
    result = run_analysis(chapters=(Chapter(0, "Another analysis"),))
    assert compositor.load_plan(PLAN_PATH).chapters == (Chapter(0, "Another analysis"),)
    assert (read_backups(), result.summary.notes) == ([], ())


def test_analyze_applies_manual_edits_and_backs_up_their_file_once(lecture, run_analysis):
    def edit_document(document):
        document["chapters"][0]["title"] = "Typed"
        del document["chapters"][2]
        spans = document["screens"][0]["spans"]
        spans[1]["state"] = "occluded"
        spans[-1]["end"] = 9.0

    edited_text = edit_plan_file(edit_document)
    result = run_analysis()

    spans = result.plan.screens[0].spans
    assert [(span.start, span.state) for span in spans if span.confirmed] == [
        (2.5, "occluded"),
        (6.9, "slide"),
        (9.0, "occluded"),
    ]
    assert [chapter.title for chapter in result.plan.chapters] == ["Typed", lecture.headings[1]]
    (backup_path,) = Path().glob("plan.*.json")
    assert result.summary.notes == (f"the previous plan is kept as {backup_path.name}",)
    assert run_analysis().plan == result.plan
    assert read_backups() == [edited_text]


@pytest.mark.parametrize(
    ("edit_document", "expected_note"),
    [
        (lambda document: document.update(version=99), "no correction is applied"),
        (lambda document: document["chapters"][0].update(titel="Typed"), "no correction is applied"),
        (lambda document: document.pop("provenance"), "only its confirmed corrections"),
        (lambda document: document.update(provenance=0), "only its confirmed corrections"),
        (lambda document: document["provenance"].update(screen_count=2), "deletion of a screen"),
        (lambda document: document["calibrations"][0].update(blemishes=[[0, 0, 1, 1]]), "is kept as"),
    ],
)
def test_analyze_backs_up_plan_when_its_edit_cannot_be_applied(run_analysis, edit_document, expected_note):
    edited_text = edit_plan_file(edit_document)
    assert expected_note in run_analysis().summary.notes[0]
    assert read_backups() == [edited_text]


def test_analyze_backs_up_plan_when_review_saved_it_without_confirmed_span(run_analysis):
    document = PlanDocument(PLAN_PATH)
    document.apply_edit(SplitSpan(0, 1.0))
    document.save()
    saved_text = PLAN_PATH.read_text()
    run_analysis()
    assert read_backups() == [saved_text]


def test_analyze_backs_up_plan_when_it_is_edited_after_corrections_were_read(run_analysis, monkeypatch):
    def edit_file_during_measurement(inputs, plan, *arguments):
        PLAN_PATH.write_text("{,}")
        return plan

    monkeypatch.setattr(enhance, "ensure_plan_measured", edit_file_during_measurement)
    run_analysis()
    assert read_backups() == ["{,}"]


def test_write_backup_uses_another_name_when_earlier_backup_was_edited(tmp_path):
    first_path = write_backup(tmp_path / "plan.json", b"{,}")
    assert write_backup(tmp_path / "plan.json", b"{,}") == first_path
    first_path.write_text("{}")
    assert write_backup(tmp_path / "plan.json", b"{,}").read_text() == "{,}"
    assert first_path.read_text() == "{}"


def test_analyze_calibrates_new_plan_when_confirmed_spans_have_comparisons(lecture, run_analysis):
    def confirm_spans(document):
        for span in document["screens"][0]["spans"]:
            span["confirmed"] = True

    edit_plan_file(confirm_spans)
    assert run_analysis(calibrations=()).plan.calibrations == lecture.result.plan.calibrations != ()


def test_report_counts_chapters_in_range_and_no_enhancement_when_video_is_copied(run_analysis):
    report = format_report(run_analysis({"start": 3, "options": compositor.load_options("chapters-only")}))
    assert "Enhanced: 0% of 0:06.5 from 0:03.0\nScreens: 1; chapters: 2\n" in report


@pytest.mark.parametrize(
    ("layout", "show_inferred"), [("side-by-side", True), ("slides-only", False), ("room", True)]
)
def test_summary_and_track_count_inferred_page_only_when_layout_shows_it(run_analysis, layout, show_inferred):
    options = compositor.Options(layout=layout, show_inferred=show_inferred)
    screens = (Screen((Span(0, 9.5, "inferred", Slide(1, 1)),)),)
    summary = run_analysis({"options": options, "track": "t.csv"}, screens=screens).summary
    (row,) = csv.DictReader(Path("t.csv").read_text().splitlines())
    expected_share = 1 if layout == "side-by-side" else 0
    assert summary.enhanced_share == int(row["enhanced"]) == expected_share
    assert len(summary.never_seen) == 6 - expected_share


def test_analyze_raises_input_error_when_reading_recording_fails(workspace, monkeypatch):
    def fail_to_read(*arguments):
        raise OSError(errno.EIO, "Input/output error", str(workspace / "talk.mp4"))

    monkeypatch.setattr(enhance, "analyze_recording", fail_to_read)
    with pytest.raises(compositor.InputError, match=r"cannot read \S*talk.mp4 \(Input/output error\)"):
        compositor.analyze("talk.mp4", "deck.pdf")
