"""Tests of `match`, and of the pages that `enhance` infers from a transcript."""

import csv
import json
import shutil
from fractions import Fraction
from pathlib import Path

import av
import cv2
import pytest
from support.browser import open_browser_page
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_lecture import (
    FRAME_RATE,
    compute_pixel_distance,
    decode_rgb_frames,
    get_no_lecturer,
    hold_pages,
    make_deck,
    simulate_recording,
)
from support.synthetic_transcript import (
    build_slide_contents,
    format_srt,
    format_vtt,
    generate_pages,
    generate_transcript,
)

import compositor
from compositor.cli.main import main
from compositor.deck.generator import SlideContent, write_deck

PAGES = generate_pages(8)
TRANSCRIPT = generate_transcript(PAGES[:7])
EXPECTED_SNIPPETS = [(index + 1, 30.0 * index, 30.0 * index + 30) for index in range(7)]


@pytest.fixture
def match_workspace(tmp_path, monkeypatch):
    """Change to a directory with deck.pdf, and captions.vtt, which discusses all but its last page."""
    monkeypatch.chdir(tmp_path)
    write_deck(Path("deck.pdf"), build_slide_contents(PAGES))
    Path("captions.vtt").write_text(format_vtt(TRANSCRIPT))


@pytest.fixture
def image_deck(match_workspace):
    """The name of a directory with the deck's pages as PNG files."""
    Path("images").mkdir()
    for index, image in enumerate(make_deck(Path("deck.pdf"), build_slide_contents(PAGES))):
        cv2.imwrite(f"images/{index}.png", image)
    return "images"


def list_snippets(result):
    return [(page.page, snippet.start, snippet.end) for page in result.pages for snippet in page.snippets]


def write_screenless_recording(name="talk.mp4", duration_seconds=210, **arguments):
    """Write a recording at 1 frame per second that shows no screen, by default as long as `TRANSCRIPT`."""
    return write_recording(Path(name), generate_numbered_frames(duration_seconds), frame_rate=1, **arguments)


def read_video_packets(path):
    with av.open(str(path)) as container:
        return [
            (packet.pts * packet.time_base, bytes(packet))
            for packet in container.demux(video=0)
            if packet.size
        ]


def read_csv_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_match_csv_has_one_row_per_snippet(match_workspace, capsys):
    assert main(["match", "deck.pdf", "captions.vtt", "-o", "out.csv"]) == 0
    rows = read_csv_rows("out.csv")
    assert [(int(row["page"]), float(row["start"]), float(row["end"])) for row in rows] == EXPECTED_SNIPPETS
    assert [row["title"] for row in rows] == [lines[0] for lines in PAGES[:7]]
    assert "Pages with none: 8" in capsys.readouterr().out


def test_match_json_includes_pages_without_snippets(match_workspace):
    assert main(["match", "deck.pdf", "captions.vtt", "-o", "out.json", "--method", "sequentialign"]) == 0
    pages = json.loads(Path("out.json").read_text())["pages"]
    assert [page["page"] for page in pages] == list(range(1, 9))
    assert 0 < sum(bool(page["snippets"]) for page in pages) < 7


def test_match_csv_escapes_title_when_it_starts_like_formula(match_workspace):
    heading, *bullets = PAGES[0]
    formula_slide = SlideContent("=cmd " + heading, tuple(bullets))
    write_deck(Path("deck.pdf"), [formula_slide, *build_slide_contents(PAGES[1:])])
    compositor.match("deck.pdf", "captions.vtt", "out.csv")
    assert read_csv_rows("out.csv")[0]["title"].startswith("'=cmd")


def test_match_html_has_slides_and_plays_video_beside_captions(match_workspace):
    write_screenless_recording("captions.mp4")
    compositor.match("deck.pdf", "captions.vtt", "out.html")
    with open_browser_page() as page:
        page.goto(Path("out.html").resolve().as_uri())
        page.wait_for_function("document.querySelector('video').duration > 200")
        assert all(lines[0] in page.content() for lines in PAGES)


def test_match_selects_sidecar_captions_in_language_of_deck(match_workspace):
    write_screenless_recording()
    Path("talk.de.srt").write_text(format_srt(generate_transcript(generate_pages(7, seed=3))))
    Path("talk.en-GB.srt").write_text(format_srt(TRANSCRIPT))
    Path("talk.part2.srt").write_text(format_srt(generate_transcript(PAGES[::-1], sentences_per_page=9)))
    Path("talk.json").write_text('{"camera": 1}')
    assert list_snippets(compositor.match("deck.pdf", "talk.mp4")) == EXPECTED_SNIPPETS


