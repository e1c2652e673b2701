"""Every microphone of a multichannel recording reaches the output."""

import av
import numpy as np
import pytest
from support.media_fixtures import (
    SAMPLE_RATE,
    encode_samples,
    generate_numbered_frames,
    write_recording,
)

from compositor.media.decode.audio_and_subtitles import SPEECH_SAMPLE_RATE, read_speech_samples
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.muxer import mux_output
from compositor.media.encode.video_track import StreamCopyTrack

TONE_AMPLITUDE = 0.05
FRAME_COUNT = 6


def get_tone_frequencies(channel_count):
    return 500 + 300 * np.arange(channel_count)


def write_tones(path, codec, layout):
    """Write a recording with another tone in each channel of `layout`."""

    def add_audio(output):
        stream = output.add_stream(codec, rate=SAMPLE_RATE, layout=layout)
        times = np.arange(FRAME_COUNT * SAMPLE_RATE // 25)[:, None] / SAMPLE_RATE
        frequencies = get_tone_frequencies(stream.codec_context.channels)
        return encode_samples(stream, TONE_AMPLITUDE * np.sin(2 * np.pi * frequencies * times))

    return write_recording(path, generate_numbered_frames(FRAME_COUNT), add_streams=add_audio)


def remux_recording(input_path, output_path, is_prores=False):
    """Copy the video, convert the audio as a job does, and return the notes."""
    video = VideoReader(input_path)
    track = StreamCopyTrack(video, keep_metadata=False, is_damaged=False)
    return mux_output(
        output_path, video, track, (), is_prores=is_prores, keep_metadata=False, is_damaged=False
    ).notes


def measure_tones(samples, sample_rate, tone_count):
    """Return the amplitude of each tone in the mono `samples`, relative to `TONE_AMPLITUDE`."""
    indices = np.arange(sample_rate // 10, sample_rate // 5)
    phases = 2 * np.pi * get_tone_frequencies(tone_count)[:, None] * indices / sample_rate
    return 2 * abs(np.exp(1j * phases) @ samples[indices]) / len(indices) / TONE_AMPLITUDE


def measure_tones_by_channel(path, tone_count):
    """Return the (channels, tones) amplitudes of all audio tracks at `path`, in order."""
    rows = []
    with av.open(str(path)) as container:
        track_count = len(container.streams.audio)
    for track_index in range(track_count):
        with av.open(str(path)) as container:
            resampler = av.AudioResampler("flt")
            blocks = [
                frame.to_ndarray().reshape(frame.samples, -1)
                for decoded_frame in container.decode(audio=track_index)
                for frame in resampler.resample(decoded_frame)
            ]
        rows += [measure_tones(channel, SAMPLE_RATE, tone_count) for channel in np.concatenate(blocks).T]
    return np.array(rows)


@pytest.mark.parametrize(
    ("file_name", "codec", "layout"),
    [
        ("in.mov", "pcm_s24le", "5.1"),
        ("in.mkv", "flac", "7.1"),
        ("in.mkv", "pcm_s16le", "7 channels"),
        ("in.mov", "pcm_s16le", "16 channels"),
    ],
)
def test_aac_has_mix_and_then_each_channel_when_no_layout_fits(tmp_path, file_name, codec, layout):
    channel_count = av.AudioLayout(layout).nb_channels
    output_path = tmp_path / "out.mp4"

    (note,) = remux_recording(write_tones(tmp_path / file_name, codec, layout), output_path)

    expected = np.vstack([np.ones(channel_count), np.eye(channel_count)])
    assert measure_tones_by_channel(output_path, channel_count) == pytest.approx(expected, abs=0.15)
    assert f"has {channel_count} channels" in note
    with av.open(str(output_path)) as container:
        is_default = [
            bool(stream.disposition & av.stream.Disposition.default) for stream in container.streams.audio
        ]
    assert is_default == [True] + [False] * channel_count


@pytest.mark.parametrize(
    ("layout", "is_prores"),
    [
        ("2.1", False),
        ("quad", False),
        ("4.1", False),
        ("5.1", True),
        ("16 channels", True),
    ],
)
def test_audio_track_keeps_each_channel_at_its_index(tmp_path, layout, is_prores):
    channel_count = av.AudioLayout(layout).nb_channels
    output_path = tmp_path / "out.mov"

    remux_recording(write_tones(tmp_path / "in.mov", "pcm_s24le", layout), output_path, is_prores)

    assert measure_tones_by_channel(output_path, channel_count) == pytest.approx(
        np.eye(channel_count), abs=0.15
    )


def test_speech_samples_include_channel_labeled_lfe(tmp_path):
    video = VideoReader(write_tones(tmp_path / "in.mov", "pcm_s16le", "5.1"))
    samples = np.concatenate(list(read_speech_samples(video)))
    assert measure_tones(samples, SPEECH_SAMPLE_RATE, 6) == pytest.approx([6**-0.5] * 6, abs=0.02)
