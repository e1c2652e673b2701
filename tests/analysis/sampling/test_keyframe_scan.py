"""The keyframe scan and the resampling of its gaps, on recordings with a keyframe every 20 frames."""

from itertools import batched, starmap
from pathlib import Path

import numpy as np
import pytest
from support.media_fixtures import write_recording
from support.synthetic_lecture import (
    FRAME_SIZE,
    MovingCamera,
    generate_contents,
    get_no_lecturer,
    get_pages_by_frame,
    hold_pages,
    make_deck,
    make_dissolve,
    simulate_recording,
)
from support.synthetic_transcript import build_slide_contents, format_vtt, generate_pages, generate_transcript

from compositor import Options, analyze, enhance, load_options
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.sampling import KeyframeScanParameters
from compositor.analysis.sampling.gap_resampling import GapResampler
from compositor.core.progress import ignore_progress
from compositor.jobs.analyze import analyze_recording
from compositor.jobs.inputs import JobInputs
from compositor.media.decode.decoder import VideoDecoder

FIXED_GOP_OPTIONS = {"g": "20", "x264-params": "scenecut=0"}
WITH_PACKET_SIZE_CHECK = AnalysisParameters(keyframe_scan=KeyframeScanParameters(min_duration_seconds=0))
WITHOUT_PACKET_SIZE_CHECK = AnalysisParameters(
    keyframe_scan=KeyframeScanParameters(min_duration_seconds=0, max_packet_size_ratio=np.inf)
)
CYCLE_FRAME_COUNT = 3
BRIEF_CHANGE_PAGES = [1] * 45 + [2] * 4 + [1] * 52


@pytest.fixture
def page_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_deck(Path("deck.pdf"), generate_contents(5))


def get_frames(page_images, page_numbers):
    return [[page_images[number - 1]] for number in page_numbers]


def write_fixed_gop_video(frames, postprocess=lambda index, image: image, crf=18):
    """Write talk.mp4. Each page image is simulated in `CYCLE_FRAME_COUNT` frames, which then repeat."""
    pages_by_id = {id(pages[0]): pages for pages in frames}
    cycles = hold_pages(*((CYCLE_FRAME_COUNT, *pages) for pages in pages_by_id.values()))
    simulated_frames = simulate_recording(Path("simulated.mp4"), cycles, lecturer=get_no_lecturer).frames
    cycle_by_id = dict(
        zip(pages_by_id, batched(simulated_frames, CYCLE_FRAME_COUNT, strict=True), strict=True)
    )
    images = (
        cycle_by_id[id(pages[0])][index % CYCLE_FRAME_COUNT].image for index, pages in enumerate(frames)
    )
    return write_recording(
        Path("talk.mp4"),
        starmap(postprocess, enumerate(images)),
        frame_rate=10,
        codec_options=FIXED_GOP_OPTIONS | {"crf": str(crf)},
    )


def scan_keyframes(video_path, skim=True):
    """Return the `AnalysisResult` with which a rendering job starts."""
    inputs = JobInputs((video_path,), (Path("deck.pdf"),))
    return analyze_recording(inputs, Options(skim=skim), (), ignore_progress)


def record_calls(monkeypatch, owner, method_name):
    """Return a list that receives the arguments of each later call of a method of class `owner`."""
    calls = []
    method = getattr(owner, method_name)

    def call_method(self, *arguments):
        calls.append(arguments)
        return method(self, *arguments)

    monkeypatch.setattr(owner, method_name, call_method)
    return calls


def test_keyframe_scan_finds_exact_changes_without_decoding_most_frames(
    page_images, use_parameters, monkeypatch
):
    use_parameters(WITHOUT_PACKET_SIZE_CHECK)
    # Two changes are between keyframes, and one is on a keyframe.
    expected_pages = [1] * 85 + [2] * 3 + [3] * 72 + [4] * 70
    video_path = write_fixed_gop_video(get_frames(page_images, expected_pages))
    decode_calls = record_calls(monkeypatch, VideoDecoder, "_decode_packet")
    analysis = scan_keyframes(video_path)
    assert get_pages_by_frame(analysis.plan, 230) == expected_pages
    assert len(analysis.frame_times) == 230
    assert len(decode_calls) < 115


