"""The request handlers of one review, and their locking. They are independent of HTTP."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.api import analyze, render_plan
from compositor.core.errors import BusyError, InputError, OutputError
from compositor.core.output_files import require_available
from compositor.core.progress import ignore_progress
from compositor.deck.shown_slides import ShownSlides
from compositor.jobs.corrections import merge_corrections
from compositor.jobs.enhance import Result
from compositor.options import list_builtin_presets, load_options
from compositor.plan.issues import RECORDING_SCREEN_NUMBER, Issue, IssueKind
from compositor.plan.model import Plan, Slide, Span
from compositor.review.background_job import (
    BackgroundJob,
    BackgroundJobStatus,
    JobFunction,
    JobState,
    ResultHandler,
)
from compositor.review.document import OverwriteConflictError, PlanDocument
from compositor.review.edits import (
    Edit,
    FramePoint,
    MoveBoundary,
    ScreenOutline,
    SpanReference,
    SplitSpan,
    TimeSeconds,
)
from compositor.review.preview import FrameRequest, PreviewBuilder, encode_thumbnail
from compositor.review.suggestions import (
    PageRanking,
    ScreenProposal,
    expand_to_indexed_crop,
    propose_screens,
    rank_pages,
)
from compositor.review.view_model import PlanView, ProjectView, build_plan_view, build_project_view


class ScreenHintRequest(Struct, frozen=True):
    """One point inside a screen, or its 4 corners, in pixels of the frame at `time` seconds."""

    time: TimeSeconds
    points: Annotated[tuple[FramePoint, ...], Meta(max_length=4)]


class SaveRequest(Struct, frozen=True):
    """A request to save. With `overwrite`, it replaces a plan file that has changed on disk."""

    overwrite: bool = False


class RenderRequest(Struct, frozen=True):
    """A request to render the plan, with a built-in preset, to `file_name` in the plan's directory."""

    file_name: str
    preset: str = "default"
    overwrite: bool = False


@dataclass(frozen=True)
class _RenderIssue:
    """An issue that the last render detected. It is listed until the span that was rendered is edited."""

    issue: Issue
    rendered_span: Span | None


