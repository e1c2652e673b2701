"""The job that finds where each page of a deck is discussed, from the transcripts of talks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from compositor.core.errors import InputError, OutputError
from compositor.core.input_files import is_video_path, list_images
from compositor.core.output_files import require_available, require_writable, stage_outputs
from compositor.core.progress import ProgressCallback, ignore_progress
from compositor.core.text import escape_unprintable
from compositor.core.text_files import require_text_encoding
from compositor.deck.collection import DeckCollection
from compositor.deck.ocr import extract_slide_texts
from compositor.export.match_results import MatchedSnippet, PageMatch, write_match_csv, write_match_json
from compositor.export.player.writer import (
    SLIDE_LONG_SIDE_PIXELS,
    PlayerClip,
    PlayerSlide,
    PlayerTalk,
    write_player,
)
from compositor.jobs.inputs import StrPath, StrPaths, to_optional_path, to_paths
from compositor.media.decode.video_reader import VideoReader
from compositor.transcript.alignment.hmm_aligner import align_transcript
from compositor.transcript.alignment.sequentialign import run_sequentialign
from compositor.transcript.alignment.snippets import select_best_sources
from compositor.transcript.cues import segment_sentences
from compositor.transcript.sources.caption_parser import Captions, read_captions
from compositor.transcript.sources.discovery import (
    CAPTION_SUFFIXES,
    find_sidecar_captions,
    find_video_for_captions,
    get_transcript_path,
    load_bundled_captions,
)
from compositor.transcript.sources.speech_to_text import load_or_transcribe
from compositor.transcript.sources.time_origin import rebase_captions

OUTPUT_SUFFIXES = (".csv", ".json", ".html")
CONFIDENCE_DECIMALS = 2


@dataclass(frozen=True)
class MatchResult:
    """What `match` returns. `written` has the output and any transcripts that were saved."""

    pages: tuple[PageMatch, ...]
    notes: tuple[str, ...]
    written: tuple[Path, ...]


@dataclass(frozen=True)
class _SlideMatch:
    """One slide's text, and the time ranges of the talks that discuss it."""

    slide_index: int  # In `DeckCollection.slides`.
    text_lines: list[str]
    clips: list[PlayerClip]


