"""The player in a browser: playback, navigation, search and escaping."""

import shutil

import numpy as np
import pytest
from support.browser import open_browser_page
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_lecture import generate_contents, make_deck

from compositor.export.player.writer import PlayerClip, PlayerSlide, PlayerTalk, write_player
from compositor.transcript.cues import Cue

MARKUP_TEXT = "</script><!-- <img src=x onerror=\"document.title='run'\"> {title} <!-- data --> &amp;"
# Which frames are played depends on the machine's load, but the seek targets do not.
RECORD_SEEKS_SCRIPT = """() => {
  const { get, set } = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "currentTime");
  window.seekTimes = [];
  const recordSeek = (time) => seekTimes.push(time) && set.call(video, time);
  Object.defineProperty(video, "currentTime", { get, set: recordSeek });
}"""
CUES = [
    Cue(0.0, 1.0, "Welcome to the talk on Bézier curves."),
    Cue(1.0, 1.6, "今日は最短経路について話します。"),
    Cue(2.0, 2.4, "Die Straße ist ein Graph."),
    Cue(3.0, 3.5, MARKUP_TEXT),
    Cue(5.0, 5.8, "An aside on penguins."),
]


@pytest.fixture(scope="module")
def player_directory(tmp_path_factory):
    """Return a directory with a player and its video, moved after writing to test the relative URL."""
    directory = tmp_path_factory.mktemp("player") / "original"
    (directory / "media #1").mkdir(parents=True)
    video_path = write_recording(
        directory / "media #1" / "a#b?c%20 é.webm", generate_numbered_frames(150), codec="libvpx"
    )
    images = make_deck(directory / "deck.pdf", generate_contents(4))
    clips_of_both_talks = (PlayerClip(0, 2, 2.4, 0.9), PlayerClip(0, 3, 3.5, 0.3), PlayerClip(1, 1, 2, 1))
    slides = [
        PlayerSlide("1", "Curves", "Control points", images[0], (PlayerClip(0, 0.0, 1.6, 0.9),)),
        PlayerSlide("2", "Graphs", "Edges", images[1], clips_of_both_talks),
        PlayerSlide("7", MARKUP_TEXT, MARKUP_TEXT, images[2], ()),
        PlayerSlide("8", "Trees", "Δέντρος", images[3], (PlayerClip(1, 1.0, np.float32(2.0), 0.8),)),
    ]
    talks = [
        PlayerTalk("Monday", video_path, CUES),
        PlayerTalk(MARKUP_TEXT, None, [Cue(1.0, 2.0, "Only words here.")]),
    ]
    write_player(directory / "player.html", directory, MARKUP_TEXT, iter(slides), talks)
    assert str(directory.parent) not in (directory / "player.html").read_text()
    return shutil.move(directory, directory.with_name("moved"))


@pytest.fixture(scope="module")
def browser_page():
    with open_browser_page() as page:
        yield page


@pytest.fixture
def page(browser_page, player_directory):
    """Return the shared browser page with the player freshly loaded."""
    browser_page.goto("about:blank")
    browser_page.goto((player_directory / "player.html").as_uri())
    return browser_page


def wait_until_paused(page, min_time):
    """Wait until the video is paused after `min_time`, in seconds, and return its current time."""
    page.wait_for_function(f"video.paused && !video.seeking && video.currentTime > {min_time}")
    return page.evaluate("video.currentTime")


def search_titles(page, query):
    """Enter `query` in the search field, and return the titles of the results."""
    page.fill("#search", query)
    return page.locator("#slide-list .name").all_inner_texts()


def test_playback_plays_clips_of_one_talk_and_pauses(page):
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#transcript span") == "Die Straße ist ein Graph."
    page.evaluate(RECORD_SEEKS_SCRIPT)
    page.keyboard.press("Space")
    assert 3.4 < wait_until_paused(page, min_time=2.1) < 3.5
    assert page.evaluate("seekTimes") == pytest.approx([2, 3, 3.5], abs=0.1)
    assert "unsure" in page.inner_text("#clips [aria-current=true]")


def test_navigation_selects_slide_by_mouse_keyboard_and_url_fragment(page):
    page.click("#next")
    page.keyboard.press("End")
    assert page.inner_text("#slide-counter") == "Slide 8 · 4 of 4"
    page.reload()
    assert page.inner_text("#title") == "Trees"
    page.click("#slide-list button >> nth=2")
    assert page.is_visible("#no-clips-message")
    assert not page.is_visible("#video")
    assert page.evaluate("slide.decode().then(() => slide.naturalWidth)") == 960


def test_search_finds_slide_text_and_transcript_in_any_writing_system(page):
    assert search_titles(page, "bezier CONTROL") == ["Curves"]
    assert search_titles(page, "最短") == ["Curves"]
    assert search_titles(page, "ΔΕΝΤΡΟΣ") == ["Trees"]
    assert search_titles(page, "(.*") == []
    assert search_titles(page, "strasse") == ["Graphs"]
    page.keyboard.press("Enter")
    assert page.inner_text("#transcript mark") == "Straße"
    assert search_titles(page, "penguin") == ["Monday"]
    page.click("#slide-list button")
    assert page.is_visible("#no-slide")
    assert wait_until_paused(page, min_time=4) == pytest.approx(5, abs=0.01)


def test_player_shows_transcript_and_plays_chosen_file_when_talk_has_no_video(page, player_directory):
    page.keyboard.press("End")
    assert page.inner_text("#transcript span") == "Only words here."
    with page.expect_file_chooser() as chooser:
        page.click("#choose")
    chooser.value.set_files(next(player_directory.rglob("*.webm")))
    assert 1.9 < wait_until_paused(page, min_time=1.5) < 2
    assert not page.is_visible("#missing")


def test_player_displays_markup_as_plain_text(page):
    page.keyboard.press("ArrowRight")
    page.keyboard.press("n")
    assert search_titles(page, "<img") == ["Graphs", MARKUP_TEXT]
    assert page.title() == page.inner_text("h1") == page.inner_text("#transcript span") == MARKUP_TEXT
    assert page.locator("img[src=x]").count() == 0


def test_player_makes_no_network_request_and_fits_phone_viewport(page):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert requested_urls
    assert all(url.startswith(("file:", "data:")) for url in requested_urls)
