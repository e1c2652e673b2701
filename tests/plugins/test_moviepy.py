"""`EnhanceSlides`, compared with the rendered lecture, which has 10 frames per second."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from support.media_fixtures import generate_numbered_frames, read_frame_number, write_recording
from support.synthetic_lecture import compute_pixel_distance, decode_rgb_frames

from compositor import InputError, analyze
from compositor.core.input_files import compute_fingerprint

moviepy = pytest.importorskip("moviepy")

# Only a missing MoviePy may skip these tests. An import error in the plugin must fail them.
from compositor.plugins.moviepy import EnhanceSlides  # noqa: E402

SCREEN_REGION = np.s_[30:300, 130:545]
MAX_MATCH_ERROR = 4  # Mean absolute difference, in code values.


@pytest.fixture(scope="module")
def rendered_frames(lecture):
    return decode_rgb_frames(lecture.output_path)


@pytest.fixture
def clip(lecture):
    with moviepy.VideoFileClip(lecture.video_path, audio=False) as clip:
        yield clip


@pytest.fixture
def effect(lecture):
    return EnhanceSlides(plan=lecture.output_path.with_name("out.plan.json"))


def find_matching_frame(image, frames):
    """Return the index of the frame that is closest to `image`, or None if none is close."""
    errors = [cv2.norm(image, frame, cv2.NORM_L1) / image.size for frame in frames]
    return int(np.argmin(errors)) if min(errors) < MAX_MATCH_ERROR else None


def make_pass_through_effect(lecture, video_path):
    """Return an effect whose plan has no screens, so that it only decodes `video_path`."""
    plan = lecture.result.plan
    video_file = replace(plan.video, path=video_path, fingerprint=compute_fingerprint(video_path))
    return EnhanceSlides(plan=replace(plan, video=video_file, screens=()))


def test_effect_matches_render_when_frames_are_read_out_of_order(clip, effect, rendered_frames):
    enhanced_clip = clip.with_effects([effect])
    frame_indices = [80, 24, 25, 60, 94, 3, 67]
    images = [enhanced_clip.get_frame(index / 10) for index in frame_indices]
    assert [find_matching_frame(image, rendered_frames) for image in images] == frame_indices


def test_effect_commutes_with_trim_and_speed_and_leaves_source_clip_unchanged(clip, effect, rendered_frames):
    clip_with_effect_last = clip.subclipped(2, 9).with_speed_scaled(2).with_effects([effect])
    clip_with_effect_first = clip.with_effects([effect]).subclipped(2, 9).with_speed_scaled(2)
    for enhanced_clip in (clip_with_effect_last, clip_with_effect_first):
        images = [enhanced_clip.get_frame(time) for time in (0.25, 2.5)]
        assert [find_matching_frame(image, rendered_frames) for image in images] == [25, 70]
    assert (
        compute_pixel_distance(clip.get_frame(7)[SCREEN_REGION], rendered_frames[70][SCREEN_REGION]).mean()
        > 30
    )


def test_effect_leaves_source_clip_unchanged_when_transform_reads_it_during_fetch(clip, effect):
    source_frame = clip.get_frame(0).copy()
    frames_during_fetch = []

    def read_source_and_fetch_on_another_thread(get_frame, time):
        assert "get_frame" not in vars(clip.reader)
        frames_during_fetch.append(clip.get_frame(0))
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(get_frame, time).result()

    memoized_clip = clip.with_memoize(True)
    derived_clip = memoized_clip.transform(read_source_and_fetch_on_another_thread).with_memoize(False)
    enhanced_frame = derived_clip.with_effects([effect]).get_frame(0)
    assert np.array_equal(frames_during_fetch[-1], source_frame)
    assert np.array_equal(memoized_clip.get_frame(0), source_frame)
    assert compute_pixel_distance(enhanced_frame[SCREEN_REGION], source_frame[SCREEN_REGION]).mean() > 30


def test_effect_matches_render_when_clip_is_resized_cropped_and_mirrored(lecture, effect, rendered_frames):
    size = (320, 180)
    expected_frames = [
        cv2.resize(frame, size, interpolation=cv2.INTER_AREA)[10:160, 279:59:-1] for frame in rendered_frames
    ]
    with moviepy.VideoFileClip(lecture.video_path, audio=False, target_resolution=size) as resized_clip:
        enhanced_clip = resized_clip.cropped(60, 10, 280, 160).with_effects([moviepy.vfx.MirrorX(), effect])
        assert find_matching_frame(enhanced_clip.get_frame(4), expected_frames) == 40


def test_effect_analyzes_video_once_when_applied_to_several_subclips(
    lecture, clip, rendered_frames, monkeypatch
):
    analysis_calls = []

    def record_and_analyze(*arguments, **keywords):
        analysis_calls.append(arguments)
        return analyze(*arguments, **keywords)

    monkeypatch.setattr("compositor.plugins.moviepy.analyze", record_and_analyze)
    effect = EnhanceSlides(lecture.deck_path)
    concatenated_clip = moviepy.concatenate_videoclips(
        [clip.subclipped(start, start + 1).with_effects([effect]) for start in (8, 1)]
    )
    images = [concatenated_clip.get_frame(time) for time in (0.5, 1.5)]
    assert [find_matching_frame(image, rendered_frames) for image in images] == [85, 15]
    assert len(analysis_calls) == 1


@pytest.mark.parametrize("file_name", ["video.mp4", "video.mkv"])
def test_effect_yields_every_frame_once_when_frame_rate_is_29_97(lecture, tmp_path, file_name):
    frame_rate = Fraction(30000, 1001)
    video_path = write_recording(tmp_path / file_name, generate_numbered_frames(40), frame_rate=frame_rate)
    effect = make_pass_through_effect(lecture, video_path)
    with moviepy.VideoFileClip(video_path) as clip:
        frames = list(clip.with_effects([effect]).subclipped(0, 1.3).iter_frames())
    assert list(map(read_frame_number, frames)) == list(range(38))


def test_effect_returns_upright_frames_when_video_is_rotated(lecture, tmp_path):
    rotated_frames = [np.rot90(frame).copy() for frame in generate_numbered_frames(5)]
    video_path = write_recording(tmp_path / "video.mp4", rotated_frames, display_rotation=(-90, False))
    with moviepy.VideoFileClip(video_path) as clip:
        enhanced_clip = clip.with_effects([make_pass_through_effect(lecture, video_path)])
        assert tuple(enhanced_clip.size) == (96, 64)
        assert read_frame_number(enhanced_clip.get_frame(3 / 25)) == 3


def test_effect_raises_when_clip_is_concatenated_memoized_or_already_enhanced(clip, effect):
    for unsupported_clip in (
        moviepy.concatenate_videoclips([clip, clip]),
        clip.with_memoize(True),
        clip.with_effects([effect]),
    ):
        with pytest.raises(InputError, match="VideoFileClip first"):
            unsupported_clip.with_effects([effect])


def test_effect_raises_when_plan_is_for_another_video(lecture, effect):
    with (
        moviepy.VideoFileClip(lecture.output_path, audio=False) as other_clip,
        pytest.raises(InputError, match="not the file"),
    ):
        other_clip.with_effects([effect])
