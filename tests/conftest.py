"""Settings and fixtures that all tests share."""

import gc
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import settings
from support.synthetic_lecture import (
    generate_contents,
    hold_pages,
    make_build_steps,
    make_deck,
    simulate_recording,
)

import compositor
from compositor.jobs.execution.process_state import configure_process

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
configure_process()  # As the command does. Otherwise library threads compete with parallel test processes.


@pytest.fixture(scope="module", autouse=True)
def freeze_heap():
    """Exempt the loaded modules and kernels from the garbage collection that follows each task of a job."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def lecture(tmp_path_factory):
    """A simulated talk and the result of enhancing it, with each frame's true page in `page_numbers`.

    It has build steps, a slide from another deck, a page that is shown for two frames, and one that never is.
    """
    directory = tmp_path_factory.mktemp("lecture")
    video_path = directory / "talk.mp4"
    deck_path = directory / "deck.pdf"
    output_path = directory / "out.mp4"
    first, second, third, fourth = generate_contents(4)
    pages = make_deck(deck_path, [first, *make_build_steps(second), third, fourth])
    make_deck(directory / "other.pdf", generate_contents(3, seed=9))
    (foreign_page,) = make_deck(directory / "foreign.pdf", generate_contents(1, seed=7))
    schedule = [(25, 1), (10, 2), (10, 3), (10, 4), (12, None), (2, 1), (26, 5)]  # Frame count, page number.
    screen_images = hold_pages(
        *((frame_count, pages[number - 1] if number else foreign_page) for frame_count, number in schedule)
    )
    recording = simulate_recording(video_path, screen_images)
    return SimpleNamespace(
        video_path=video_path,
        deck_path=deck_path,
        output_path=output_path,
        pages=pages,
        headings=[content.heading for content in (first, second, third)],
        page_numbers=[number for frame_count, number in schedule for _ in range(frame_count)],
        recording=recording,
        result=compositor.enhance(video_path, deck_path, output_path, track=directory / "t.csv"),
    )


@pytest.fixture
def workspace(lecture, tmp_path, monkeypatch):
    """The working directory, with copies of the lecture's talk.mp4, deck.pdf, other.pdf and plan.json."""
    directory = tmp_path / "work"
    directory.mkdir()
    for name in ("talk.mp4", "deck.pdf", "other.pdf", "out.plan.json"):
        shutil.copy(lecture.video_path.with_name(name), directory / name.removeprefix("out."))
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture(scope="session")
def chunked_output_path(lecture):
    """The path of the lecture, rendered without interruption in chunks of one second."""
    output_path = lecture.output_path.with_name("chunked.mp4")
    compositor.render_plan(lecture.result.plan, output_path, options=compositor.Options(chunk_seconds=1))
    return output_path
