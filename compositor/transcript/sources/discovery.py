"""Discovery of a recording's existing captions: sidecar files, subtitle tracks and cached transcripts."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from compositor.core.errors import InputError
from compositor.core.file_names import find_equivalent_path, normalize_file_name
from compositor.core.input_files import VIDEO_SUFFIXES, compute_fingerprint, is_video_path
from compositor.core.text_files import decode_text
from compositor.media.decode.audio_and_subtitles import read_subtitle_tracks
from compositor.media.decode.video_reader import VideoReader
from compositor.transcript.cues import Cue
from compositor.transcript.sources.caption_blocks import merge_rolling_captions
from compositor.transcript.sources.caption_parser import MAX_CAPTION_FILE_BYTES, Captions, read_captions
from compositor.transcript.sources.time_origin import rebase_captions
from compositor.transcript.sources.whisper_json import SEGMENT_LIST_KEYS, SavedTranscript
from compositor.transcript.tokenizer import tokenize_text

CAPTION_SUFFIXES = (".srt", ".vtt", ".sbv", ".ass", ".ssa", ".ttml", ".dfxp", ".json")
# After the video's stem: talk.srt, talk.mp4.srt, talk.en-GB.vtt or talk.transcript.vtt, but not
# talk.part2.srt or talk.plan.json.
SIDECAR_SUFFIX_PATTERN = re.compile(
    f"({'|'.join(map(re.escape, (*VIDEO_SUFFIXES, '.mp3', '.m4a')))})?"
    r"(\.([a-z]{2,3}([-_][a-z0-9]+)*|transcript|captions?|subtitles?|subs))*"
    f"({'|'.join(map(re.escape, CAPTION_SUFFIXES))})"
)
# Zoom names the captions of GMT20270110-090000_Recording_gallery_1920x1080.mp4 without these last parts.
ZOOM_VIEW_PATTERN = re.compile(r"(?<=_recording)(_[a-z]+)?_\d+x\d+$")
TRANSCRIPT_SUFFIX = ".transcript.json"
CHAPTER_LIST_HEADER = "WEBVTT - chapters"


def load_video_captions(
    video: VideoReader, captions_path: Path | None, encoding: str | None, deck_lines: Iterable[str] = ()
) -> Captions:
    """Return the captions in `captions_path`, or else a sidecar file, subtitle track or cached transcript.

    Times are seconds from the start of `video`. The result has no cues if none of these exists. The other
    arguments are as in `load_bundled_captions`.
    """
    if captions_path:
        return rebase_captions(read_captions(captions_path, encoding), captions_path, video)
    captions = load_bundled_captions(video, encoding, deck_lines)
    return Captions(captions.cues or load_cached_transcript(video, video.path.parent), captions.notes)


def load_bundled_captions(video: VideoReader, encoding: str | None, deck_lines: Iterable[str]) -> Captions:
    """Return one sidecar file or subtitle track of `video`, or no cues. `encoding` is that of the files.

    Among several, the one with the most terms in common with `deck_lines` is chosen, which selects the deck's
    language. On a tie, sidecar files precede subtitle tracks. Each unreadable file gets a note.

    Raises:
        InputError: No captions are readable, and a sidecar file other than JSON is unreadable.
    """
    candidates = []
    error_by_path = {}
    for path in reversed(find_sidecar_captions(video.path)):
        try:
            candidates.append(rebase_captions(read_captions(path, encoding), path, video))
        except InputError as error:
            error_by_path[path] = error
    candidates += [
        Captions(cues) for track in read_subtitle_tracks(video) if (cues := merge_rolling_captions(track))
    ]
    for path, read_error in error_by_path.items():
        # A JSON file may be another tool's, and only resemble a transcript.
        if not candidates and path.suffix.lower() != ".json":
            raise read_error
    captions = _select_captions(candidates, deck_lines)
    notes = (f"a caption file was not used, because {error}" for error in error_by_path.values())
    return Captions(captions.cues, (*captions.notes, *notes))


def find_sidecar_captions(video_path: Path) -> list[Path]:
    """Return the caption files named after `video_path` in its directory, in descending order of name."""
    paths = [path for path in video_path.parent.glob("*") if _has_sidecar_name(path, video_path)]
    return sorted(filter(_may_contain_captions, paths), reverse=True)


def find_video_for_captions(captions_path: Path) -> Path | None:
    """Return the video of which `captions_path` is a sidecar file or the cached transcript, if any."""
    video_paths = [
        path
        for path in sorted(captions_path.parent.glob("*"))
        if is_video_path(path) and _has_sidecar_name(captions_path, path)
    ]
    # talk.en.srt belongs to talk.en.mp4 rather than to talk.mp4.
    return max(video_paths, key=lambda path: len(path.stem), default=None)


def get_transcript_path(video_path: Path, directory: Path) -> Path:
    """Return the path in `directory` at which the transcript of `video_path` is cached."""
    return find_equivalent_path(directory / (video_path.stem + TRANSCRIPT_SUFFIX))


def read_saved_transcript(path: Path) -> SavedTranscript | None:
    """Return the transcript at `path`, or None if it is missing, invalid or from another program."""
    try:
        return msgspec.json.decode(decode_text(path.read_bytes()), type=SavedTranscript)
    except OSError, ValueError:
        return None


def load_cached_transcript(
    video: VideoReader, directory: Path, model: str | None = None, language: str | None = None
) -> list[Cue]:
    """Return the cues of the transcript of `video` that is cached in `directory`, or an empty list.

    The transcript must match the recording's fingerprint, and `model` and `language` unless they are None.
    """
    transcript = read_saved_transcript(get_transcript_path(video.path, directory))
    if (
        transcript
        and transcript.fingerprint == compute_fingerprint(video.path)
        and model in (None, transcript.model)
        and language in (None, transcript.language)
    ):
        return transcript.cues
    return []


def _select_captions(candidates: list[Captions], deck_lines: Iterable[str]) -> Captions:
    """Return the first of `candidates` that has the most terms in common with `deck_lines`, or no cues."""
    if len(candidates) < 2:
        return next(iter(candidates), Captions([]))
    deck_terms = {term for line in deck_lines for term in tokenize_text(line)}

    def count_common_terms(captions: Captions) -> int:
        return len(deck_terms.intersection(tokenize_text(" ".join(cue.text for cue in captions.cues))))

    return max(candidates, key=count_common_terms)


def _has_sidecar_name(path: Path, video_path: Path) -> bool:
    """Return whether `path` is named as captions of `video_path`, ignoring case and normalization form."""
    name = normalize_file_name(path.name)
    video_stem = normalize_file_name(video_path.stem)
    return any(
        name.startswith(stem) and SIDECAR_SUFFIX_PATTERN.fullmatch(name, len(stem))
        for stem in (video_stem, ZOOM_VIEW_PATTERN.sub("", video_stem))
    )


def _may_contain_captions(path: Path) -> bool:
    """Return False for a directory, a chapter list, a cached transcript or unrelated JSON.

    A file that cannot be read counts as captions, so that its error is reported.
    """
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            text = decode_text(file.read(MAX_CAPTION_FILE_BYTES))
    except OSError, UnicodeError:
        return True
    if path.suffix.lower() == ".json":
        return any(f'"{key}"' in text for key in SEGMENT_LIST_KEYS) and not read_saved_transcript(path)
    return not text.startswith(CHAPTER_LIST_HEADER)
