"""The temporal denoiser, on arrays and through whole jobs."""

from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import pytest
from support.media_fixtures import render_pass_through, write_recording
from support.synthetic_lecture import SCREEN, decode_rgb_frames

import compositor
from compositor.media.encode import video_encoder
from compositor.render.denoise import TemporalDenoiser, get_block_grid_shape

ROOM_LUMA = cv2.resize(
    np.random.default_rng(0).uniform(50, 150, (9, 16)), (320, 180), interpolation=cv2.INTER_NEAREST
)
CHROMA_SHAPE = (90, 160)
BLACK_LEVEL = 16
FRAME_COUNT = 40
MACROBLOCK_PIXELS = 16


class LumaVersions(NamedTuple):
    truth: np.ndarray
    noisy: np.ndarray
    denoised: np.ndarray


def make_gray_planes(luma):
    return luma.copy(), np.full(CHROMA_SHAPE, 128, np.uint8), np.full(CHROMA_SHAPE, 128, np.uint8)


def process_all_blocks(denoiser, planes, write):
    denoiser.process_frame(planes, np.zeros(get_block_grid_shape(planes[0]), bool), write)


def denoise_sequence(get_true_luma, noise_sigma=3.0):
    """Add noise to `get_true_luma(frame_index)` and denoise it. Return each frame's `LumaVersions`."""
    random = np.random.default_rng(1)
    denoiser = TemporalDenoiser(BLACK_LEVEL)
    frames = []
    for frame_index in range(FRAME_COUNT):
        truth = get_true_luma(frame_index)
        noisy = (truth + random.normal(0, noise_sigma, truth.shape)).round().clip(0, 255).astype(np.uint8)
        planes = make_gray_planes(noisy)
        process_all_blocks(denoiser, planes, write=denoiser.is_active)
        frames.append(LumaVersions(truth, noisy, planes[0]))
    return frames


def measure_max_patch_error(actual, expected):
    return np.abs(cv2.blur(actual.astype(float) - expected, (4, 4))).max()


def is_passed_through(frames):
    return all(np.array_equal(frame.denoised, frame.noisy) for frame in frames)


def test_denoiser_removes_most_noise_when_scene_is_static():
    truth, noisy, denoised = denoise_sequence(lambda frame_index: ROOM_LUMA)[-1]
    assert (denoised - truth).std() < 0.3 * (noisy - truth).std()


def test_denoiser_has_no_lag_when_exposure_rises():
    def get_true_luma(frame_index):
        return BLACK_LEVEL + (ROOM_LUMA - BLACK_LEVEL) * (1 + 0.012 * frame_index)

    truth, _, denoised = denoise_sequence(get_true_luma)[-1]
    assert abs((denoised - truth).mean()) < 0.5
    assert (denoised - truth).std() < 1.1


@pytest.mark.parametrize("contrast", [-12, 60])
def test_denoiser_leaves_no_ghosting_when_object_moves(contrast):
    def get_true_luma(frame_index):
        return ROOM_LUMA + cv2.circle(np.zeros_like(ROOM_LUMA), (30 + 6 * frame_index, 90), 25, contrast, -1)

    frames = denoise_sequence(get_true_luma)[3:]
    assert max(measure_max_patch_error(frame.denoised, frame.truth) for frame in frames) < 8


def test_denoiser_shows_new_stroke_in_its_first_frame():
    def get_true_luma(frame_index):
        end_point = 20 + 5 * max(0, frame_index - 20), 53
        return ROOM_LUMA + cv2.line(np.zeros_like(ROOM_LUMA), (20, 50), end_point, 50, 2)

    for truth, _, denoised in denoise_sequence(get_true_luma)[21:]:
        assert (denoised - ROOM_LUMA)[truth > ROOM_LUMA].min() > 35


def test_denoiser_passes_through_when_source_is_clean():
    assert is_passed_through(denoise_sequence(lambda frame_index: ROOM_LUMA, noise_sigma=0.3))


def test_denoiser_passes_through_when_camera_pans():
    pattern = cv2.blur(np.random.default_rng(2).uniform(0, 255, ROOM_LUMA.shape), (3, 3))
    assert is_passed_through(denoise_sequence(lambda frame_index: np.roll(pattern, 2 * frame_index, 1)))


def test_denoiser_passes_through_when_keyframe_changes_artifacts_of_clean_source():
    keyframe = ROOM_LUMA + np.random.default_rng(6).normal(0, 0.8, ROOM_LUMA.shape)
    frames = denoise_sequence(lambda frame_index: keyframe if frame_index == 5 else ROOM_LUMA, noise_sigma=0)
    assert is_passed_through(frames)


