import pytest
from msgspec.structs import replace

from compositor.jobs.corrections import merge_corrections
from compositor.jobs.inputs import JobInputs
from compositor.plan.model import Chapter, Position, Screen, Slide, Span

LEFT = Position(((10, 50), (200, 50), (200, 200), (10, 200)))
MIDDLE = Position(((220, 50), (410, 50), (410, 200), (220, 200)))
RIGHT = Position(((430, 50), (620, 50), (620, 200), (430, 200)))


@pytest.fixture(scope="module")
def inputs(lecture):
    return JobInputs((lecture.video_path,), (lecture.deck_path,))


@pytest.fixture
def make_plan(lecture):
    """A function that returns the lecture's plan, given a list of spans for each screen and other fields."""
    return lambda *screens, **fields: replace(
        lecture.result.plan, screens=tuple(Screen(tuple(spans)) for spans in screens), **fields
    )


def make_span(start, end, page, position=LEFT, confirmed=False, deck=1):
    return Span(start, end, "slide", Slide(deck, page), position, confirmed=confirmed)


def list_page_ranges(plan):
    """Return the start, end and page number of each span, by screen."""
    return [
        [(span.start, span.end, span.slide and span.slide.page) for span in screen.spans]
        for screen in plan.screens
    ]


def test_merge_corrections_returns_new_plan_when_old_plan_has_no_corrections(make_plan, inputs):
    new_plan = make_plan([make_span(0, 9.5, 5)])
    assert merge_corrections(make_plan([make_span(0, 9.5, 1)]), new_plan, inputs) == (new_plan, [])


def test_merge_corrections_overwrites_new_spans_and_derives_chapter(lecture, make_plan, inputs):
    old_plan = make_plan([make_span(0, 3, 1), make_span(3, 6, 5, confirmed=True), make_span(6, 9.5, 1)])
    new_plan = make_plan([make_span(0, 4, 1), make_span(4, 9.5, 2)])
    plan, notes = merge_corrections(old_plan, new_plan, inputs)
    assert list_page_ranges(plan) == [[(0, 3, 1), (3, 6, 5), (6, 9.5, 2)]]
    assert notes == []
    assert Chapter(3, lecture.headings[2]) in plan.chapters
    assert merge_corrections(plan, new_plan, inputs)[0] == plan


def test_merge_corrections_matches_screens_when_their_order_and_count_differ(make_plan, inputs):
    occluded_span = Span(4, 9.5, "occluded", confirmed=True)
    old_plan = make_plan([make_span(0, 4, 1), occluded_span], [make_span(0, 9.5, 5, RIGHT, confirmed=True)])
    new_plan = make_plan(*([make_span(0, 9.5, 2, position)] for position in (RIGHT, MIDDLE, LEFT)))
    plan, _ = merge_corrections(old_plan, new_plan, inputs)
    assert list_page_ranges(plan) == [[(0, 9.5, 5)], [(0, 9.5, 2)], [(0, 4, 2), (4, 9.5, None)]]


def test_merge_corrections_selects_screen_by_position_when_screens_swap_at_cut(make_plan, inputs):
    old_plan = make_plan(
        [make_span(0, 7, 1), make_span(7, 9.5, 5, confirmed=True)], [make_span(0, 9.5, 1, RIGHT)]
    )
    new_plan = make_plan(
        [make_span(0, 7, 1), make_span(7, 9.5, 2, RIGHT)], [make_span(0, 7, 1, RIGHT), make_span(7, 9.5, 2)]
    )
    plan, _ = merge_corrections(old_plan, new_plan, inputs)
    assert [page_ranges[-1] for page_ranges in list_page_ranges(plan)] == [(7, 9.5, 2), (7, 9.5, 5)]


def test_merge_corrections_replaces_detected_screen_when_user_moved_every_span(make_plan, inputs):
    old_plan = make_plan([make_span(0, 9.5, 1, RIGHT, confirmed=True)])
    plan, _ = merge_corrections(old_plan, make_plan([make_span(0, 9.5, 1)]), inputs)
    assert plan.screens == old_plan.screens


def test_merge_corrections_adds_screen_when_user_added_it(make_plan, inputs):
    added_spans = [make_span(0, 4, 1, RIGHT, confirmed=True), make_span(4, 9.5, 5, RIGHT, confirmed=True)]
    old_plan = make_plan([make_span(0, 9.5, 1)], added_spans)
    new_plan = make_plan([make_span(0, 9.5, 1)])
    assert merge_corrections(old_plan, new_plan, inputs)[0].screens == old_plan.screens
    assert merge_corrections(old_plan, make_plan(), inputs)[0].screens == old_plan.screens[1:]


def test_merge_corrections_replaces_inferred_span_when_old_one_is_confirmed(make_plan, inputs):
    old_plan = make_plan([Span(0, 9.5, "inferred", Slide(1, 5), confirmed=True)])
    new_plan = make_plan([Span(0, 9.5, "inferred", Slide(1, 1))])
    assert merge_corrections(old_plan, new_plan, inputs)[0].screens == old_plan.screens


def test_merge_corrections_applies_titles_and_merges_when_chapters_shift_slightly(lecture, make_plan, inputs):
    chapters = (
        Chapter(0, "Stale"),
        Chapter(6.0, "Custom title", confirmed=True),
        Chapter(9.0, "Questions", confirmed=True),
    )
    old_plan = make_plan([make_span(0, 9.5, 1)], chapters=chapters, merged=(3.0,))
    new_plan = make_plan([make_span(0, 3.2, 1), make_span(3.2, 5.9, 2), make_span(5.9, 9.5, 5)])
    plan, _ = merge_corrections(old_plan, new_plan, inputs)
    assert plan.chapters == (Chapter(0, lecture.headings[0]), Chapter(5.9, "Custom title", True), chapters[2])
    assert plan.merged == (3.0,)


def test_merge_corrections_renumbers_decks_and_reports_loss_when_deck_changed(lecture, make_plan, inputs):
    (deck,) = lecture.result.plan.decks
    removed_deck = replace(deck, path=deck.path.with_name("removed.pdf"), fingerprint="0")
    spans = [make_span(0, 3, 6, confirmed=True), make_span(3, 9.5, 5, confirmed=True, deck=2)]
    old_plan = make_plan(spans, decks=(removed_deck, deck))
    plan, (note,) = merge_corrections(old_plan, make_plan([make_span(0, 9.5, 1)]), inputs)
    assert [span.slide for span in plan.screens[0].spans] == [Slide(1, 1), Slide(1, 5)]
    assert note.startswith("the correction from 0:00.0 to 0:03.0 is lost, because removed.pdf has changed")


def test_merge_corrections_keeps_none_when_recording_differs(lecture, make_plan, inputs):
    other_video = replace(lecture.result.plan.video, fingerprint="0")
    old_plan = make_plan([make_span(0, 9.5, 5, confirmed=True)], video=other_video)
    new_plan = make_plan([make_span(0, 9.5, 1)])
    plan, (note,) = merge_corrections(old_plan, new_plan, inputs)
    assert plan == new_plan
    assert "another recording" in note


def test_merge_corrections_keeps_custom_crop_and_titles_chapter_from_full_page(lecture, make_plan, inputs):
    cropped_span = Span(0, 9.5, "slide", Slide(1, 5, crop=(0, 0, 0.9, 0.9)), LEFT, confirmed=True)
    plan, _ = merge_corrections(make_plan([cropped_span]), make_plan([make_span(0, 9.5, 1)]), inputs)
    assert plan.screens[0].spans == (cropped_span,)
    assert plan.chapters == (Chapter(0, lecture.headings[2]),)
