"""Generated decks, and projected content that equals them or differs from them in a known way.

Each `project_*` function writes a deck of `contents` to `deck_path` and returns one `Projection` per frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from compositor.deck.collection import DeckCollection
from compositor.deck.generator import LIGHT_THEME, PAGE_SIZE_POINTS, RgbColor, SlideContent, Theme, write_deck
from compositor.deck.revision_lines import BoxPoints, RevisionLine, add_revision_lines
from compositor.numeric.arrays import ByteImage, Plane

IMAGE_SIZE = (960, 600)
VOCABULARY = (
    "graph node edge path cycle tree forest weight flow cut search queue stack heap order bound proof "
    "lemma greedy random matrix vector prime factor signal filter kernel sample window phase"
)
REVISION_MARGIN_POINTS = 8


@dataclass(frozen=True, eq=False)
class Projection:
    """What the projector shows in one frame. Images are RGB, in page space."""

    page_number: int  # From 1.
    screen_image: ByteImage
    deck_image: ByteImage
    camera_region: Plane | None = None  # 255 where only the camera has the content.


@dataclass(frozen=True)
class Revision:
    """The last element of a line on the screen and in the deck: a word, or the fill color of a box."""

    prefix: str
    screen_version: str | RgbColor
    deck_version: str | RgbColor


REVISIONS = {
    "word": Revision("The cost will ", "increase", "decline"),
    "digits": Revision("Total cost ", "3,580,600", "8,936,950"),
    "digit": Revision("Total cost ", "3,580,600", "3,510,600"),
    "color": Revision("Build status ", (0.85, 0.15, 0.15), (0.15, 0.6, 0.2)),
}


def generate_contents(page_count: int, seed: int = 0) -> list[SlideContent]:
    """Return pages of random words, each with a heading and three bullets, and every second with a chart."""
    random = np.random.default_rng(seed)

    def sample_words(word_count: int) -> str:
        return " ".join(random.choice(VOCABULARY.split(), word_count, replace=False)).capitalize()

    return [
        SlideContent(
            sample_words(3),
            tuple(sample_words(5) for _ in range(3)),
            tuple(random.uniform(0.2, 0.8, 3 * (index % 2))),
        )
        for index in range(page_count)
    ]


def make_deck(path: Path, contents: Sequence[SlideContent], theme: Theme = LIGHT_THEME) -> list[ByteImage]:
    """Write a deck to `path`, and return its pages as RGB images of IMAGE_SIZE."""
    write_deck(path, contents, theme)
    return _rasterize_deck(path)


def project_deck(deck_path: Path, contents: Sequence[SlideContent], frames_per_page: int) -> list[Projection]:
    """Show each page unchanged."""
    images = make_deck(deck_path, contents)
    pages = [Projection(number, image, image) for number, image in enumerate(images, 1)]
    return [page for page in pages for _ in range(frames_per_page)]


def project_ink(deck_path: Path, contents: Sequence[SlideContent], frames_per_page: int) -> list[Projection]:
    """Draw a growing pen stroke and a moving laser dot on each page."""
    projections = []
    for index, page in enumerate(project_deck(deck_path, contents, frames_per_page)):
        progress = (index % frames_per_page + 1) / frames_per_page
        x = np.linspace(90, 150 + 350 * progress, 80)
        stroke = np.column_stack([x, 420 + 45 * np.sin(x / 30)]).astype(np.int32)
        laser_position = (round(120 + 650 * progress), round(150 + 120 * progress))
        image = page.deck_image.copy()
        region = np.zeros(IMAGE_SIZE[::-1], np.uint8)
        cv2.polylines(image, [stroke], False, (20, 40, 200), 5, cv2.LINE_AA)
        cv2.circle(image, laser_position, 7, (255, 30, 30), cv2.FILLED, cv2.LINE_AA)
        cv2.polylines(region, [stroke], False, (255,), 25)
        cv2.circle(region, laser_position, 17, (255,), cv2.FILLED)
        projections.append(replace(page, screen_image=image, camera_region=region))
    return projections


def project_builds(
    deck_path: Path, contents: Sequence[SlideContent], frames_per_page: int
) -> list[Projection]:
    """Omit each page's last bullet for the first half of its frames. The deck has only the finished pages."""
    early_images = make_deck(deck_path, [replace(page, bullets=page.bullets[:-1]) for page in contents])
    return [
        replace(page, screen_image=early_images[page.page_number - 1])
        if index % frames_per_page < frames_per_page / 2
        else page
        for index, page in enumerate(project_deck(deck_path, contents, frames_per_page))
    ]


def project_revisions(
    deck_path: Path, contents: Sequence[SlideContent], frames_per_page: int, revisions: Sequence[Revision]
) -> list[Projection]:
    """Add a line to each page, whose last word or color differs between the screen and the deck.

    `revisions` has one item for each of `contents`.
    """
    screen_lines = [RevisionLine(revision.prefix, revision.screen_version) for revision in revisions]
    deck_lines = [RevisionLine(revision.prefix, revision.deck_version) for revision in revisions]
    write_deck(deck_path, contents)
    deck_boxes = add_revision_lines(deck_path, deck_lines)
    deck_images = _rasterize_deck(deck_path)
    with TemporaryDirectory() as directory:
        screen_path = Path(directory, "screen.pdf")
        write_deck(screen_path, contents)
        screen_boxes = add_revision_lines(screen_path, screen_lines)
        screen_images = _rasterize_deck(screen_path)
    pages = []
    for index, revision in enumerate(revisions):
        is_revised = revision.screen_version != revision.deck_version
        region = _draw_revision_region(screen_boxes[index], deck_boxes[index]) if is_revised else None
        pages.append(Projection(index + 1, screen_images[index], deck_images[index], region))
    return [page for page in pages for _ in range(frames_per_page)]


def _rasterize_deck(path: Path) -> list[ByteImage]:
    """Return the pages of the PDF at `path`, as RGB images of IMAGE_SIZE."""
    decks = DeckCollection([path])
    return [decks.rasterize(index, IMAGE_SIZE) for index in range(len(decks))]


def _draw_revision_region(screen_box: BoxPoints, deck_box: BoxPoints) -> Plane:
    """Return a page-space mask that is 255 within REVISION_MARGIN_POINTS of the two boxes' bounding box.

    The boxes are in PDF points, and the mask has `IMAGE_SIZE`.
    """
    boxes = np.array([screen_box, deck_box])
    top_left = boxes[:, :2].min(0) - REVISION_MARGIN_POINTS
    bottom_right = boxes[:, 2:].max(0) + REVISION_MARGIN_POINTS
    bounds = np.concatenate([top_left, bottom_right])
    left, top, right, bottom = np.rint(bounds * IMAGE_SIZE[0] / PAGE_SIZE_POINTS[0]).astype(int)
    region = np.zeros(IMAGE_SIZE[::-1], np.uint8)
    region[top:bottom, left:right] = 255
    return region
