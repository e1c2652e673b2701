"""Edit commands, applied through a document to the lecture's plan: 95 frames at 10 frames per second."""

import numpy as np
import pytest
from msgspec.structs import replace
from support.synthetic_lecture import FRAME_SIZE, SCREEN, get_pages_by_frame

from compositor.core.errors import InputError
from compositor.plan.model import Chapter, Position, Screen, Slide, Span
from compositor.review.edits import (
    ConfirmSpan,
    MergeChapter,
    MoveBoundary,
    MoveCorners,
    RenameChapter,
    RestoreChapter,
    ScreenOutline,
    SetPage,
    SetPassThrough,
    SplitSpan,
)
from compositor.review.view_model import build_plan_view

STATIC_POSITION = Position.from_placement(SCREEN)
SQUARE_CORNERS = ((100, 100), (200, 100), (200, 200), (100, 200))
# The camera zooms in on the page's top left corner, and the page doubles in size in 4 seconds.
ZOOM_POSITION = Position(
    SQUARE_CORNERS, path=((0.0, *[0.0] * 8), (4.0, 0, 0, 100, 0, 100, 100, 0, 100)), shutter=0.02
)


def set_spans(document, *spans):
    """Replace the plan's screens by one with `spans`, or by none if there are no spans."""
    document.commit_plan(replace(document.plan, screens=(Screen(spans),) if spans else ()))


def get_spans(document):
    return document.plan.screens[0].spans


def make_slide_span(start, end, page, position=STATIC_POSITION, **span_fields):
    return Span(start, end, "slide", Slide(1, page), position, **span_fields)


def get_corners(position, time):
    return position.get_placement(FRAME_SIZE, time).corners


def make_zoom_segment(start, end):
    """Return the camera move of `ZOOM_POSITION` between two times."""
    keyframes = (
        (time, *(get_corners(ZOOM_POSITION, time) - SQUARE_CORNERS).ravel().tolist()) for time in (start, end)
    )
    return replace(ZOOM_POSITION, path=tuple(keyframes))


def test_set_page_retitles_chapter_and_can_be_undone(lecture, document):
    original_plan = document.plan
    document.apply_edit(SetPage(0, 1.0, Slide(1, 5)))
    assert get_pages_by_frame(document.plan, 26) == [5] * 25 + [2]
    assert get_spans(document)[0].confirmed
    assert document.plan.chapters[0].title == lecture.headings[2]
    edited_plan = document.plan
    document.undo()
    assert document.plan == original_plan
    assert document.is_saved
    document.redo()
    assert document.plan == edited_plan


def test_set_pass_through_removes_page_and_keeps_position(document):
    position = get_spans(document)[0].position
    document.apply_edit(SetPassThrough(0, 1.0))
    assert get_spans(document)[0].identified_slide is None
    assert document.plan.screens[0].get_layer_spec(0) is None
    document.apply_edit(SetPage(0, 1.0, Slide(1, 1)))
    assert document.plan.screens[0].get_layer_spec(0) == (position, Slide(1, 1), Slide(1, 1))


def test_set_page_uses_nearest_corners_when_time_is_in_gap(document):
    set_spans(document, make_slide_span(0, 3, page=1))
    document.apply_edit(SetPage(0, 5.0, Slide(1, 5)))
    assert get_spans(document)[1] == make_slide_span(3, 9.5, page=5, confirmed=True)


def test_confirm_span_and_set_page_keep_state_when_span_is_inferred(document):
    set_spans(
        document,
        Span(0, 4, "inferred", Slide(1, 1), confidence=0.6),
        Span(4, 9.5, "inferred", Slide(1, 1), confidence=0.6),
    )
    assert build_plan_view(document).issues
    document.apply_edit(ConfirmSpan(0, 1.0))
    document.apply_edit(SetPage(0, 5.0, Slide(1, 5)))
    assert [(span.state, span.slide.page, span.confirmed) for span in get_spans(document)] == [
        ("inferred", 1, True),
        ("inferred", 5, True),
    ]
    assert not build_plan_view(document).issues