def test_match_uses_embedded_captions(match_workspace):
    def add_subtitle_stream(output):
        stream = output.add_stream("mov_text")
        stream.time_base = Fraction(1, 1000)
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.subtitle_header = b"[Script Info]\n"
        packets = [av.Packet(len(cue.text).to_bytes(2) + cue.text.encode()) for cue in TRANSCRIPT]
        for packet, cue in zip(packets, TRANSCRIPT, strict=True):
            packet.stream = stream
            packet.time_base = Fraction(1, 1000)
            packet.duration = 5000
            packet.pts = round(1000 * cue.start)
            packet.dts = packet.pts
        return packets

    video_path = write_screenless_recording(add_streams=add_subtitle_stream)
    assert list_snippets(compositor.match("deck.pdf", video_path)) == EXPECTED_SNIPPETS


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_match_uses_ocr_when_pages_have_no_text(image_deck):
    assert (
        list_snippets(compositor.match(image_deck, "captions.vtt", ocr_language="eng")) == EXPECTED_SNIPPETS
    )


def test_match_names_package_to_install_when_ocr_is_unavailable(image_deck, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(compositor.InputError, match="tesseract-ocr"):
        compositor.match(image_deck, "captions.vtt")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("captions.vtt deck.pdf -o out.csv", "deck first"),
        ("deck.pdf captions.vtt -o out.txt", ".csv, .json or .html"),
        ("deck.pdf missing.srt -o out.csv", "does not exist"),
        ("deck.pdf deck.pdf -o out.csv", "no timed text"),
        ("deck.pdf talk.mp4 -o out.csv", "neither captions nor audio"),
    ],
)
def test_match_reports_error_and_writes_nothing_when_input_is_invalid(
    match_workspace, capsys, arguments, expected_message
):
    write_screenless_recording()
    assert main(["match", *arguments.split()]) == 1
    assert expected_message in capsys.readouterr().err
    assert not list(Path().glob("out*"))


def test_enhance_adds_chapters_and_copies_video_when_recording_has_no_screen(match_workspace):
    cues = generate_transcript(PAGES[:7], sentence_seconds=0.5)
    # Each page's first sentence is its heading, which may then title the chapter.
    cues[::6] = [cue._replace(text=f"{lines[0]}.") for cue, lines in zip(cues[::6], PAGES[:7], strict=True)]
    Path("captions.vtt").write_text(format_vtt(cues))
    video_path = write_screenless_recording(duration_seconds=21, display_rotation=(90, False))
    result = compositor.enhance(video_path, "deck.pdf", "out.mp4", captions="captions.vtt", track="t.csv")
    expected_chapters = [(3 * index, PAGES[index][0]) for index in range(7)]
    assert [(chapter.start, chapter.title) for chapter in result.plan.chapters] == expected_chapters
    assert read_video_packets("out.mp4") == read_video_packets("talk.mp4")
    with av.open("out.mp4") as container:
        assert len(container.chapters()) == 7
        assert next(container.decode(video=0)).rotation == 90
    rows = read_csv_rows("t.csv")
    assert {(row["state"], row["page"]) for row in rows} == {("inferred", "")}
    assert [float(row["time"]) for row in rows] == list(range(21))


def test_analyze_raises_no_match_when_transcript_discusses_another_deck(match_workspace):
    transcript = generate_transcript(generate_pages(7, seed=3), sentence_seconds=0.5)
    Path("talk.srt").write_text(format_srt(transcript))
    with pytest.raises(compositor.NoMatchError):
        compositor.analyze(write_screenless_recording(duration_seconds=21), "deck.pdf")


def test_enhance_infers_pages_but_inserts_none_when_screen_is_out_of_shot(match_workspace):
    page_images = make_deck(Path("deck.pdf"), build_slide_contents(PAGES))
    cutaway = cv2.resize(next(generate_numbered_frames(1)), (640, 360))
    simulate_recording(
        Path("talk.mp4"),
        hold_pages(*((3 * FRAME_RATE, image) for image in page_images[:5])),
        lecturer=get_no_lecturer,
        postprocess=lambda frame_index, frame: cutaway if 45 <= frame_index < 105 else frame,
    )
    Path("talk.vtt").write_text(format_vtt(generate_transcript(PAGES[:5], sentence_seconds=0.5)))
    plan = compositor.enhance("talk.mp4", "deck.pdf", "out.mp4").plan
    inferred_spans = [
        (span.start, span.end, span.slide.page) for span in plan.screens[0].spans if span.state == "inferred"
    ]
    assert inferred_spans == [(4.5, 6, 2), (6, 9, 3), (9, 10.5, 4)]
    assert [chapter.start for chapter in plan.chapters] == [0, 3, 6, 9, 12]
    output_frame = decode_rgb_frames("out.mp4")[75]
    assert compute_pixel_distance(output_frame, decode_rgb_frames("talk.mp4")[75]).mean() < 2

    def render_slides_only_frame(**overrides):
        options = compositor.load_options("slides-only", **overrides)
        compositor.render_plan(plan, "slides.mp4", start=7, end=8, options=options, overwrite=True)
        return decode_rgb_frames("slides.mp4")[0]

    assert compute_pixel_distance(render_slides_only_frame(), cutaway).mean() < 12
    inferred_page = render_slides_only_frame(show_inferred=True)[:, 32:-32]
    assert compute_pixel_distance(inferred_page, cv2.resize(page_images[2], (576, 360))).mean() < 4
