"""The plan that is open for editing: its undo history, saving, and detection of changes on disk."""

import glob
import logging
from itertools import count, groupby
from pathlib import Path

from msgspec.structs import replace

from compositor.analysis.chapters import MIN_CHAPTER_SECONDS, retitle_chapters
from compositor.core.errors import InputError, OutputError
from compositor.core.output_files import stage_outputs, translate_write_errors
from compositor.jobs.corrections import rebuild_chapters
from compositor.jobs.inputs import JobInputs, Paths, require_matching_inputs
from compositor.plan.backup import write_backup
from compositor.plan.model import Plan, Screen, Slide
from compositor.plan.provenance import Writer
from compositor.plan.storage import parse_plan, read_plan_file, serialize_plan
from compositor.review.edits import Edit, SetPage

logger = logging.getLogger(__name__)


class OverwriteConflictError(OutputError):
    """A write would replace a file, which the user must confirm first."""


class PlanDocument:
    """The plan file at `path`, open for editing. Not thread-safe.

    `input_paths` are the video's source files followed by the decks. They default to the paths in the plan.
    While the plan has unsaved changes, a recovery file beside it has them, so they survive a killed process.
    """

    def __init__(self, path: Path, input_paths: Paths = ()) -> None:
        """Load the plan. Raise `InputError` if it is invalid, or was made for other input files."""
        self.path = path.resolve()
        self._expected_file_content = read_plan_file(path)
        stored = parse_plan(self._expected_file_content, path)
        self._is_file_unmodified = stored.is_unmodified
        plan = stored.confirm_manual_edits()
        video_paths = (plan.video.path, *plan.video.continued_in)
        input_paths = input_paths or (*video_paths, *(deck.path for deck in plan.decks))
        self.inputs = JobInputs(
            input_paths[: len(video_paths)], input_paths[len(video_paths) :], plan.video.analyzed_range
        )
        require_matching_inputs(self.inputs, plan)
        self.plan = self.inputs.relocate_plan(plan)
        self.undo_stack: list[Plan] = []
        self.redo_stack: list[Plan] = []
        self._saved_plan = self.plan
        self._recovery_path: Path | None = None

    @property
    def is_saved(self) -> bool:
        """Whether the plan equals the one that was last loaded or saved."""
        return self.plan == self._saved_plan

    def preview_edit(self, edit: Edit) -> Plan:
        """Return the plan with `edit` applied, without committing it or rebuilding its chapters."""
        if isinstance(edit, SetPage):
            edit = edit.crop_slide(self.plan, self.inputs.decks)
        try:
            return edit.apply(self.plan)
        except ValueError as error:
            raise InputError(
                f"the edit would make {self.path.name} invalid ({error}): try a smaller change"
            ) from error

    def apply_edit(self, edit: Edit) -> None:
        """Apply `edit` as one undo step, and rebuild the chapters if it changes what they derive from."""
        edited_plan = self.preview_edit(edit)
        if _affects_chapters(self.plan, edited_plan):
            edited_plan = self._update_chapters(edited_plan)
        self.commit_plan(edited_plan)

    def commit_plan(self, plan: Plan) -> None:
        """Make `plan` the current plan as one undo step, unless it is unchanged."""
        if plan != self.plan:
            self.undo_stack.append(self.plan)
            self.redo_stack.clear()
            self._set_plan(plan)

    def undo(self) -> None:
        """Revert the last step, if there is one."""
        if self.undo_stack:
            self.redo_stack.append(self.plan)
            self._set_plan(self.undo_stack.pop())

    def redo(self) -> None:
        """Reapply the last step that was undone, if there is one."""
        if self.redo_stack:
            self.undo_stack.append(self.plan)
            self._set_plan(self.redo_stack.pop())

    def save(self, overwrite: bool = False) -> list[Path]:
        """Write the plan to `path`, and return the paths of the files that were written.

        The existing file is backed up if another program edited it, or it has changed since it was opened.

        Raises:
            OverwriteConflictError: The file has changed on disk, and `overwrite` is false.
        """
        backup_paths = []
        if self.path.exists():
            content = read_plan_file(self.path)
            has_changed = content != self._expected_file_content
            if has_changed and not overwrite:
                raise OverwriteConflictError(f"{self.path.name} has changed on disk since it was opened")
            if has_changed or not self._is_file_unmodified:
                backup_paths.append(write_backup(self.path, content))
        self._expected_file_content = self._write_plan(self.path, overwrite=True)
        self._is_file_unmodified = True
        self._saved_plan = self.plan
        self.update_recovery_file()
        return [*backup_paths, self.path]

    def update_recovery_file(self) -> Path | None:
        """Write the plan to this document's `*.unsaved-N.json`, and return that path.

        If the plan has no unsaved changes, delete that file and return None.
        """
        if self.is_saved:
            if self._recovery_path:
                with translate_write_errors(self._recovery_path):
                    self._recovery_path.unlink(missing_ok=True)
            self._recovery_path = None
            return None
        candidate_paths = (self.path.with_suffix(f".unsaved-{number}.json") for number in count(1))
        recovery_path = self._recovery_path or next(path for path in candidate_paths if not path.exists())
        self._write_plan(recovery_path, overwrite=recovery_path == self._recovery_path)
        self._recovery_path = recovery_path
        return recovery_path

    def list_recovery_files(self) -> list[Path]:
        """Return the recovery files of `path`, including those that earlier reviews left."""
        return sorted(self.path.parent.glob(f"{glob.escape(self.path.stem)}.unsaved-*.json"))

    def _set_plan(self, plan: Plan) -> None:
        """Make `plan` current. If the recovery file is not writable, the user can continue and save later."""
        self.plan = plan
        try:
            self.update_recovery_file()
        except OutputError as error:
            logger.warning("The unsaved changes have no recovery file: %s", error)

    def _update_chapters(self, edited_plan: Plan) -> Plan:
        """Return `edited_plan` with its unconfirmed chapters derived again from its spans."""
        confirmed_chapters = [chapter for chapter in edited_plan.chapters if chapter.confirmed]
        rebuilt_plan = rebuild_chapters(edited_plan, confirmed_chapters, self.inputs)
        # A title typed into a file without checksums is not confirmed. Keep it while its slide is unchanged.
        old_chapters = self.plan.chapters
        if self.plan.has_unconfirmed_inferences:  # Their titles depend on other spans, and on confirmation.
            old_chapters = retitle_chapters(self.plan, edited_plan.screens, self.inputs.decks)
        unaffected_chapters = {
            chapter.start: chapter
            for chapter in old_chapters
            if _list_title_slides(self.plan, chapter.start) == _list_title_slides(rebuilt_plan, chapter.start)
        }
        chapters = tuple(
            chapter if chapter.confirmed else unaffected_chapters.get(chapter.start, chapter)
            for chapter in rebuilt_plan.chapters
        )
        return replace(rebuilt_plan, chapters=chapters)

    def _write_plan(self, output_path: Path, overwrite: bool) -> bytes:
        """Write the plan atomically to `output_path`, and return the bytes written."""
        with stage_outputs([output_path], self.inputs.all_paths, overwrite) as temporary_paths:
            content = serialize_plan(self.plan, output_path.parent, Writer.REVIEW)
            temporary_paths[output_path].write_bytes(content)
        return content