def test_gap_resampler_decodes_gap_once_when_it_was_prefetched(page_images, use_parameters, monkeypatch):
    use_parameters(WITHOUT_PACKET_SIZE_CHECK)
    video_path = write_fixed_gop_video(get_frames(page_images, [1] * 45 + [2] * 50 + [3] * 50))
    prefetch_calls = record_calls(monkeypatch, GapResampler, "prefetch_gap")
    decoded_ranges = record_calls(monkeypatch, GapResampler, "_sample_frames")
    scan_keyframes(video_path)
    assert len(prefetch_calls) == 2
    assert sorted(decoded_ranges) == [(40, 60), (80, 100)]


def test_keyframe_scan_finds_brief_change_when_packet_sizes_reveal_it(page_images, use_parameters):
    use_parameters(WITH_PACKET_SIZE_CHECK)
    video_path = write_fixed_gop_video(get_frames(page_images, BRIEF_CHANGE_PAGES), crf=27)
    assert get_pages_by_frame(scan_keyframes(video_path).plan, 101) == BRIEF_CHANGE_PAGES


def test_every_job_finds_brief_change_when_keyframe_scan_misses_it(page_images, use_parameters):
    use_parameters(WITHOUT_PACKET_SIZE_CHECK)
    expected_pages = BRIEF_CHANGE_PAGES[20:81]
    video_path = write_fixed_gop_video(get_frames(page_images, expected_pages))
    assert set(get_pages_by_frame(scan_keyframes(video_path).plan, 61)) == {1}
    results = [
        enhance(video_path, "deck.pdf", "rendered.mp4"),
        enhance(video_path, "deck.pdf", "copied.mp4", options=load_options("chapters-only")),
        analyze(video_path, "deck.pdf"),
    ]
    assert [get_pages_by_frame(result.plan, 61) for result in results] == [expected_pages] * 3


def test_enhance_finds_brief_page_when_keyframes_give_only_inferred_pages(
    tmp_path, monkeypatch, use_parameters
):
    monkeypatch.chdir(tmp_path)
    use_parameters(WITHOUT_PACKET_SIZE_CHECK)
    pages = generate_pages(2)
    page_image, _ = make_deck(Path("deck.pdf"), build_slide_contents(pages))
    Path("talk.vtt").write_text(format_vtt(generate_transcript(pages, sentence_seconds=0.5)))
    blank = np.full_like(page_image, 255)
    video_path = write_fixed_gop_video(hold_pages((25, blank), (6, page_image), (30, blank)))
    plan = scan_keyframes(video_path).plan
    assert plan.screens[0].spans[0].state == "inferred"
    assert not plan.get_visible_slides()
    plan = enhance(video_path, "deck.pdf", "out.mp4").plan
    assert get_pages_by_frame(plan, 61) == [None] * 25 + [1] * 6 + [None] * 30


def test_keyframe_scan_matches_full_scan_when_video_has_fade_and_camera_bump(page_images, use_parameters):
    use_parameters(WITH_PACKET_SIZE_CHECK)
    first, second, *_ = page_images
    camera = MovingCamera(lambda index: (np.clip(index - 85, 0, 4) * 2, 0, 1.05, 0))
    frames = [*hold_pages((36, first)), *make_dissolve(first, second, 7), *hold_pages((90, second))]
    video_path = write_fixed_gop_video(frames, camera)
    keyframe_plan = scan_keyframes(video_path).plan
    full_plan = scan_keyframes(video_path, skim=False).plan
    assert get_pages_by_frame(keyframe_plan, 133) == get_pages_by_frame(full_plan, 133)
    position = keyframe_plan.screens[0].spans[-1].position
    assert np.abs(position.get_placement(FRAME_SIZE, 13).corners - camera.compute_corners(130)).max() < 1