def test_move_corners_updates_spans_with_same_position_and_keeps_their_issues(document):
    new_corners = ((10, 10), (300, 10), (300, 200), (10, 200))
    set_spans(
        document,
        make_slide_span(0, 3, page=1),
        make_slide_span(3, 6, page=2, position=Position(SQUARE_CORNERS)),
        make_slide_span(6, 9.5, page=5, confidence=0.6),
    )
    document.apply_edit(MoveCorners(0, 1.0, ScreenOutline(new_corners), include_shared=True))
    assert [(span.position.corners, span.confirmed) for span in get_spans(document)] == [
        (new_corners, True),
        (SQUARE_CORNERS, False),
        (new_corners, True),
    ]
    assert [issue.start for issue in build_plan_view(document).issues] == [6]


def test_move_corners_scales_correction_when_camera_zooms(document):
    set_spans(document, make_slide_span(0, 9.5, page=1, position=ZOOM_POSITION))
    document.apply_edit(MoveCorners(0, 0.0, ScreenOutline(tuple((x + 5, y) for x, y in SQUARE_CORNERS))))
    position = get_spans(document)[0].position
    for time, expected_dx in ((0, 5), (2, 7.5), (4, 10)):
        offsets = get_corners(position, time) - get_corners(ZOOM_POSITION, time)
        assert np.allclose(offsets, (expected_dx, 0), atol=0.02)
    assert position.shutter == ZOOM_POSITION.shutter


def test_move_corners_leaves_span_unconfirmed_when_screen_is_new(document):
    set_spans(document)
    document.apply_edit(MoveCorners(0, 1.0, ScreenOutline(SQUARE_CORNERS)))
    assert [(span.state, span.position.corners, span.confirmed) for span in get_spans(document)] == [
        ("occluded", SQUARE_CORNERS, False)
    ]


@pytest.mark.parametrize("new_time", [1.0, 3.0])
def test_move_boundary_preserves_camera_move(document, new_time):
    set_spans(
        document,
        make_slide_span(0, 2, page=1, position=make_zoom_segment(0.0, 1.9)),
        make_slide_span(2, 4, page=5, position=make_zoom_segment(2.0, 3.9)),
    )
    document.apply_edit(MoveBoundary(0, 2.0, new_time))
    assert get_spans(document)[1].start == new_time
    for time in np.arange(0, 3.9, 0.1):
        span = get_spans(document)[int(time >= new_time)]
        assert np.allclose(get_corners(span.position, time), get_corners(ZOOM_POSITION, time), atol=0.02)


def test_move_boundary_moves_renamed_chapter_and_removes_empty_span(document):
    document.apply_edit(RenameChapter(6.9, " The\tend\0 "))
    document.apply_edit(MoveBoundary(0, 6.9, new_time=0.0))
    assert get_pages_by_frame(document.plan, 95)[66:] == [None] + [5] * 28
    document.apply_edit(MoveBoundary(0, 6.7, new_time=7.3))
    assert document.plan.chapters[-1] == Chapter(7.3, "The end", confirmed=True)


def test_merge_chapter_persists_until_chapter_is_restored(document):
    original_chapters = document.plan.chapters
    document.apply_edit(MergeChapter(2.5))
    document.apply_edit(SetPassThrough(0, 6.7))
    assert document.plan.chapters == (original_chapters[0], original_chapters[2])
    document.apply_edit(RestoreChapter(2.5))
    assert document.plan.chapters == original_chapters


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (SetPage(0, 1.0, Slide(1, 99)), "no page 99"),
        (SetPage(1, 1.0, Slide(1, 1)), "screen 2 has no corners yet"),
        (ConfirmSpan(2, 1.0), "no span on screen 3 at 1 s"),
        (SplitSpan(0, 2.5), "already starts at 2.5 s"),
        (MoveBoundary(0, 0.0, 1.0), "no boundary before"),
        (MoveCorners(0, 1.0, ScreenOutline(SQUARE_CORNERS[::-1])), "corners cross"),
        (MoveCorners(0, 1.0, ScreenOutline(((0, 0), (4, 0), (4, 4), (0, 4)))), "too little"),
        (RenameChapter(0.0, " "), "needs a title"),
        (RenameChapter(1.0, "Title"), "no chapter starts at 1 s"),
        (MergeChapter(0.0), "no previous chapter"),
    ],
)
def test_edit_raises_and_changes_nothing_when_invalid(document, edit, expected_message):
    with pytest.raises(InputError, match=expected_message):
        document.apply_edit(edit)
    assert document.is_saved
    assert not document.undo_stack
