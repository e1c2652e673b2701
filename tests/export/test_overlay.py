"""The ProRes overlay and matte."""

import shutil
import subprocess

import av
import numpy as np
import pytest
from msgspec.structs import replace
from support.media_fixtures import write_recording
from support.synthetic_lecture import compute_pixel_distance, decode_rgb_frames

from compositor import Options, render_plan
from compositor.core.input_files import compute_fingerprint
from compositor.jobs.export import export_plan
from compositor.media.frame import get_plane_views

# This range of the lecture, which has 10 fps, shows a page, a slide that is not in the deck, and a page.
START_FRAME = 45
END_FRAME = 70
FRAME_COUNT = END_FRAME - START_FRAME
LUMA_PLANE = 0
ALPHA_PLANE = 3


@pytest.fixture(scope="module")
def partial_plan(lecture):
    plan = lecture.result.plan
    return replace(plan, video=replace(plan.video, analysed=(START_FRAME / 10, END_FRAME / 10)))


@pytest.fixture(scope="module")
def overlay_path(partial_plan, tmp_path_factory):
    output_path = tmp_path_factory.mktemp("overlay") / "overlay.mov"
    return export_plan(partial_plan, output_path, "overlay", timecode="10:00:01:05").written


def decode_plane(path, plane_index):
    """Return one plane of every frame of a ProRes file, as (frames, height, width) from 0 to 1."""
    with av.open(str(path)) as container:
        planes = (frame.planes[plane_index] for frame in container.decode(video=0))
        code_values = np.array(
            [np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] for plane in planes]
        )
        bit_depth = container.streams.video[0].codec_context.format.components[plane_index].bits
    return code_values / (2**bit_depth - 1)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_overlay_matches_render_when_composited_by_ffmpeg(lecture, partial_plan, overlay_path, tmp_path):
    render_path = tmp_path / "render.mp4"
    composite_path = tmp_path / "composite.mkv"
    render_plan(partial_plan, render_path, options=Options(crf=1))
    graph = (
        f"[0]trim=start_frame={START_FRAME}:end_frame={END_FRAME},setpts=PTS-STARTPTS[cut];[cut][1]overlay"
    )
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-i",
        lecture.video_path,
        "-i",
        overlay_path,
        "-filter_complex",
        graph,
    ]
    subprocess.run([*command, "-an", "-c:v", "ffv1", composite_path], check=True)
    with av.open(str(render_path)) as render, av.open(str(composite_path)) as composite:
        frame_pairs = list(zip(render.decode(video=0), composite.decode(video=0), strict=True))
    assert len(frame_pairs) == FRAME_COUNT
    for plane_index in range(3):
        errors = np.abs(
            [
                get_plane_views(expected)[plane_index].astype(int) - get_plane_views(actual)[plane_index]
                for expected, actual in frame_pairs
            ]
        )
        assert errors.mean() < 0.5
        assert np.percentile(errors, 99.9) <= 6


def test_overlay_is_prores_4444_with_requested_timecode(overlay_path):
    with av.open(str(overlay_path)) as container:
        stream = container.streams.video[0]
        assert stream.codec_context.codec_tag == "ap4h"
        assert list(map(int, stream.metadata["timecode"].split(":"))) == [10, 0, 1, 5]
        assert container.duration == FRAME_COUNT * 100_000


def test_overlay_alpha_covers_page_but_not_lecturer_or_room(lecture, overlay_path):
    for alpha, page_number, frame_truth in zip(
        decode_plane(overlay_path, ALPHA_PLANE),
        lecture.page_numbers[START_FRAME:],
        lecture.recording.frames[START_FRAME:],
        strict=False,
    ):
        assert alpha[frame_truth.lecturer_coverage > 0.99].mean() < 0.03
        assert alpha[60:100, 150:250].mean() == (1 if page_number else 0)
        assert not alpha[:, :120].any()


def test_matte_equals_overlay_alpha(partial_plan, overlay_path, tmp_path):
    matte_path = export_plan(partial_plan, tmp_path / "matte.mov", "matte").written
    # 10-bit limited range is from 64 to 940.
    matte = (decode_plane(matte_path, LUMA_PLANE) * 1023 - 64) / (940 - 64)
    assert np.abs(matte - decode_plane(overlay_path, ALPHA_PLANE)).max() < 0.03


def test_overlay_preserves_timestamps_and_colors_when_source_is_variable_rate_and_full_range(
    lecture, tmp_path
):
    timestamps_ms = [0, 100, 150, 400, 500]
    video_path = write_recording(
        tmp_path / "talk.mkv",
        decode_rgb_frames(lecture.video_path)[:5],
        timestamps_ms=timestamps_ms,
        full_range=True,
    )
    plan = lecture.result.plan
    plan = replace(
        plan, video=replace(plan.video, path=video_path, fingerprint=compute_fingerprint(video_path))
    )
    with av.open(str(export_plan(plan, tmp_path / "overlay.mov", "overlay").written)) as container:
        frames = list(container.decode(video=0))
    assert [round(1000 * frame.time) for frame in frames] == timestamps_ms
    page_region = np.s_[50:130, 150:300]
    actual = frames[0].to_ndarray(format="rgb24")[page_region]
    expected = decode_rgb_frames(lecture.output_path)[0][page_region]
    assert compute_pixel_distance(actual, expected).mean() < 3