class ReviewSession:
    """Thread-safe handlers for the requests on `document`.

    With `overwrite`, a render replaces an existing output without confirmation.
    """

    def __init__(self, document: PlanDocument, overwrite: bool = False) -> None:
        self.document = document
        self.written_paths: list[Path] = []
        self._overwrite = overwrite
        # The decks have their own lock. Work on all their pages runs outside `_lock`, so frames still load.
        self._decks = document.inputs.decks
        self._lock = Lock()  # Guards the document, the preview builder's decoder, the job and its issues.
        self._preview_builder = PreviewBuilder(document)
        self._job: BackgroundJob | None = None
        self._render_issues: list[_RenderIssue] = []
        self._page_database_lock = Lock()
        self._page_database: PageDatabase | None = None

    def get_project_view(self) -> ProjectView:
        """Describe the files under review."""
        with self._lock:
            return build_project_view(self.document)

    def get_plan_view(self) -> PlanView:
        """Describe the current plan, with the last render's issues in spans that are unchanged since."""
        with self._lock:
            current_issues = [
                entry.issue
                for entry in self._render_issues
                if _find_issue_span(entry.issue, self.document.plan) == entry.rendered_span
            ]
            return build_plan_view(self.document, current_issues)

    def list_slide_titles(self) -> list[str]:
        """Return the title of every slide, in the order of `ProjectView.slides`."""
        return list(map(self._decks.get_title, self._crop_slides(self._decks.slides)))

    def get_thumbnail(self, slide_index: int) -> bytes:
        """Return a JPEG of the slide at `slide_index` in `ProjectView.slides`."""
        if slide_index >= len(self._decks):
            raise InputError(
                f"slide index {slide_index} is beyond the decks' {len(self._decks)} slides: reload the page"
            )
        (slide,) = self._crop_slides([self._decks.slides[slide_index]])
        return encode_thumbnail(self._decks, slide)

    def build_frame_packet(self, request: FrameRequest) -> bytes:
        """Return the textures and uniforms with which the client draws the requested frame."""
        with self._lock:
            return self._preview_builder.build_packet(request)

    def rank_pages(self, reference: SpanReference) -> PageRanking:
        """Rank all slides for the screen and time of `reference`."""
        database = self._load_page_database()
        with self._lock:
            span = reference.get_span(self.document.plan)
            placement = None if span.state == "inferred" else reference.find_placement(self.document.plan)
            if placement:
                positioned_slide = reference.find_positioned_slide(self.document.plan)
                placement = expand_to_indexed_crop(placement, positioned_slide, database)
            return rank_pages(self._read_pyramid(reference.time), placement, span.identified_slide, database)

    def propose_screens(self, request: ScreenHintRequest) -> list[ScreenProposal]:
        """Propose screen outlines for the hint in `request`, the best first."""
        database = self._load_page_database()
        with self._lock:
            shown_slides = ShownSlides(self.document.plan.screens, self._decks)
            return propose_screens(self._read_pyramid(request.time), request.points, database, shown_slides)

    def apply_edit(self, edit: Edit) -> PlanView:
        """Apply `edit`, with any new span boundary snapped to a frame boundary."""
        with self._lock:
            match edit:
                case SplitSpan():
                    edit = replace(edit, time=self._snap_to_frame(edit.time))
                case MoveBoundary():
                    edit = replace(edit, new_time=self._snap_to_frame(edit.new_time))
            self.document.apply_edit(edit)
        return self.get_plan_view()

    def undo_edit(self) -> PlanView:
        """Revert the last edit."""
        with self._lock:
            self.document.undo()
        return self.get_plan_view()

    def redo_edit(self) -> PlanView:
        """Reapply the last edit that was undone."""
        with self._lock:
            self.document.redo()
        return self.get_plan_view()

    def save_plan(self, request: SaveRequest) -> PlanView:
        """Write the plan to its file."""
        with self._lock:
            self.written_paths += self.document.save(request.overwrite)
        return self.get_plan_view()

    def start_render(self, request: RenderRequest) -> BackgroundJobStatus:
        """Start rendering the current plan in the background. Its chunks are kept for the next render."""
        if request.preset not in list_builtin_presets():
            raise InputError(f"there is no preset {request.preset}: choose one from the list")
        overwrite = request.overwrite or self._overwrite
        output_path = self._resolve_output_path(request.file_name, overwrite)
        render = partial(
            render_plan,
            self.document.plan,
            output_path,
            options=load_options(request.preset),
            overwrite=overwrite,
            keep_chunks=True,
        )
        return self._start_job(render, partial(self._record_render, output_path))

    def start_analysis(self, outline: ScreenOutline) -> BackgroundJobStatus:
        """Start a new analysis in the background, with `outline` as the screen hint."""
        inputs = self.document.inputs
        video = self.document.plan.video
        start, end = video.analysed or (None, None)
        outline.to_placement(video.size)  # Reject invalid corners before a subprocess starts.
        analysis = partial(
            analyze, inputs.video_paths, inputs.deck_paths, screen=outline.corners, start=start, end=end
        )
        return self._start_job(analysis, self._merge_analysis)

    def get_job_status(self) -> BackgroundJobStatus | None:
        """Return the status of the most recent background job, or None if none was started."""
        return self._job.status if self._job else None

    def stop_job(self) -> None:
        """Stop the background job, if one is running."""
        if self._job:
            self._job.stop()

    def close(self) -> None:
        """Stop the background job, and close the decoder."""
        self.stop_job()
        with self._lock:
            self._preview_builder.video_reader.close()

    def _crop_slides(self, slides: list[Slide]) -> list[Slide]:
        """Return `slides` cropped as the screens show them. A plan is immutable, so this needs no lock."""
        shown_slides = ShownSlides(self.document.plan.screens, self._decks)
        return [shown_slides.crop_slide(slide) or slide for slide in slides]

    def _resolve_output_path(self, file_name: str, overwrite: bool) -> Path:
        """Return the path of `file_name` in the plan's directory, after checking that it may be written.

        Raise `OverwriteConflictError` if it exists and `overwrite` is false, and `OutputError` if it is
        invalid or protected.
        """
        if not file_name.isprintable() or file_name in ("", "..") or Path(file_name).name != file_name:
            raise OutputError(
                f"cannot write {file_name!r} beside the plan: give a file name without a directory"
            )
        output_path = self.document.path.with_name(file_name)
        protected_paths = [*self.document.inputs.all_paths, self.document.path]
        require_available([output_path], protected_paths, overwrite=True)
        if output_path.exists() and not overwrite:
            raise OverwriteConflictError(f"{file_name} already exists")
        return output_path

    def _start_job(self, function: JobFunction, handle_result: ResultHandler) -> BackgroundJobStatus:
        """Start `function` in a subprocess. Raise `BusyError` if another job is running."""
        with self._lock:
            if self._job and self._job.status.state is JobState.RUNNING:
                raise BusyError("a job is running: wait for it, or stop it")
            self._job = BackgroundJob(function, handle_result)
            return self._job.status

    def _record_render(self, output_path: Path, result: Result) -> str:
        """Store the issues that only rendering can detect, and return the message for the user."""
        summary = result.summary
        with self._lock:
            self._render_issues = [
                _RenderIssue(issue, _find_issue_span(issue, result.plan))
                for issue in summary.doubts
                if issue.kind is not IssueKind.PLANNED
            ]
            self.written_paths.append(output_path)
        return ". ".join([f"Wrote {output_path.name}, {summary.enhanced_share:.0%} enhanced", *summary.notes])

    def _merge_analysis(self, result: Result) -> str:
        """Commit the new plan with the user's corrections merged in, and return the message for the user."""
        with self._lock:
            plan, notes = merge_corrections(self.document.plan, result.plan, self.document.inputs)
            self.document.commit_plan(plan)
        return ". ".join([f"Found {len(plan.get_visible_slides())} page(s)", *notes])

    def _load_page_database(self) -> PageDatabase:
        """Return the page database. The first call builds it, which rasterizes every page."""
        with self._page_database_lock:
            if self._page_database is None:
                self._page_database = PageDatabase(self._decks, ignore_progress)
            return self._page_database

    def _read_pyramid(self, time: float) -> LumaPyramid:
        """Return the luma pyramid of the frame at `time` seconds. The caller holds `_lock`."""
        return LumaPyramid.from_frame(self._preview_builder.video_reader.get_frame(time))

    def _snap_to_frame(self, time: float) -> float:
        """Return the start of the frame at `time`, or the end of the last frame. The caller holds `_lock`."""
        frame = self._preview_builder.video_reader.get_frame(time)
        return frame.end if time >= frame.end else frame.time


def _find_issue_span(issue: Issue, plan: Plan) -> Span | None:
    """Return the span of `plan` in which `issue` starts, or None in a gap or if it is about no screen."""
    if not RECORDING_SCREEN_NUMBER < issue.screen <= len(plan.screens):
        return None
    screen = plan.screens[issue.screen - 1]
    span_index = screen.find_span_index(issue.start)
    return None if span_index is None else screen.spans[span_index]