def _affects_chapters(old_plan: Plan, new_plan: Plan) -> bool:
    """Return whether the slide sequence differs, or a merged chapter was restored."""
    old_changes = [_list_slide_changes(screen) for screen in old_plan.screens]
    new_changes = [_list_slide_changes(screen) for screen in new_plan.screens]
    return old_changes != new_changes or not set(old_plan.merged) <= set(new_plan.merged)


def _list_slide_changes(screen: Screen) -> list[tuple[float, tuple[Slide | None, bool, bool]]]:
    """Return (start in seconds, key) for each run of spans with one key. Chapters derive from these.

    The key is the visible or inferred slide or None, whether the span is a fade, and whether it is an
    unconfirmed inference.
    """
    runs = groupby(
        screen.spans,
        lambda span: (
            span.identified_slide,
            span.state == "fade",
            span.state == "inferred" and not span.confirmed,
        ),
    )
    return [(next(spans).start, key) for key, spans in runs]


def _list_title_slides(plan: Plan, chapter_start: float) -> list[Slide | None]:
    """Return the slides that can give their title to a chapter at `chapter_start` seconds, two per screen.

    They are those of the first span, other than a fade, that ends after the start, or None without a slide.
    The two differ only for the chapter at 0, whose second slide is taken `MIN_CHAPTER_SECONDS` later.
    """
    return [
        next(
            (span.identified_slide for span in screen.spans if span.end > time and span.state != "fade"), None
        )
        for screen in plan.screens
        for time in (chapter_start, chapter_start or MIN_CHAPTER_SECONDS)
    ]
