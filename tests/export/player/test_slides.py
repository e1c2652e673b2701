"""Which slides, text and image content the player includes, and what it redacts."""

import dataclasses
import json
import re
from base64 import b64decode
from typing import NamedTuple

import cv2
import numpy as np
import pymupdf
import pytest
from msgspec.structs import replace
from support.synthetic_lecture import (
    FRAME_SIZE,
    SCREEN,
    compute_pixel_distance,
    generate_contents,
    hold_pages,
    make_deck,
    simulate_recording,
)

from compositor.core.errors import InputError
from compositor.core.input_files import compute_fingerprint
from compositor.jobs.export import export_plan
from compositor.plan.model import DeckFile, Plan, Position, Screen, Slide, Span, VideoFile

SCREEN_POSITION = Position.from_placement(SCREEN)
PAGE_SIZE = (960, 600)  # Of the images from `make_deck`.


class ExportedPlayer(NamedTuple):
    """The JSON records of a player, and the notes of its export."""

    talk: dict
    slides: dict[str, dict]  # By label.
    notes: str


def export_player(plan, output_directory, **keywords):
    """Export `plan` as a player, and parse its records."""
    result = export_plan(plan, output_directory / "player.html", "player", overwrite=True, **keywords)
    talk, *slides = map(
        json.loads, re.findall(r'json" class="\w+-record">(.*?)</script>', result.written.read_text())
    )
    return ExportedPlayer(talk, {slide["label"]: slide for slide in slides}, " ".join(result.notes))


def decode_image(slide_record):
    """Return the image of a slide as uint8 RGB at `PAGE_SIZE`."""
    webp_bytes = np.frombuffer(b64decode(slide_record["imageUrl"].split(",")[1]), np.uint8)
    return cv2.resize(cv2.imdecode(webp_bytes, cv2.IMREAD_COLOR_RGB), PAGE_SIZE, interpolation=cv2.INTER_AREA)


def make_plan(video_path, deck_path, *spans):
    """Return a plan with one screen, which ends with the last of `spans`."""
    video = VideoFile(video_path, compute_fingerprint(video_path), FRAME_SIZE, spans[-1].end)
    deck = DeckFile(deck_path, compute_fingerprint(deck_path), len(pymupdf.open(deck_path)))
    return Plan(video, (deck,), (Screen(spans),), ())


def test_player_contains_shown_pages_with_clips_and_transcript(lecture, tmp_path):
    captions_path = tmp_path / "captions.srt"
    captions_path.write_text("1\n00:00:01,000 --> 00:00:02,000\nGood morning.\n")
    talk, slides, _ = export_player(
        lecture.result.plan, tmp_path, captions=captions_path, link=lecture.output_path
    )
    *_, last_shown_content, unshown_content = generate_contents(4)
    assert list(slides) == ["1", "2", "3", "4", "5"]
    assert [(clip["start"], clip["end"]) for clip in slides["1"]["clips"]] == [(0, 2.5), (6.7, 6.9)]
    assert slides["5"]["title"] == lecture.headings[2]
    assert all(bullet in slides["5"]["text"] for bullet in last_shown_content.bullets)
    assert (compute_pixel_distance(decode_image(slides["5"]), lecture.pages[4]) > 100).mean() < 0.001
    assert unshown_content.heading not in json.dumps(slides)
    assert talk["cues"] == [[1, 2, "Good morning."]]
    assert (tmp_path / talk["video"]).samefile(lecture.output_path)


def test_player_contains_unshown_page_when_all_pages_is_set(lecture, tmp_path):
    unshown_slide = export_player(lecture.result.plan, tmp_path, all_pages=True).slides["6"]
    assert unshown_slide["title"] == generate_contents(4)[3].heading
    assert unshown_slide["clips"] == []