def match(
    deck: StrPath,
    sources: StrPaths,
    output: StrPath | None = None,
    *,
    method: Literal["default", "sequentialign"] = "default",
    percentile: float = 33,
    captions_encoding: str | None = None,
    model: StrPath | None = None,
    language: str | None = None,
    ocr_language: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> MatchResult:
    """Find the snippets of `sources`, which are caption files or videos, that discuss each page of `deck`.

    The extension of `output` selects CSV, JSON or an HTML player, and None writes none of them. A video
    without captions is transcribed with the Whisper `model` in `language`, and the transcript is cached
    beside the video or else the output. Pages without text are read by OCR in `ocr_language`. The method
    "sequentialign" omits the pages and snippets whose relevance is below `percentile`, from 0 to 99.
    `captions_encoding` is that of caption files without a byte order mark, by default UTF-8.
    """
    deck_path = Path(deck)
    source_paths = to_paths(sources)
    output_path = to_optional_path(output)
    _validate_arguments(deck_path, source_paths, output_path, method, percentile)
    require_text_encoding(captions_encoding)
    output_paths = [output_path] if output_path else []
    protected_paths = _list_protected_paths(deck_path, source_paths)
    require_available(output_paths, protected_paths, overwrite)
    require_writable(output_paths)
    # Every source is opened first, so that an unreadable one fails before OCR and transcription.
    opened_sources = [
        VideoReader(path) if is_video_path(path) else _read_caption_source(path, captions_encoding)
        for path in source_paths
    ]

    decks = DeckCollection([deck_path])
    slide_indices = decks.list_presented_slides()
    if output_path and output_path.suffix.lower() == ".html":
        decks.require_no_notes(slide_indices)
    lines_by_slide, notes = extract_slide_texts(decks, slide_indices, ocr_language, progress)
    slide_texts = [[line.text for line in lines] for lines in lines_by_slide]

    talks = []
    transcript_paths = []
    for path, source in zip(source_paths, opened_sources, strict=True):
        if isinstance(source, VideoReader):
            directories = [path.parent, *([output_path.parent] if output_path else [])]
            captions = load_bundled_captions(source, captions_encoding, map(" ".join, slide_texts))
            if not captions.cues:
                model_name = str(model) if model else None
                cues, transcript_path = load_or_transcribe(
                    source, directories, model_name, language, progress
                )
                captions = Captions(cues, captions.notes)
                if transcript_path:
                    transcript_paths.append(transcript_path)
        else:
            captions = source
        notes += captions.notes
        video_path = path if isinstance(source, VideoReader) else find_video_for_captions(path)
        talks.append(PlayerTalk(escape_unprintable(path.name), video_path, segment_sentences(captions.cues)))

    clips_by_slide = _align_talks(slide_texts, talks, method, percentile)
    slides = list(map(_SlideMatch, slide_indices, slide_texts, clips_by_slide, strict=True))
    source_names = _get_source_names(source_paths)
    pages = tuple(_build_page_match(decks, slide, source_names) for slide in slides)
    if output_path:
        with stage_outputs(output_paths, protected_paths, overwrite) as temporary_paths:
            temporary_path = temporary_paths[output_path]
            if output_path.suffix.lower() == ".csv":
                write_match_csv(temporary_path, pages)
            elif output_path.suffix.lower() == ".json":
                write_match_json(temporary_path, pages)
            else:
                title = escape_unprintable(deck_path.stem)
                player_slides = _iter_player_slides(decks, slides, pages)
                write_player(temporary_path, output_path.parent, title, player_slides, talks)
    return MatchResult(pages, tuple(notes), (*output_paths, *transcript_paths))


def _validate_arguments(
    deck_path: Path, source_paths: Sequence[Path], output_path: Path | None, method: str, percentile: float
) -> None:
    """Check the kinds of the paths and the values of the options, without opening any file.

    Raises InputError for an input or option, and OutputError for an unsupported output suffix.
    """
    if is_video_path(deck_path) or deck_path.suffix.lower() in CAPTION_SUFFIXES:
        raise InputError(f"{deck_path} is not a deck: pass the deck first, then the caption files or videos")
    if not source_paths:
        raise InputError(f"there is nothing to match {deck_path} with: pass a caption file or a video")
    if method not in ("default", "sequentialign"):
        raise InputError(f"there is no method {method!r}: use default or sequentialign")
    if not 0 <= percentile < 100:
        raise InputError(f"the percentile {percentile} is out of range: use 0 to 99")
    if output_path and output_path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise OutputError(f"{output_path} has no supported extension: end the name with .csv, .json or .html")


def _list_protected_paths(deck_path: Path, source_paths: Sequence[Path]) -> list[Path]:
    """Return every file that the job may read, none of which the output may replace."""
    paths = [deck_path, *source_paths, *(list_images(deck_path) if deck_path.is_dir() else ())]
    for video_path in filter(is_video_path, source_paths):
        paths += [*find_sidecar_captions(video_path), get_transcript_path(video_path, video_path.parent)]
    return paths


def _read_caption_source(path: Path, encoding: str | None) -> Captions:
    """Return the captions in `path`, with times counted from the start of their video.

    An editor may export them in timecode. The video beside `path`, if readable, helps to find that offset.
    `encoding` is None for UTF-8.
    """
    captions = read_captions(path, encoding)
    video = None
    if video_path := find_video_for_captions(path):
        with suppress(InputError):
            video = VideoReader(video_path)
    return rebase_captions(captions, path, video)


def _align_talks(
    slide_texts: list[list[str]], talks: Sequence[PlayerTalk], method: str, percentile: float
) -> list[list[PlayerClip]]:
    """Return, for each slide, the clips of `talks` that discuss it.

    `slide_texts` has the text lines of each slide. `percentile` applies only to the `method` "sequentialign".
    """
    align = align_transcript if method == "default" else partial(run_sequentialign, percentile=percentile)
    clips_by_slide: list[list[PlayerClip]] = [[] for _ in slide_texts]
    for snippet in select_best_sources([align(slide_texts, talk.cues) for talk in talks]):
        confidence = round(snippet.confidence, CONFIDENCE_DECIMALS)
        clips_by_slide[snippet.page].append(
            PlayerClip(snippet.source, snippet.start, snippet.end, confidence)
        )
    return clips_by_slide


def _get_source_names(source_paths: Sequence[Path]) -> list[str]:
    """Return the file name of each source, or the paths if two file names are equal."""
    has_unique_names = len({path.name for path in source_paths}) == len(source_paths)
    return [escape_unprintable(path.name if has_unique_names else str(path)) for path in source_paths]


def _build_page_match(decks: DeckCollection, slide: _SlideMatch, source_names: Sequence[str]) -> PageMatch:
    """Return the result for `slide`. `source_names` has one name per talk, indexed by `PlayerClip.source`."""
    deck_slide = decks.slides[slide.slide_index]
    return PageMatch(
        deck_slide.page,
        deck_slide.part if decks.is_on_handout_page(slide.slide_index) else 0,
        decks.get_title(slide.slide_index, was_shown=False),
        tuple(
            MatchedSnippet(source_names[clip.source], clip.start, clip.end, clip.confidence)
            for clip in slide.clips
        ),
    )


def _iter_player_slides(
    decks: DeckCollection, slides: Sequence[_SlideMatch], pages: Sequence[PageMatch]
) -> Iterator[PlayerSlide]:
    """Yield the player's entry for each slide, rasterizing one page at a time."""
    for slide, page in zip(slides, pages, strict=True):
        raster_size = decks.get_raster_size(slide.slide_index, SLIDE_LONG_SIDE_PIXELS)
        yield PlayerSlide(
            f"{page.page}.{page.part}" if page.part else str(page.page),
            page.title,
            "\n".join(slide.text_lines),
            decks.rasterize(slide.slide_index, raster_size),
            tuple(slide.clips),
        )
