import math
from pathlib import Path

import pytest
from msgspec.structs import replace

from compositor import load_plan
from compositor.core.time_range import TimeRange
from compositor.plan.issues import Issue, IssueKind
from compositor.plan.model import Chapter, DeckFile, Plan, Screen, Slide, Span, VideoFile
from compositor.plan.summary import summarize_plan

EMPTY_PLAN = Plan(VideoFile(Path("talk.mp4"), "", (640, 360), 60.0), (), (), ())


def test_summarize_plan_merges_nearby_issues_of_same_screen_and_reason():
    mergeable_issues = Issue(1, 0, 1, "a"), Issue(1, 2.5, 9, "a"), Issue(1, 3, 4, "a")
    separate_issues = Issue(2, 2, 3, "a"), Issue(1, 11, 12, "a"), Issue(1, 12, 13, "b")
    summary = summarize_plan(EMPTY_PLAN, reversed(mergeable_issues + separate_issues))
    assert summary.doubts == (Issue(1, 0, 9, "a"), *separate_issues)


def test_summarize_plan_excludes_rejected_time_from_enhanced_share():
    plan = load_plan(Path(__file__).parent / "data" / "version-1.plan.json")
    summary = summarize_plan(plan, [Issue.from_kind(1, 1.0, 2.0, IssueKind.OTHER_CONTENT)])
    assert summary.enhanced_share == pytest.approx(3 / 20)
    assert summary.never_seen == (Slide(1, 2), Slide(1, 4))
    assert [(issue.start, issue.end) for issue in summary.doubts] == [(1.0, 2.0), (4.5, 10.0)]


@pytest.mark.parametrize(
    ("start", "end", "first_frame_time", "expected_count"),
    [(0, math.inf, 0, 3), (25, 60, 25, 2), (20, 40, 20, 1), (19.99, 40, 20, 1), (0, 20.5, 0, 2)],
)
def test_summarize_plan_counts_only_chapters_in_time_range(start, end, first_frame_time, expected_count):
    plan = replace(EMPTY_PLAN, chapters=(Chapter(0, "a"), Chapter(20, "b"), Chapter(40, "c")))
    summary = summarize_plan(plan, time_range=TimeRange(start, end), first_frame_time=first_frame_time)
    assert summary.chapter_count == expected_count


def test_summarize_plan_counts_inferred_page_only_when_layout_shows_it():
    spans = Span(0, 15, "inferred", Slide(1, 1)), Span(15, 60, "inferred", Slide(1, 2))
    plan = replace(EMPTY_PLAN, decks=(DeckFile(Path("deck.pdf"), "", 2),), screens=(Screen(spans),))
    summary = summarize_plan(plan, time_range=TimeRange(10, 30), layout_spans={spans[0]})
    assert (summary.enhanced_share, summary.never_seen, summary.screen_count) == (0.25, (Slide(1, 2),), 0)
