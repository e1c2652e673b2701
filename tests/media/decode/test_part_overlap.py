"""Files that are given as parts of one recording, and either overlap or follow each other."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.media_fixtures import SAMPLE_RATE, encode_samples, write_recording

from compositor import InputError
from compositor.cli.main import main
from compositor.deck.generator import SlideContent, write_deck
from compositor.media.decode.part_overlap import _parse_creation_seconds, require_consecutive_parts

FRAME_RATE = 10
TALK_SECONDS = 12
SYLLABLE_SECONDS = 0.15


def generate_speech(seed):
    """Return noise whose level and spectrum change at the rate of syllables."""
    generator = np.random.default_rng(seed)
    syllable_samples = round(SYLLABLE_SECONDS * SAMPLE_RATE)
    noise = generator.normal(size=(round(TALK_SECONDS / SYLLABLE_SECONDS), syllable_samples))
    spectrum = np.fft.rfft(noise)
    gains = cv2.resize(generator.random((len(noise), 60)) ** 3, spectrum.shape[::-1])
    return 0.2 * np.fft.irfft(spectrum * gains).ravel()


SPEECH = generate_speech(seed=0)
SILENCE = np.zeros_like(SPEECH)
HUM = 0.2 * np.sin(np.arange(len(SPEECH)) * 2 * np.pi * 440 / SAMPLE_RATE)


def draw_room(time, center_x=None):
    """Return a bright screen and a lecturer, who by default never takes the same path twice."""
    image = np.full((64, 96, 3), 60, np.uint8)
    image[8:36, 40:90] = 200
    center = (center_x or 6 + 7 * time), 40 + 10 * np.sin(time)
    return cv2.circle(image, np.rint(center).astype(int).tolist(), 10, (250, 150, 100), -1)


def draw_still_room(time):
    return draw_room(0)


def draw_pacing_lecturer(time):
    return draw_room(0, center_x=48 + 30 * np.sin(time * np.pi))


def draw_capture(time):
    return cv2.putText(np.full((64, 96, 3), 255, np.uint8), "Slide", (5, 25), 0, 0.8, (0, 0, 0), 2)


def write_part(path, start, end, draw_frame=draw_room, audio=None, **keywords):
    """Write the seconds from `start` to `end` of a talk whose audio samples are `audio`."""

    def add_audio(output):
        samples = audio[start * SAMPLE_RATE : end * SAMPLE_RATE, None]
        return encode_samples(output.add_stream("pcm_s16le", rate=SAMPLE_RATE, layout="mono"), samples)

    images = (draw_frame(index / FRAME_RATE) for index in range(start * FRAME_RATE, end * FRAME_RATE))
    if audio is not None:
        keywords["add_streams"] = add_audio
    return write_recording(path, images, frame_rate=FRAME_RATE, **keywords)


@pytest.mark.parametrize(("start", "end", "expected_seconds"), [(0, 8, 6), (5, 12, 3), (4, 7, 3)])
def test_parts_are_refused_when_another_microphone_recorded_same_audio(
    tmp_path, start, end, expected_seconds
):
    echo = 0.5 * np.roll(SPEECH, SAMPLE_RATE // 40)
    room_audio = 0.3 * (SPEECH + echo + 0.3 * generate_speech(seed=1))
    camera_path = write_part(tmp_path / "camera.mov", 2, 8, audio=room_audio)
    capture_path = write_part(tmp_path / "capture.mov", start, end, draw_capture, SPEECH)
    with pytest.raises(InputError, match=rf"overlap \({expected_seconds} s of their audio is the same"):
        require_consecutive_parts([camera_path, capture_path])


@pytest.mark.parametrize("audio", [None, HUM], ids=["no audio", "hum"])
def test_parts_are_refused_when_footage_repeats_in_another_encoding(tmp_path, audio):
    first_path = write_part(tmp_path / "a.mov", 0, 6, audio=audio)
    second_path = write_part(tmp_path / "b.mov", 4, 9, audio=audio, codec_options={"crf": "28"})
    with pytest.raises(InputError, match="2 s of their video is the same"):
        require_consecutive_parts([first_path, second_path])


def test_parts_are_refused_when_file_is_given_twice(tmp_path):
    path = write_part(tmp_path / "a.mov", 0, 1, draw_still_room)
    with pytest.raises(InputError, match="the same file"):
        require_consecutive_parts([path, path])


@pytest.mark.parametrize(
    ("tag", "values", "expected_message"),
    [
        ("timecode", ["10:00:00:00", "10:00:01:00"], "timecodes have 4 s in common"),
        ("creation_time", ["2026-03-01T10:00:00Z", "2026-03-01T10:00:01Z"], "recorded the same 4 s"),
    ],
)
def test_parts_are_refused_when_clocks_of_two_sources_overlap(tmp_path, tag, values, expected_message):
    camera_path = write_part(tmp_path / "camera.mov", 0, 5, tags={tag: values[0]})
    capture_path = write_part(tmp_path / "capture.mov", 1, 6, draw_capture, tags={tag: values[1]})
    with pytest.raises(InputError, match=expected_message):
        require_consecutive_parts([camera_path, capture_path])


@pytest.mark.parametrize(
    ("draw_frame", "audio"),
    [
        pytest.param(draw_room, SPEECH, id="speech"),
        pytest.param(draw_room, None, id="no audio"),
        pytest.param(draw_still_room, SILENCE, id="static and silent"),
        pytest.param(draw_pacing_lecturer, HUM, id="periodic"),
        pytest.param(
            draw_room, np.r_[SPEECH[:72_000], SPEECH[-216_000:], SPEECH[:288_000]], id="same jingle"
        ),
    ],
)
def test_parts_are_accepted_when_consecutive_with_copied_tags(tmp_path, draw_frame, audio):
    tags = {"timecode": "10:00:00:00", "creation_time": "2026-03-01T10:00:00Z"}
    paths = [
        write_part(tmp_path / f"{start}.mov", start, start + 6, draw_frame, audio, tags=tags)
        for start in (0, 6)
    ]
    assert require_consecutive_parts(paths) is None


def test_parts_are_accepted_when_only_compression_changes_still_picture(tmp_path):
    def draw_flickering_room(time):
        return draw_room(0) + np.uint8(int(time) % 2)

    paths = [write_part(tmp_path / name, 0, 4, draw_flickering_room) for name in ("a.mov", "b.mov")]
    assert require_consecutive_parts(paths) is None


def test_command_names_overlap_and_writes_nothing_when_given_camera_and_capture(tmp_path, capsys):
    camera_path = write_part(tmp_path / "camera.mov", 2, 6, audio=SPEECH)
    capture_path = write_part(
        tmp_path / "capture.mov", 0, 5, lambda time: cv2.resize(draw_capture(time), (128, 96)), SPEECH
    )
    write_deck(tmp_path / "deck.pdf", [SlideContent("Slide")])
    input_paths = [camera_path, capture_path, tmp_path / "deck.pdf"]

    assert main([*map(str, input_paths), "-o", str(tmp_path / "out.mp4")]) == 1

    assert "overlap (3 s of their audio is the same)" in capsys.readouterr().err
    assert sorted(tmp_path.iterdir()) == input_paths


@pytest.mark.parametrize("clock_time", ["10:00:00Z", "10:00:00", "12:00:00+02:00"])
def test_parse_creation_seconds_applies_utc_offset(clock_time):
    file = SimpleNamespace(tags={"creation_time": f"1970-01-01T{clock_time}"})
    assert _parse_creation_seconds(file) == 10 * 3600
