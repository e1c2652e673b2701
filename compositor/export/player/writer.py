"""Writes the player: one offline HTML file that browses a deck and plays the clips of each slide."""

import html
import io
import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path

from PIL import Image

from compositor.core.concurrency import get_cpu_count, map_ordered
from compositor.core.paths import make_relative_url
from compositor.numeric.arrays import ByteImage
from compositor.transcript.cues import Cue

SLIDE_LONG_SIDE_PIXELS = 1280
WEBP_QUALITY = 85  # Small text has no visible artifacts, at about 60 kB per slide.
WEBP_METHOD = 2  # Encoder effort, 0 to 6. Higher values take twice as long and save 3% of the size.
MAX_ENCODER_THREADS = 4  # Rasterizing a page takes about as long as encoding it, so more would be idle.

# Placeholders in static/player.html.
TITLE_PLACEHOLDER = "{title}"
STYLE_PLACEHOLDER = "/* style */"
SCRIPT_PLACEHOLDER = "/* script */"
DATA_PLACEHOLDER = "<!-- data -->"


@dataclass(frozen=True)
class PlayerClip:
    """A time range of a talk, in seconds, that belongs to a slide. player.js reads these field names."""

    source: int  # The index of the talk.
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class PlayerSlide:
    """One slide of the player, with its clips."""

    label: str  # The page number as displayed, such as "12" or "3.2".
    title: str
    text: str  # Indexed by the search.
    image: ByteImage  # (height, width, 3) RGB.
    clips: tuple[PlayerClip, ...]
    is_incomplete: bool = False  # Whether `image` omits content that was never visible on a screen.


@dataclass(frozen=True)
class PlayerTalk:
    """A recording and its transcript. If `video_path` is None, the player offers to choose a file."""

    name: str
    video_path: Path | None
    cues: Sequence[Cue]


def write_player(
    temporary_path: Path,
    output_directory: Path,
    title: str,
    slides: Iterable[PlayerSlide],
    talks: Sequence[PlayerTalk],
) -> list[str]:
    """Write the player to `temporary_path`, with video URLs relative to `output_directory`.

    `slides` is consumed lazily on the calling thread, so only a few images are in memory at a time.

    Returns:
        The labels of the incomplete slides.
    """
    incomplete_labels = []
    thread_count = min(get_cpu_count(), MAX_ENCODER_THREADS)
    html_before_data, html_after_data = _load_template().split(DATA_PLACEHOLDER)
    with temporary_path.open("w", encoding="utf-8", errors="replace") as file:
        file.write(html_before_data.replace(TITLE_PLACEHOLDER, html.escape(title)))
        file.writelines(_format_talk_record(talk, output_directory) for talk in talks)
        for slide, record in map_ordered(
            lambda slide: (slide, _format_slide_record(slide)), slides, thread_count
        ):
            file.write(record)
            if slide.is_incomplete:
                incomplete_labels.append(slide.label)
        file.write(html_after_data)
    return incomplete_labels


def _load_template() -> str:
    """Return player.html with the stylesheet and the script inlined."""
    static_directory = files("compositor.export.player") / "static"
    template = (static_directory / "player.html").read_text("utf-8")
    stylesheet = (static_directory / "player.css").read_text("utf-8")
    script = (static_directory / "player.js").read_text("utf-8")
    return template.replace(STYLE_PLACEHOLDER, stylesheet).replace(SCRIPT_PLACEHOLDER, script)


def _format_talk_record(talk: PlayerTalk, output_directory: Path) -> str:
    """Return the JSON script element of `talk`, with its video URL relative to `output_directory`."""
    video_url = talk.video_path and make_relative_url(talk.video_path, output_directory)
    return _format_record("talk-record", name=talk.name, video=video_url, cues=sorted(talk.cues))


def _format_slide_record(slide: PlayerSlide) -> str:
    """Return the JSON script element of `slide`, with its image encoded as a WebP data URL."""
    return _format_record(
        "slide-record",
        label=slide.label,
        title=slide.title,
        text=slide.text,
        clips=[asdict(clip) for clip in slide.clips],
        imageUrl=_encode_data_url(slide.image),
    )


def _format_record(record_class: str, **fields: object) -> str:
    """Return `fields` as a JSON script element, which `readRecords` in player.js finds by `record_class`."""
    # With "<" escaped, no text can close the element or open a comment in it.
    payload = json.dumps(fields, ensure_ascii=False, default=float).replace("<", "\\u003c")
    return f'<script type="application/json" class="{record_class}">{payload}</script>\n'


def _encode_data_url(image: ByteImage) -> str:
    """Encode an RGB image as a WebP data URL. Pillow is used because OpenCV cannot set `WEBP_METHOD`."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "WEBP", quality=WEBP_QUALITY, method=WEBP_METHOD)
    return "data:image/webp;base64," + b64encode(buffer.getvalue()).decode()
