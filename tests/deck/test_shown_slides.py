"""Pages that no screen showed, in a deck whose notes pages were cropped to the lit screen."""

import json
import re

import av
import numpy as np
import pymupdf
import pytest
from msgspec.structs import replace
from support.synthetic_lecture import FRAME_RATE, SCREEN, get_no_lecturer, hold_pages, simulate_recording

import compositor
from compositor.core.errors import InputError
from compositor.core.progress import ignore_progress
from compositor.core.time_range import TimeRange
from compositor.deck.collection import DeckCollection
from compositor.deck.shown_slides import ShownSlides
from compositor.jobs.analyze import _infer_offscreen_spans
from compositor.jobs.corrections import merge_corrections, rebuild_chapters
from compositor.jobs.inputs import JobInputs
from compositor.plan.model import Screen, Slide, Span
from compositor.review.document import PlanDocument
from compositor.review.edits import ConfirmSpan, SetPage, SetPassThrough, SpanReference, SplitSpan
from compositor.review.preview import encode_thumbnail
from compositor.review.session import ReviewSession, ScreenHintRequest

SLIDE_TEXTS = (
    ("Tides and old harbors", "The moon pulls the ocean", "Spring tides follow the new moon"),
    ("Bread at home", "Yeast turns sugar into gas", "Knead dough until it stretches"),
    ("Planned layoffs", "Glaciers carve deep valleys", "Moraines mark where ice stopped"),
)
SLIDE_RECTANGLE = pymupdf.Rect(136, 30, 584, 310)


@pytest.fixture(scope="module")
def plan_path(tmp_path_factory):
    """The analysis of 4 s that show page 1 of borderless landscape notes pages. Page 4 has only notes."""
    directory = tmp_path_factory.mktemp("notes")
    document = pymupdf.open()
    for texts in SLIDE_TEXTS:
        page = document.new_page(width=720, height=540)
        for index, text in enumerate(texts):
            page.insert_text((164, 72 + 70 * index), text, fontsize=18 if index else 24)
        page.insert_text((136, 360), "Secret remark", fontsize=34)
    document.new_page(width=720, height=540).insert_text((60, 100), "Secret remark, continued", fontsize=24)
    document.save(directory / "deck.pdf")
    image = np.asarray(document[0].get_pixmap(matrix=pymupdf.Matrix(2, 2), clip=SLIDE_RECTANGLE).pil_image())
    simulate_recording(directory / "talk.mp4", hold_pages((4 * FRAME_RATE, image)), lecturer=get_no_lecturer)
    compositor.analyze(directory / "talk.mp4", directory / "deck.pdf", directory / "plan.json")
    return directory / "plan.json"


@pytest.fixture
def document(plan_path):
    return PlanDocument(plan_path)


@pytest.fixture
def shown_span(document):
    (span,) = document.plan.screens[0].spans
    assert span.slide.crop[3] == pytest.approx(310 / 540, abs=0.01)
    return span


def append_inferred_span(document, slide, **fields):
    """Return the plan of `document` with `slide` inferred in its second half, and its chapters rebuilt."""
    (span,) = document.plan.screens[0].spans
    screen = Screen((replace(span, end=2), Span(2, span.end, "inferred", slide, **fields)))
    return rebuild_chapters(replace(document.plan, screens=(screen,)), (), document.inputs)


def export_player_slides(plan, directory, **keywords):
    text = compositor.export_plan(plan, directory / "player.html", "player", **keywords).written.read_text()
    return list(map(json.loads, re.findall(r'class="slide-record">(.*?)</script>', text)))


def test_set_page_keeps_crop_when_span_was_cropped_or_passed_through(document, shown_span):
    for edit in SplitSpan(0, 2), SetPassThrough(0, 3), SetPage(0, 3, Slide(1, 3)), SetPage(0, 1, Slide(1, 2)):
        document.apply_edit(edit)
    expected_slides = [replace(shown_span.slide, page=page) for page in (2, 3)]
    assert [span.slide for span in document.plan.screens[0].spans] == expected_slides


def test_set_page_crops_or_refuses_page_when_span_is_inferred(document, shown_span):
    document.commit_plan(append_inferred_span(document, Slide(1, 2)))
    document.apply_edit(SetPage(0, 3, Slide(1, 3)))
    assert document.plan.screens[0].spans[1].slide == replace(shown_span.slide, page=3)
    with pytest.raises(InputError, match="speaker's notes"):
        document.apply_edit(SetPage(0, 3, Slide(1, 4)))