def test_player_redacts_image_and_text_when_content_was_never_visible(tmp_path):
    video_path = tmp_path / "talk.mp4"
    deck_path = tmp_path / "deck.pdf"
    list_content, chart_content = generate_contents(2)
    list_page, chart_page = make_deck(deck_path, [list_content, chart_content])
    build_steps = [
        dataclasses.replace(list_content, bullets=list_content.bullets[:count]) for count in (1, 2)
    ]
    one_bullet_page, two_bullet_page = make_deck(tmp_path / "steps.pdf", build_steps)
    covered_chart_page = chart_page.copy()
    covered_chart_page[340:570, 560:900] = (200, 60, 60)
    simulate_recording(
        video_path,
        hold_pages(
            (6, one_bullet_page), (8, two_bullet_page), (20, covered_chart_page), (6, one_bullet_page)
        ),
    )
    spans = [
        Span(start, end, "slide", Slide(1, page_number), SCREEN_POSITION)
        for start, end, page_number in ((0, 1.4, 1), (1.4, 3.4, 2), (3.4, 4, 1))
    ]

    _, slides, notes = export_player(make_plan(video_path, deck_path, *spans), tmp_path)

    assert list_content.bullets[0] in slides["1"]["text"]
    assert list_content.bullets[1] in slides["1"]["text"]
    assert list_content.bullets[2] not in slides["1"]["text"]
    unrevealed_mask = (compute_pixel_distance(list_page, two_bullet_page) > 150) & (np.arange(960) < 400)
    assert decode_image(slides["1"])[unrevealed_mask].min() > 200
    assert "%" not in slides["2"]["text"]
    blue_minus_red = decode_image(slides["2"])[400:500, 600:860] @ [-1, 0, 1]
    assert blue_minus_red.max() < 40  # The chart's bars are blue.
    assert "page(s) 1, 2 were never seen" in notes


def test_player_uses_camera_image_without_text_when_screen_differs(lecture, tmp_path):
    plan = make_plan(
        lecture.video_path, lecture.deck_path, Span(0, 2, "differs", Slide(1, 6), SCREEN_POSITION)
    )
    slide = export_player(plan, tmp_path).slides["6"]
    assert slide["title"] == "Slide 6"
    assert slide["text"] == ""
    assert compute_pixel_distance(decode_image(slide), lecture.pages[5]).min() > 0


def test_player_omits_inferred_page_unless_confirmed_or_requested(lecture, tmp_path):
    confirmed_span = Span(0, 2, "inferred", Slide(1, 1), confirmed=True)
    unconfirmed_span = Span(2, 4, "inferred", Slide(1, 6))
    plan = make_plan(lecture.video_path, lecture.deck_path, confirmed_span, unconfirmed_span)
    _, slides, notes = export_player(plan, tmp_path)
    assert list(slides) == ["1"]
    assert "--show-inferred" in notes
    assert list(export_player(plan, tmp_path, show_inferred=True).slides) == ["1", "6"]
    with pytest.raises(InputError, match="shows no page"):
        export_player(replace(plan, screens=(Screen((unconfirmed_span,)),)), tmp_path)


def test_player_omits_speaker_notes_and_invisible_text(lecture, tmp_path):
    deck_path = tmp_path / "with-notes.pdf"
    with pymupdf.open(lecture.deck_path) as source_document, pymupdf.open() as notes_document:
        for source_page in source_document.pages(0, 2):
            rect = source_page.rect
            page = notes_document.new_page(width=2 * rect.width, height=rect.height)
            page.show_pdf_page(rect, source_document, source_page.number)
            page.insert_text((rect.width + 40, 60), "Secret: skip this", fontsize=40)
            page.insert_text((40, rect.height * 0.8), "Secret answer", fontsize=14, color=(1, 1, 1))
        notes_document.save(deck_path)
    left_half = Slide(1, 1, 1, (0, 0, 0.5, 1))
    plan = make_plan(lecture.video_path, deck_path, Span(0, 2, "slide", left_half, SCREEN_POSITION))
    slides = export_player(plan, tmp_path, all_pages=True).slides
    assert list(slides) == ["1", "2"]
    assert "Secret" not in json.dumps(slides)
    assert compute_pixel_distance(decode_image(slides["2"]), lecture.pages[1]).mean() < 3
    with pytest.raises(InputError, match="speaker's notes"):
        export_player(replace(plan, screens=()), tmp_path, all_pages=True)