def test_denoiser_stays_active_when_noisy_source_repeats_frame_for_one_second():
    random = np.random.default_rng(5)
    denoiser = TemporalDenoiser(BLACK_LEVEL)
    lumas = [(ROOM_LUMA + random.normal(0, 1.2, ROOM_LUMA.shape)).round().astype(np.uint8) for _ in range(40)]
    active_states = []
    for luma in lumas[:20] + lumas[19:20] * 35 + lumas[20:]:
        process_all_blocks(denoiser, make_gray_planes(luma), write=True)
        active_states.append(denoiser.is_active)
    assert all(active_states[2:])


@pytest.mark.parametrize(("chroma_sigma", "max_residual_fraction"), [(3.0, 0.4), (0.0, 0.0)])
def test_denoiser_filters_chroma_only_when_it_is_noisy(chroma_sigma, max_residual_fraction):
    random = np.random.default_rng(2)
    denoiser = TemporalDenoiser(BLACK_LEVEL)
    for frame_index in range(FRAME_COUNT):
        luma = (ROOM_LUMA + random.normal(0, 3, ROOM_LUMA.shape)).round().astype(np.uint8)
        # The last step is below the change threshold, so a running mean would lag behind it.
        true_chroma = 120 + (frame_index == FRAME_COUNT - 1)
        cb, cr = (true_chroma + random.normal(0, chroma_sigma, (2, *CHROMA_SHAPE))).round().astype(np.uint8)
        process_all_blocks(denoiser, (luma, cb, cr), write=denoiser.is_active)
    assert (luma - ROOM_LUMA).std() < 1
    assert cb.std() <= max_residual_fraction * chroma_sigma
    assert chroma_sigma or (cb == true_chroma).all()


def test_denoiser_restarts_block_when_clipped_white_turns_black_as_exposure_rises():
    box = np.s_[40:80, 40:80]

    def get_true_luma(frame_index):
        is_last = frame_index == FRAME_COUNT - 1
        luma = BLACK_LEVEL + (ROOM_LUMA - BLACK_LEVEL) * (1 + 0.05 * is_last)
        luma[box] = -20 if is_last else 280
        return luma

    assert not denoise_sequence(get_true_luma)[-1].denoised[box].any()


def test_denoise_option_shrinks_output_without_noise_step_at_chunk_boundary(tmp_path):
    random = np.random.default_rng(3)
    lumas = ((ROOM_LUMA + random.normal(0, 5, ROOM_LUMA.shape)).astype(np.uint8) for _ in range(75))
    video_path = write_recording(
        tmp_path / "noisy.mp4", (cv2.merge([luma] * 3) for luma in lumas), codec_options={"crf": "8"}
    )
    denoised_path = tmp_path / "denoised.mp4"
    unfiltered_path = tmp_path / "unfiltered.mp4"
    render_pass_through(video_path, denoised_path, denoise=True)
    render_pass_through(video_path, unfiltered_path, denoise=False)
    assert denoised_path.stat().st_size < 0.5 * unfiltered_path.stat().st_size
    errors = [(frame[..., 1] - ROOM_LUMA).std() for frame in decode_rgb_frames(denoised_path)]
    assert max(errors[50:53]) < 1.25 * max(errors[46:50])


def measure_page_quantizer_offset(path):
    """Return the mean quantizer on the page minus that to the left of it, in the second keyframe."""
    with av.open(path) as container:
        container.streams.video[0].codec_context.options = {"export_side_data": "venc_params"}
        _, keyframe, *_ = (frame for frame in container.decode(video=0) if frame.key_frame)
    quantizers = keyframe.side_data.get("VIDEO_ENC_PARAMS").qp_map()
    (left, top), (right, bottom) = (SCREEN.corners[[0, 2]] // MACROBLOCK_PIXELS).astype(int)
    return quantizers[top + 2 : bottom - 2, left + 2 : right - 8].mean() - quantizers[:, : left - 1].mean()


def test_render_plan_quantizes_page_more_finely_when_denoising(lecture, workspace, monkeypatch):
    random = np.random.default_rng(4)
    noisy_frames = (
        (frame + random.normal(0, 5, (360, 640, 1))).clip(0, 255).astype(np.uint8)
        for frame in decode_rgb_frames(lecture.video_path)[:20]
    )
    video_path = write_recording(Path("noisy.mp4"), noisy_frames, frame_rate=10, codec_options={"crf": "10"})
    plan = compositor.analyze(video_path, "deck.pdf").plan
    options = compositor.Options(chunk_seconds=1)
    compositor.render_plan(plan, "prioritized.mp4", options=options)
    monkeypatch.setattr(video_encoder, "ROI_QUANTIZER_OFFSET", 0)
    compositor.render_plan(plan, "uniform.mp4", options=options)
    assert measure_page_quantizer_offset("prioritized.mp4") < measure_page_quantizer_offset("uniform.mp4") - 1
