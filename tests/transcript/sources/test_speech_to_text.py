import shutil
import subprocess
from types import SimpleNamespace

import av
import numpy as np
import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

import compositor
from compositor.core.progress import ignore_progress
from compositor.deck.generator import SlideContent, write_deck
from compositor.media.decode.video_reader import VideoReader
from compositor.transcript.sources import speech_to_text
from compositor.transcript.sources.speech_to_text import AudioChunkParameters, split_audio_chunks

PAGE_TEXTS = [
    "The ocean is deep and blue. Whales and dolphins live in the ocean. Salt water covers the planet.",
    "Music has rhythm and melody. A piano makes music with many strings. The orchestra plays together.",
    "Computers store numbers in memory. Every computer follows a program. Software controls the machine.",
]
START_SECONDS = [1.0, 12.0, 23.0]
DURATION_SECONDS = 34
ESPEAK_SAMPLE_RATE = 22050
WAV_HEADER_BYTES = 44


def add_speech_stream(container):
    """Add an audio stream that speaks each of `PAGE_TEXTS` at its start time, and return its packets."""
    stream = container.add_stream("aac", rate=ESPEAK_SAMPLE_RATE, layout="mono")
    audio = np.zeros((1, DURATION_SECONDS * ESPEAK_SAMPLE_RATE), np.int16)
    for start, text in zip(START_SECONDS, PAGE_TEXTS, strict=True):
        command = ["espeak-ng", "-v", "en-us", "-s", "145", "--stdout", text]
        wav_bytes = subprocess.run(command, capture_output=True).stdout
        samples = np.frombuffer(wav_bytes[WAV_HEADER_BYTES:], np.int16)
        audio[0, int(start * ESPEAK_SAMPLE_RATE) :][: len(samples)] = samples
    frame = av.AudioFrame.from_ndarray(audio, "s16", "mono")
    frame.sample_rate = ESPEAK_SAMPLE_RATE
    frame.pts = 0
    return stream.encode(frame) + stream.encode(None)


def test_split_audio_chunks_cuts_in_silence_and_keeps_every_sample():
    chunk_samples = AudioChunkParameters().chunk_samples
    window_samples = AudioChunkParameters().window_samples
    audio = np.ones(chunk_samples + 50 * window_samples, np.float32)
    audio[chunk_samples - 30 * window_samples : chunk_samples - 27 * window_samples] = 0
    first, second = split_audio_chunks(iter(np.array_split(audio, 500)))
    assert first[-1] == second[0] == 0
    assert len(first) + len(second) == len(audio)


def test_load_or_transcribe_uses_language_of_most_speech_for_every_chunk(tmp_path, monkeypatch):
    chunks = [("cy", 0), ("en", 40), ("de", 280), ("nl", 100), ("de", 250)]  # Language, seconds of speech.

    def transcribe(chunk, language=None, **_):
        detected_language, speech_seconds = chunk
        info = SimpleNamespace(
            language=detected_language, language_probability=0.9, duration_after_vad=speech_seconds
        )
        return [SimpleNamespace(start=0, end=1, text=language or detected_language)], info

    monkeypatch.setattr(speech_to_text, "_load_model", lambda *_: SimpleNamespace(transcribe=transcribe))
    monkeypatch.setattr(speech_to_text, "read_speech_samples", lambda _: iter(chunks))
    monkeypatch.setattr(speech_to_text, "split_audio_chunks", lambda blocks, *_: blocks)
    video = VideoReader(write_recording(tmp_path / "talk.mp4", generate_numbered_frames(2)))
    cues, _ = speech_to_text.load_or_transcribe(video, [tmp_path], None, None, ignore_progress)
    assert [cue.text for cue in cues] == ["de"] * len(chunks)
    assert speech_to_text.load_or_transcribe(video, [tmp_path], None, "de", ignore_progress) == (cues, None)


def test_load_or_transcribe_keeps_transcript_when_edit_made_it_invalid(tmp_path):
    video = VideoReader(write_recording(tmp_path / "talk.mp4", generate_numbered_frames(2)))
    transcript_path = tmp_path / "talk.transcript.json"
    transcript_path.write_text('{"segments": [,]}')
    with pytest.raises(compositor.OutputError, match="not a valid transcript"):
        speech_to_text.load_or_transcribe(video, [tmp_path], None, None, ignore_progress)
    assert transcript_path.read_text() == '{"segments": [,]}'


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_match_transcribes_audio_once_and_reuses_transcript(tmp_path, monkeypatch):
    pytest.importorskip("faster_whisper")
    from support.whisper_model import convert_whisper_model

    frames = generate_numbered_frames(DURATION_SECONDS)
    video_path = write_recording(tmp_path / "talk.mp4", frames, frame_rate=1, add_streams=add_speech_stream)
    deck_path = tmp_path / "deck.pdf"
    page_lines = (text.split(". ") for text in PAGE_TEXTS)
    write_deck(deck_path, [SlideContent(heading, tuple(lines)) for heading, *lines in page_lines])
    model = convert_whisper_model("openai/whisper-tiny", tmp_path / "tiny")
    progress_by_stage = {}
    result = compositor.match(deck_path, video_path, model=model, progress=progress_by_stage.__setitem__)
    for page, start in zip(result.pages, START_SECONDS, strict=True):
        (snippet,) = page.snippets
        assert start < (snippet.start + snippet.end) / 2 < start + 10
    assert result.written == (tmp_path / "talk.transcript.json",)
    assert progress_by_stage["Transcribing"] > 0.8

    monkeypatch.setattr("faster_whisper.WhisperModel", None)
    assert compositor.match(deck_path, video_path).pages == result.pages
    with pytest.raises(compositor.InputError, match="cannot load the speech model"):
        compositor.match(deck_path, video_path, model="another")
