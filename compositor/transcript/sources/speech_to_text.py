"""Speech recognition with faster-whisper, and caching of its transcripts."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compositor.core.concurrency import get_cpu_count
from compositor.core.errors import InputError, OutputError
from compositor.core.input_files import compute_fingerprint
from compositor.core.output_files import require_writable, stage_outputs
from compositor.core.progress import ProgressCallback, Stage
from compositor.media.decode.audio_and_subtitles import SPEECH_SAMPLE_RATE, read_speech_samples
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import Vector
from compositor.transcript.cues import Cue
from compositor.transcript.sources.discovery import (
    get_transcript_path,
    load_cached_transcript,
    read_saved_transcript,
)
from compositor.transcript.sources.whisper_json import SavedTranscript, TranscriptSegment

DEFAULT_MODEL = "base"
MAX_CAUSE_CHARACTERS = 160  # Of a library's error within ours.


@dataclass(frozen=True)
class AudioChunkParameters:
    """How audio is divided for transcription, which limits the memory in use."""

    chunk_samples: int = 300 * SPEECH_SAMPLE_RATE
    search_samples: int = 20 * SPEECH_SAMPLE_RATE  # At the end of a chunk. A multiple of `window_samples`.
    window_samples: int = SPEECH_SAMPLE_RATE // 5  # Over which loudness is measured.
    language_window_count: int = 3  # Whisper's 30 s windows of speech that identify a chunk's language.


DEFAULT_AUDIO_CHUNK_PARAMETERS = AudioChunkParameters()


def load_or_transcribe(
    video: VideoReader,
    directories: Sequence[Path],
    model: str | None,
    language: str | None,
    progress: ProgressCallback,
) -> tuple[list[Cue], Path | None]:
    """Return the cues of a transcript of `video`, and the path of a newly written one or else None.

    A matching transcript in any of `directories` is reused. A new one is cached in the first writable one.
    `model` is a name or a directory, or None for `DEFAULT_MODEL`. `language` is None to detect it.

    Raises:
        InputError: The model or language is unavailable, or the audio contains no speech.
        OutputError: None of `directories` is writable, or another file has the transcript's name.
    """
    model_name = model and Path(model).name
    for directory in directories:
        if cues := load_cached_transcript(video, directory, model_name, language):
            return cues, None
    writable_directories = (directory for directory in directories if os.access(directory, os.W_OK))
    path = get_transcript_path(video.path, next(writable_directories, directories[-1]))
    require_writable([path])
    if os.path.exists(path) and not read_saved_transcript(path):
        raise OutputError(f"{path} exists, and is not a valid transcript: correct it, or move it")
    progress(Stage.TRANSCRIBING, 0.0)
    next(read_speech_samples(video), None)  # A recording without audio fails before the model is downloaded.
    whisper_model = _load_model(model or DEFAULT_MODEL, video.path)
    if language and language not in whisper_model.supported_languages:
        raise InputError(
            f"the model {model or DEFAULT_MODEL} does not support --language {language!r}: "
            "give a code such as en or de"
        )
    language = language or _detect_language(whisper_model, video)
    segments = list(_transcribe_audio(whisper_model, video, language, progress))
    if not segments:
        raise InputError(f"no speech was detected in {video.path}: give a caption file")
    transcript = SavedTranscript(
        segments, compute_fingerprint(video.path), model_name or DEFAULT_MODEL, language
    )
    with stage_outputs([path], [video.path], overwrite=True) as temporary_paths:
        temporary_paths[path].write_bytes(msgspec.json.format(msgspec.json.encode(transcript), indent=1))
    return transcript.cues, path


def split_audio_chunks(
    blocks: Iterator[Vector], parameters: AudioChunkParameters = DEFAULT_AUDIO_CHUNK_PARAMETERS
) -> Iterator[Vector]:
    """Regroup `blocks` of mono samples into chunks, each cut in the quietest window near its end."""
    pending_blocks = []
    pending_count = 0
    for block in blocks:
        pending_blocks.append(block)
        pending_count += len(block)
        if pending_count >= parameters.chunk_samples:
            samples = np.concatenate(pending_blocks)
            search_start = len(samples) - parameters.search_samples
            loudness = np.abs(samples[search_start:]).reshape(-1, parameters.window_samples).sum(1)
            window_start = search_start + int(loudness.argmin()) * parameters.window_samples
            cut_index = window_start + parameters.window_samples // 2
            yield samples[:cut_index]
            pending_blocks = [samples[cut_index:]]
            pending_count = len(samples) - cut_index
    if pending_count:
        yield np.concatenate(pending_blocks)


def _detect_language(
    model: Any, video: VideoReader, parameters: AudioChunkParameters = DEFAULT_AUDIO_CHUNK_PARAMETERS
) -> str:
    """Return the code, such as "en", of the language of most of the speech, or "" without audio samples.

    `model` is a `WhisperModel`. All of the audio is decoded and every chunk counts, because a recording may
    start with silence, music or a host's other language.
    """
    seconds_by_language: dict[str, float] = defaultdict(float)
    for samples in split_audio_chunks(read_speech_samples(video), parameters):
        # The segments are lazy, so nothing is transcribed. A threshold of 1 makes every window count.
        _, info = model.transcribe(
            samples,
            vad_filter=True,
            language_detection_segments=parameters.language_window_count,
            language_detection_threshold=1.0,
        )
        seconds_by_language[info.language] += info.language_probability * info.duration_after_vad
    return max(seconds_by_language, key=seconds_by_language.__getitem__, default="")


def _transcribe_audio(
    model: Any, video: VideoReader, language: str, progress: ProgressCallback
) -> Iterator[TranscriptSegment]:
    """Yield the non-empty segments of the audio of `video`. `model` is a `WhisperModel`."""
    offset_seconds = 0.0
    for samples in split_audio_chunks(read_speech_samples(video)):
        # Conditioning on the previous text can make one error repeat for minutes.
        segments, _ = model.transcribe(samples, language, vad_filter=True, condition_on_previous_text=False)
        for segment in segments:
            progress(Stage.TRANSCRIBING, video.get_progress_fraction(offset_seconds + segment.end))
            if text := segment.text.strip():
                start = round(offset_seconds + float(segment.start), 2)
                end = round(offset_seconds + float(segment.end), 2)
                yield TranscriptSegment(start, end, text)
        offset_seconds += len(samples) / SPEECH_SAMPLE_RATE


def _load_model(model_name: str, video_path: Path) -> Any:
    """Return a `WhisperModel`, downloading it if necessary. `video_path` is for error messages."""
    try:
        from faster_whisper import WhisperModel
    except ModuleNotFoundError as error:
        raise InputError(
            f"{video_path} has no captions: give some, or install the extra 'speech' to transcribe it"
        ) from error
    try:
        return WhisperModel(model_name, device="cpu", compute_type="int8", cpu_threads=get_cpu_count())
    except Exception as error:  # The hub, its HTTP client and CTranslate2 have no narrower common base class.
        cause = " ".join(str(error).split())[:MAX_CAUSE_CHARACTERS]
        raise InputError(
            f"cannot load the speech model {model_name} ({cause}): give --model a name such as base, "
            "or the directory of a CTranslate2 model"
        ) from error
