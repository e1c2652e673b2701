"""The plan and its inputs as typed JSON for the client, which receives the field names in camel case."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from compositor.core.text import escape_unprintable
from compositor.imaging.geometry import Size
from compositor.options import list_builtin_presets, load_options
from compositor.plan.issues import RECORDING_SCREEN_NUMBER, Issue
from compositor.plan.model import Chapter, Slide, Span
from compositor.plan.summary import summarize_plan
from compositor.review.document import PlanDocument
from compositor.review.edits import list_screen_rows


class ProjectView(Struct, frozen=True, kw_only=True, rename="camel"):
    """The facts about the files under review, which no edit changes."""

    plan_name: str
    plan_directory: str
    video_name: str
    frame_size: Size
    pixel_aspect_ratio: float
    frame_rate: float
    deck_names: Sequence[str]
    slides: Sequence[Slide]
    suffix_by_preset: dict[str, str]  # The output's file extension for each built-in preset.
    default_output_stem: str


class SpanView(Struct, frozen=True, kw_only=True, rename="camel"):
    """A `Span` without its position, whose keyframes would make the response large."""

    start: float
    end: float
    state: str
    confidence: float
    reason: str
    slide: Slide | None  # Visible or inferred.
    has_position: bool
    is_confirmed: bool
    is_approved: bool


class IssueView(Struct, frozen=True, kw_only=True, rename="camel"):
    """An `Issue`, with its screen indexed as the rows are."""

    screen_index: int | None  # None for an issue of the whole recording.
    start: float
    end: float
    reason: str


class PlanView(Struct, frozen=True, kw_only=True, rename="camel"):
    """The current plan, and the document's state. Times are in seconds."""

    screen_rows: Sequence[Sequence[SpanView]]  # One for each screen, and then one for adding a screen.
    chapters: Sequence[Chapter]
    merged_times: Sequence[float]  # The starts of chapters that were merged into their predecessors.
    issues: Sequence[IssueView]
    start: float
    end: float
    enhanced_fraction: float
    can_undo: bool
    can_redo: bool
    is_saved: bool


def build_project_view(document: PlanDocument) -> ProjectView:
    """Describe the plan file, the video and the decks of `document`."""
    video = document.inputs.video
    plan_name = document.path.name
    plan_stem = plan_name.removesuffix(".plan.json")
    output_stem = plan_stem if plan_stem != plan_name else f"{video.path.stem}-enhanced"
    return ProjectView(
        plan_name=escape_unprintable(plan_name),
        plan_directory=escape_unprintable(str(document.path.parent)),
        video_name=escape_unprintable(video.path.name),
        frame_size=video.size,
        pixel_aspect_ratio=float(video.normalizer.pixel_aspect_ratio),
        frame_rate=float(video.frame_rate),
        deck_names=[escape_unprintable(path.name) for path in document.inputs.deck_paths],
        slides=document.inputs.decks.slides,
        suffix_by_preset={name: load_options(name).output_suffix for name in sorted(list_builtin_presets())},
        default_output_stem=escape_unprintable(output_stem),
    )


def build_plan_view(document: PlanDocument, render_issues: Iterable[Issue] = ()) -> PlanView:
    """Describe the current plan of `document`. `render_issues` are listed with the plan's own issues."""
    plan = document.plan
    summary = summarize_plan(plan, render_issues, plan.video.analyzed_range)
    return PlanView(
        screen_rows=[[_build_span_view(span) for span in row.spans] for row in list_screen_rows(plan)],
        chapters=plan.chapters,
        merged_times=plan.merged,
        issues=[_build_issue_view(issue) for issue in summary.doubts],
        start=summary.start,
        end=summary.end,
        enhanced_fraction=summary.enhanced_share,
        can_undo=bool(document.undo_stack),
        can_redo=bool(document.redo_stack),
        is_saved=document.is_saved,
    )


def _build_span_view(span: Span) -> SpanView:
    return SpanView(
        start=span.start,
        end=span.end,
        state=span.state,
        confidence=span.confidence,
        reason=span.reason,
        slide=span.identified_slide,
        has_position=span.position is not None,
        is_confirmed=span.confirmed,
        is_approved=span.is_approved,
    )


def _build_issue_view(issue: Issue) -> IssueView:
    screen_index = None if issue.screen == RECORDING_SCREEN_NUMBER else issue.screen - 1
    return IssueView(screen_index=screen_index, start=issue.start, end=issue.end, reason=issue.reason)