def test_review_crops_thumbnails_and_suggestions(document, shown_span):
    session = ReviewSession(document)
    ranking = session.rank_pages(SpanReference(0, 1))
    proposal, *_ = session.propose_screens(ScreenHintRequest(1, shown_span.position.corners))
    session.close()
    assert (ranking.slide_indices[0], ranking.inlier_ratio > 0.8) == (0, True)
    np.testing.assert_allclose(proposal.outline.corners, SCREEN.corners, atol=8)
    assert session.list_slide_titles()[:3] == [texts[0] for texts in SLIDE_TEXTS]
    expected_slide = replace(shown_span.slide, page=2)
    assert session.get_thumbnail(1) == encode_thumbnail(document.inputs.decks, expected_slide)


def test_player_has_no_notes_when_all_pages_are_included(document, tmp_path):
    plan = append_inferred_span(document, Slide(1, 2), confirmed=True)
    slides = export_player_slides(plan, tmp_path, all_pages=True)
    assert [slide["text"].splitlines() for slide in slides] == list(map(list, SLIDE_TEXTS))


def test_player_has_one_slide_when_crops_differ_slightly(document, shown_span, tmp_path):
    shifted_slide = replace(shown_span.slide, crop=tuple(edge + 0.002 for edge in shown_span.slide.crop))
    screen = Screen((replace(shown_span, end=3), replace(shown_span, start=3, slide=shifted_slide)))
    (slide,) = export_player_slides(replace(document.plan, screens=(screen,)), tmp_path)
    assert [(clip["start"], clip["end"]) for clip in slide["clips"]] == [(0, shown_span.end)]


def test_crop_slide_keeps_full_page_when_no_screen_was_cropped(plan_path, shown_span):
    screens = [Screen((replace(shown_span, slide=Slide(1, 1)),))]
    decks = DeckCollection([plan_path.with_name("deck.pdf")])
    assert ShownSlides(screens, decks).list_presented_slides() == decks.slides


def test_inference_crops_slides_and_marks_spoken_headings(document, shown_span, tmp_path):
    sentences = [*SLIDE_TEXTS[0], *SLIDE_TEXTS[1], *SLIDE_TEXTS[2][1:], SLIDE_TEXTS[2][1]]
    captions_path = tmp_path / "captions.srt"
    captions_path.write_text(
        "".join(
            f"00:00:{index * 0.4:06.3f} --> 00:00:{index * 0.4 + 0.4:06.3f}\n{text}.\n\n"
            for index, text in enumerate(sentences)
        )
    )
    inputs = JobInputs(document.inputs.video_paths, document.inputs.deck_paths, captions_path=captions_path)
    screens = [Screen((replace(shown_span, end=1.2),))]
    (screen,), _ = _infer_offscreen_spans(inputs, None, screens, TimeRange(0, 4), ignore_progress)
    assert [(span.slide, span.heading_spoken) for span in screen.spans[1:]] == [
        (replace(shown_span.slide, page=2), True),
        (replace(shown_span.slide, page=3), False),
    ]


def test_merge_corrections_crops_confirmed_inference(document, shown_span):
    old_plan = append_inferred_span(document, Slide(1, 2), confirmed=True)
    plan, _ = merge_corrections(old_plan, document.plan, document.inputs)
    assert plan.screens[0].spans[1].slide == replace(shown_span.slide, page=2)


def test_inferred_chapter_has_heading_only_when_spoken_confirmed_or_requested(document, shown_span, tmp_path):
    slide = replace(shown_span.slide, page=3)
    assert append_inferred_span(document, slide, heading_spoken=True).chapters[1].title == "Planned layoffs"
    plan = append_inferred_span(document, slide)
    assert plan.chapters[1].title == "Slide 3"
    for show_inferred in (False, True):
        path = tmp_path / f"{show_inferred}.vtt"
        compositor.export_plan(plan, path, "vtt", show_inferred=show_inferred)
        assert ("Planned layoffs" in path.read_text()) == show_inferred
        options = compositor.Options(encoder="copy", show_inferred=show_inferred)
        compositor.render_plan(plan, path.with_suffix(".mp4"), options=options)
        with av.open(path.with_suffix(".mp4")) as container:
            assert ("Planned layoffs" in str(container.chapters())) == show_inferred
    document.commit_plan(plan)
    document.apply_edit(ConfirmSpan(0, 3))
    assert document.plan.chapters[1].title == "Planned layoffs"
