"""The built-in presets through whole jobs: layouts, grade, resolution and codecs."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support.media_fixtures import generate_numbered_frames, read_frame_numbers, write_recording
from support.synthetic_lecture import (
    SCREEN,
    compute_pixel_distance,
    decode_rgb_frames,
    generate_contents,
    get_no_lecturer,
    hold_pages,
    make_build_steps,
    make_deck,
    simulate_recording,
)

import compositor
from compositor.cli.main import main
from compositor.demo.lecturer import Lecturer
from compositor.options import list_builtin_presets

# Frames of the `lecture` fixture.
SLIDE_FRAME_INDICES = (5, 20, 30, 40, 80)
UNKNOWN_SLIDE_FRAME_INDEX = 60

SPEAKER_RGB = (220, 20, 20)
THIRD_BULLET_BOX = np.s_[172:196, 80:400]  # In the slides-only layout.
UNAVAILABLE_ENCODER = "h264_amf" if "h264_videotoolbox" in av.codecs_available else "h264_videotoolbox"


def render_preset(plan, preset, output_path="preset.mp4", start=None, end=None, **overrides):
    """Render `plan` into the current directory, and return the decoded RGB frames."""
    options = compositor.load_options(preset, **overrides)
    compositor.render_plan(plan, output_path, start=start, end=end, options=options, overwrite=True)
    return decode_rgb_frames(output_path)


def probe_output(path):
    """Return the video codec, its tag, the chapter count and the audio codec."""
    with av.open(path) as container:
        video_codec = container.streams.video[0].codec_context
        audio_codec = container.streams.audio[0].codec_context
        return video_codec.name, video_codec.codec_tag, len(container.chapters()), audio_codec.name


def compute_page_distance(image, page):
    """Return the per-pixel distance of `image` from `page` resized to match."""
    return compute_pixel_distance(image, cv2.resize(page, image.shape[1::-1], interpolation=cv2.INTER_AREA))


def rectify_screen(frame):
    return cv2.remap(frame, SCREEN.build_sampling_map((960, 600), frame.shape[1::-1]), None, cv2.INTER_CUBIC)


def make_flattened_deck():
    """Write flattened.pdf with only the last build step of a slide, and return the rasters of all steps."""
    (content,) = generate_contents(1)
    make_deck(Path("flattened.pdf"), [content])
    return make_deck(Path("steps.pdf"), make_build_steps(content))


def test_presets_command_lists_every_preset_and_each_is_distinct(capsys):
    names = list_builtin_presets()
    assert main(["presets"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == sorted(names)
    assert len({compositor.load_options(name).validate_values() for name in names}) == len(names)


def test_slides_only_shows_unoccluded_page_or_else_source(lecture, workspace):
    frames = render_preset(lecture.result.plan, "slides-only")
    for index in SLIDE_FRAME_INDICES:
        assert (
            compute_page_distance(
                frames[index][:, 32:-32], lecture.pages[lecture.page_numbers[index] - 1]
            ).mean()
            < 3
        )
    source = decode_rgb_frames(lecture.video_path)[UNKNOWN_SLIDE_FRAME_INDEX]
    assert compute_pixel_distance(frames[UNKNOWN_SLIDE_FRAME_INDEX], source).mean() < 2


@pytest.fixture(scope="module")
def moving_speaker(tmp_path_factory):
    """The plan and the page of a recording in which the speaker is a red disk beside the screen."""
    directory = tmp_path_factory.mktemp("moving_speaker")
    (page,) = make_deck(directory / "deck.pdf", generate_contents(1))
    empty_room = simulate_recording(directory / "room.mp4", hold_pages((1, page)), lecturer=get_no_lecturer)

    def draw_speaker(frame_index):
        center = 50 + round(25 * np.sin(frame_index / 5)), 250
        return cv2.circle(empty_room.frames[0].image.copy(), center, 18, SPEAKER_RGB, -1)

    video_path = write_recording(directory / "talk.mp4", map(draw_speaker, range(50)), frame_rate=10)
    return compositor.analyze(video_path, directory / "deck.pdf").plan, page


@pytest.mark.parametrize(
    ("preset", "page_box", "speaker_box"),
    [
        ("side-by-side", np.s_[38:324, 8:464], np.s_[38:324, 472:632]),
        ("picture-in-picture", np.s_[20:342, 8:522], np.s_[240:342, 530:632]),
    ],
)
def test_layout_shows_page_and_speaker(moving_speaker, tmp_path, preset, page_box, speaker_box):
    plan, page = moving_speaker
    for frame in render_preset(plan, preset, tmp_path / "preset.mp4")[::10]:
        assert (compute_pixel_distance(frame[speaker_box], np.array(SPEAKER_RGB)) < 30).mean() > 0.01
        assert compute_page_distance(frame[page_box], page)[:240].mean() < 5


def test_layout_hides_unrevealed_line_and_keeps_annotation(workspace):
    steps = make_flattened_deck()
    annotated_step = cv2.line(steps[1].copy(), (150, 480), (450, 500), (220, 0, 0), 8)
    pages_by_frame = hold_pages((15, annotated_step), (15, steps[2]))
    simulate_recording(Path("build.mp4"), pages_by_frame, lecturer=get_no_lecturer)
    frames = render_preset(compositor.analyze("build.mp4", "flattened.pdf").plan, "slides-only")
    stroke_box = np.s_[280:306, 130:290]
    assert frames[8][THIRD_BULLET_BOX].min() > 200
    assert frames[25][THIRD_BULLET_BOX].min() < 80
    assert frames[8][stroke_box][..., 1].min() < 130 < frames[25][stroke_box].min()


def test_layout_hides_unrevealed_line_when_lecturer_occludes_it(workspace):
    steps = make_flattened_deck()
    simulate_recording(
        Path("build.mp4"),
        hold_pages((30, steps[1])),
        lecturer=lambda index: Lecturer(0.62 - 0.01 * index, 0.3),
    )
    frames = render_preset(compositor.analyze("build.mp4", "flattened.pdf").plan, "slides-only")
    assert max(np.count_nonzero(frame[THIRD_BULLET_BOX][..., 1] < 170) for frame in frames) < 12


def test_natural_preset_tints_page_and_brightens_dark_room(lecture, workspace):
    simulate_recording(
        Path("dark.mp4"),
        hold_pages((20, lecture.pages[0])),
        lecturer=get_no_lecturer,
        postprocess=lambda index, frame: (frame * [0.4, 0.5, 0.6]).astype(np.uint8),
    )
    output = render_preset(compositor.analyze("dark.mp4", "deck.pdf").plan, "natural")[10]
    wall_box = np.s_[:, :100]
    assert output[wall_box].mean() > 1.25 * decode_rgb_frames("dark.mp4")[10][wall_box].mean()
    page = rectify_screen(output)
    red, _, blue = np.median(page, (0, 1))
    assert 190 < red < blue - 8 < 247
    assert page[30:110].min() < 90


def test_height_option_rasterizes_page_at_output_resolution(lecture, workspace):
    native = render_preset(lecture.result.plan, "default", start=1, end=1.5, height=1080)[0]
    upscaled = cv2.resize(
        decode_rgb_frames(lecture.output_path)[10], (1920, 1080), interpolation=cv2.INTER_CUBIC
    )
    assert compute_pixel_distance(cv2.blur(native, (15, 15)), cv2.blur(upscaled, (15, 15))).max() < 60
    native_error, upscaled_error = (
        compute_pixel_distance(rectify_screen(frame), lecture.pages[0])[30:330, 30:450].mean()
        for frame in (native, upscaled)
    )
    assert native_error < 0.6 * upscaled_error


@pytest.mark.parametrize(
    ("preset", "output_path", "codec_name", "codec_tag"),
    [("archive", "preset.mp4", "hevc", "hvc1"), ("master", "preset.mov", "prores", "apch")],
)
def test_codec_preset_matches_default_frames_across_chunks(
    lecture, workspace, preset, output_path, codec_name, codec_tag
):
    frames = render_preset(lecture.result.plan, preset, output_path, end=3, chunk_seconds=1)
    assert probe_output(output_path) == (codec_name, codec_tag, 2, "aac")
    pairs = zip(frames, decode_rgb_frames(lecture.output_path)[:30], strict=True)
    assert max(compute_pixel_distance(*pair).mean() for pair in pairs) < 3


@pytest.mark.parametrize("video_name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_chapters_only_copies_every_frame(workspace, video_name):
    write_recording(Path(video_name), generate_numbered_frames(30))
    flags = ["--preset", "chapters-only", "--allow-no-match", "-q"]
    assert main([video_name, "deck.pdf", "-o", "preset.mp4", *flags]) == 0
    assert np.array_equal(decode_rgb_frames("preset.mp4"), decode_rgb_frames(video_name))
    assert read_frame_numbers("preset.mp4") == [(number / 25, number) for number in range(30)]


def test_chapters_only_writes_chapters(lecture, workspace):
    assert np.array_equal(
        render_preset(lecture.result.plan, "chapters-only"), decode_rgb_frames(lecture.video_path)
    )
    assert probe_output("preset.mp4") == ("h264", "avc1", 3, "aac")


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--preset master", ".mov"),
        ("--preset chapters-only --start 2", "keyframes"),
        ("--preset chapters-only --height 720", "copied video stream"),
        ("--height 20", "out of range"),
        (f"--encoder {UNAVAILABLE_ENCODER}", "does not open"),
    ],
)
def test_command_fails_without_output_when_options_cannot_be_rendered(
    workspace, capsys, flags, expected_message
):
    assert main(["talk.mp4", "deck.pdf", "-o", "preset.mp4", *flags.split()]) == 1
    assert expected_message in capsys.readouterr().err
    assert not list(Path().glob("preset*"))
