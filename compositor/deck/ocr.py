"""Slide text for transcript alignment, with Tesseract OCR for slides that embed little or no text."""

import os
import subprocess
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from compositor.core.concurrency import get_cpu_count, map_ordered
from compositor.core.errors import InputError
from compositor.core.programs import ExternalProgram
from compositor.core.progress import ProgressCallback, Stage
from compositor.deck.collection import DeckCollection
from compositor.deck.parameters import DEFAULT_OCR_PARAMETERS, OcrParameters
from compositor.deck.text import TextLine, TextWord, normalize_text
from compositor.numeric.arrays import Plane
from compositor.plan.model import Slide

# Tesseract's TSV output.
LEVEL_COLUMN = 0
LINE_ID_COLUMNS = slice(2, 5)  # Block, paragraph and line number.
BOX_COLUMNS = slice(6, 10)  # Left, top, width and height, in pixels.
CONFIDENCE_COLUMN = 10
TEXT_COLUMN = 11
WORD_LEVEL = "5"

ORIENTATION_MODEL_NAME = "osd"  # Tesseract lists it with the languages.
MAX_LISTED_LANGUAGE_COUNT = 20
MAX_QUOTED_ERROR_CHARACTERS = 200
TESSERACT = ExternalProgram(
    "Tesseract",
    "tesseract",
    {
        "macos": "tesseract",
        "windows": "UB-Mannheim.TesseractOCR",
        "debian": "tesseract-ocr",
        "fedora": "tesseract",
        "arch": "tesseract tesseract-data-eng",
        "suse": "tesseract-ocr",
        "alpine": "tesseract-ocr tesseract-ocr-data-eng",
    },
    windows_directory="Tesseract-OCR",
)


class SlideTexts(NamedTuple):
    """The text of each requested slide, and notes for the summary about slides without any."""

    lines_by_slide: list[list[TextLine]]
    notes: list[str]


def extract_slide_texts(
    decks: DeckCollection,
    slides: Sequence[int | Slide],
    languages: str | None,
    progress: ProgressCallback,
    parameters: OcrParameters = DEFAULT_OCR_PARAMETERS,
) -> SlideTexts:
    """Return the text lines of `slides`, using OCR where the embedded text is too short.

    `languages` is in Tesseract's syntax, such as "deu+eng". None selects all installed languages if there
    are few, and otherwise English.

    Raises:
        InputError: Tesseract fails, lacks one of `languages`, or is missing although most slides need it.
    """
    texts = [decks.extract_text_lines(slide) for slide in slides]
    ocr_indices = [
        index
        for index, lines in enumerate(texts)
        if _count_characters(lines) < parameters.min_embedded_character_count
        and (not lines or decks.has_images(slides[index]))
    ]
    if not ocr_indices:
        return SlideTexts(texts, [])
    if (executable := TESSERACT.find_executable()) is None:
        textless_count = sum(not lines for lines in texts)
        message = (
            f"{textless_count} of {len(texts)} slides have no text to match: {TESSERACT.format_remedy()}"
        )
        if textless_count > parameters.max_textless_slide_fraction * len(texts):
            raise InputError(message)
        return SlideTexts(texts, [message] if textless_count else [])

    recognize_lines = partial(
        _recognize_lines,
        executable=executable,
        languages=_resolve_languages(executable, languages, parameters.max_default_language_count),
        min_confidence_percent=parameters.min_confidence_percent,
    )
    images = (
        _rasterize_for_ocr(decks, slides[index], parameters.raster_side_pixels) for index in ocr_indices
    )
    results = map_ordered(recognize_lines, images, get_cpu_count())
    for done_count, (index, recognized_lines) in enumerate(zip(ocr_indices, results, strict=True), 1):
        texts[index] = max(texts[index], recognized_lines, key=_count_characters)
        progress(Stage.RECOGNIZING_TEXT, done_count / len(ocr_indices))
    return SlideTexts(texts, [])


def _count_characters(lines: Sequence[TextLine]) -> int:
    return sum(len(line.text) for line in lines)


def _rasterize_for_ocr(decks: DeckCollection, slide: int | Slide, long_side_pixels: int) -> Plane:
    image = decks.rasterize(slide, decks.get_raster_size(slide, long_side_pixels))
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _resolve_languages(executable: str, languages: str | None, max_default_count: int) -> str:
    """Return the value for Tesseract's `-l` flag, after checking that `languages` are installed.

    If `languages` is None, use all installed ones if there are 1 to `max_default_count`, and otherwise "eng".
    """
    model_names = _run_tesseract(executable, "--list-langs").splitlines()[1:]
    installed = [name for name in model_names if name != ORIENTATION_MODEL_NAME]
    if languages is None:
        return "+".join(installed) if 0 < len(installed) <= max_default_count else "eng"
    if missing := [name for name in languages.split("+") if name not in installed]:
        raise InputError(
            f"Tesseract has no data for the OCR language {missing[0]!r}: install it, "
            f"or use {', '.join(installed[:MAX_LISTED_LANGUAGE_COUNT])}"
        )
    return languages


def _recognize_lines(
    luma: Plane, executable: str, languages: str, min_confidence_percent: float
) -> list[TextLine]:
    """Return the text lines that Tesseract finds in `luma`, from top to bottom.

    Words with a confidence of at most `min_confidence_percent` are dropped. Boxes are fractions of the
    image's size, and a line's `font_size` is the height of its box.
    """
    table = _run_tesseract(
        executable, "-", "-", "-l", languages, "tsv", stdin=cv2.imencode(".pgm", luma)[1].tobytes()
    )
    rows = (row.split("\t") for row in table.splitlines())
    word_rows = (
        row
        for row in rows
        if row[LEVEL_COLUMN] == WORD_LEVEL and float(row[CONFIDENCE_COLUMN]) > min_confidence_percent
    )
    lines = []
    for _, group in groupby(word_rows, lambda row: row[LINE_ID_COLUMNS]):
        line_rows = list(group)
        boxes = np.array([row[BOX_COLUMNS] for row in line_rows], float) / np.tile(luma.shape[::-1], 2)
        left, top = boxes[:, :2].min(0).tolist()
        right, bottom = (boxes[:, :2] + boxes[:, 2:]).max(0).tolist()
        words = tuple(
            TextWord(text, (x, y, x + width, y + height))
            for row, (x, y, width, height) in zip(line_rows, boxes.tolist(), strict=True)
            if (text := normalize_text(row[TEXT_COLUMN]))
        )
        if words:
            lines.append(TextLine(words, (left, top, right, bottom), bottom - top))
    return sorted(lines, key=lambda line: line.box[1])


def _run_tesseract(executable: str, *arguments: str, stdin: bytes = b"") -> str:
    """Run Tesseract on one thread, because slides are processed in parallel, and return its output."""
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    process = subprocess.run([executable, *arguments], input=stdin, capture_output=True, env=environment)
    if process.returncode:
        cause = " ".join(process.stderr.decode(errors="replace").split())[:MAX_QUOTED_ERROR_CHARACTERS]
        raise InputError(f"Tesseract failed ({cause}): reinstall it with its language data")
    return process.stdout.decode(errors="replace")
