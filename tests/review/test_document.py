"""Opening and saving a plan, and rebuilding its chapters."""

import re

import pytest
from msgspec.structs import replace

from compositor.core.errors import InputError
from compositor.plan.storage import load_plan
from compositor.review.document import OverwriteConflictError, PlanDocument
from compositor.review.edits import ConfirmSpan, MergeChapter, SetPassThrough


def test_apply_edit_keeps_unconfirmed_titles_when_their_slides_are_unchanged(document):
    chapters = tuple(replace(chapter, title=f"Typed {chapter.start}") for chapter in document.plan.chapters)
    document.commit_plan(replace(document.plan, chapters=chapters))
    document.apply_edit(SetPassThrough(0, 6.7))
    assert document.plan.chapters == chapters


def test_save_requires_overwrite_and_backs_up_when_file_changed_on_disk(document, workspace):
    document.apply_edit(ConfirmSpan(0, 1.0))
    document.save()
    external_content = document.path.read_text() + "\n"
    document.path.write_text(external_content)
    document.apply_edit(MergeChapter(2.5))
    with pytest.raises(OverwriteConflictError, match="changed on disk"):
        document.save()
    assert document.path.read_text() == external_content
    document.save(overwrite=True)
    assert load_plan(document.path).merged == (2.5,)
    assert [backup_path.read_text() for backup_path in workspace.glob("plan.*.json")] == [external_content]


def test_save_confirms_manual_edit_and_backs_up_its_file_once(workspace):
    plan_path = workspace / "plan.json"
    edited_content = re.sub('"title": ".*"', '"title": "Typed"', plan_path.read_text(), count=1)
    plan_path.write_text(edited_content)
    document = PlanDocument(plan_path)
    backup_path, _ = document.save()
    assert backup_path.read_text() == edited_content
    assert [chapter.title for chapter in load_plan(plan_path).chapters if chapter.confirmed] == ["Typed"]
    assert document.save() == [plan_path]


def test_recovery_file_has_current_plan_only_when_it_is_unsaved(document, workspace):
    earlier_path = workspace / "plan.unsaved-1.json"
    earlier_path.write_text("an earlier review")
    recovery_path = workspace / "plan.unsaved-2.json"
    document.apply_edit(ConfirmSpan(0, 1.0))
    document.apply_edit(MergeChapter(2.5))
    assert load_plan(recovery_path) == document.plan
    document.undo()
    assert load_plan(recovery_path) == document.plan
    document.undo()
    assert document.list_recovery_files() == [earlier_path]
    document.redo()
    assert document.list_recovery_files() == [earlier_path, recovery_path]
    document.save()
    assert [path.read_text() for path in document.list_recovery_files()] == ["an earlier review"]


def test_document_opens_with_input_paths_when_video_has_moved(workspace):
    video_path = (workspace / "talk.mp4").rename(workspace / "moved.mp4")
    with pytest.raises(InputError, match="is missing"):
        PlanDocument(workspace / "plan.json")
    document = PlanDocument(workspace / "plan.json", (video_path, workspace / "deck.pdf"))
    assert document.plan.video.path == video_path
