"""Tests of the chunk cache: resuming, incremental rendering, and failures that must not corrupt it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.synthetic_lecture import compute_pixel_distance, decode_rgb_frames, erode_mask

import compositor
from compositor.cli.main import main
from compositor.jobs import analyze
from compositor.jobs.chunks import worker
from compositor.jobs.store import lock_output

SHORT_CHUNKS = ["--chunk-seconds", "1"]
ENHANCE_ARGUMENTS = ["talk.mp4", "deck.pdf", "-o", "out.mp4", *SHORT_CHUNKS]
RENDER_ARGUMENTS = ["--plan", "plan.json", "-o", "out.mp4", *SHORT_CHUNKS]


@pytest.fixture
def encoded_chunk_starts(monkeypatch):
    """A list that receives the first frame time of each chunk that this process encodes."""
    start_times = []
    encode_frames = worker.encode_frames

    def encode_and_record(frames, keyframe_times, source, settings):
        segment = encode_frames(frames, keyframe_times, source, settings)
        start_times.append(source.to_seconds(segment.frames[0].pts))
        return segment

    monkeypatch.setattr(worker, "encode_frames", encode_and_record)
    return start_times


def reset_sigint_handler():
    """Undo the ignoring of SIGINT, which the children of a shell's background job inherit."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def list_file_names():
    return {path.name for path in Path().iterdir()}


def list_stored_chunks():
    return list(Path().glob("out.mp4.chunks/*.chunk"))


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_enhance_resumes_to_identical_file_when_process_was_killed(
    workspace, chunked_output_path, encoded_chunk_starts, monkeypatch, signal_number
):
    initial_names = list_file_names()
    process = subprocess.Popen(
        [sys.executable, "-m", "compositor", *ENHANCE_ARGUMENTS],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=reset_sigint_handler,
    )
    while len(list_stored_chunks()) < 2:
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(signal_number)
    _, stderr = process.communicate()
    assert stderr.count("run the same command") == (signal_number == signal.SIGINT)
    assert list_file_names() == initial_names | {"out.mp4.chunks"}
    stored_count = len(list_stored_chunks())
    monkeypatch.delattr(analyze, "find_screens")  # The analysis must come from the store.
    assert main(ENHANCE_ARGUMENTS) == 0
    assert len(encoded_chunk_starts) == 10 - stored_count
    assert Path("out.mp4").read_bytes() == chunked_output_path.read_bytes()
    assert list_file_names() == initial_names | {"out.mp4", "out.plan.json"}


def test_chunked_render_matches_single_chunk_render(lecture, chunked_output_path):
    frame_pairs = zip(
        decode_rgb_frames(lecture.output_path), decode_rgb_frames(chunked_output_path), strict=True
    )
    errors = [compute_pixel_distance(*pair) for pair in frame_pairs]
    assert max(error.mean() for error in errors) < 2
    # The edge of a shadow may differ slightly, as it does from frame to frame.
    assert max(erode_mask(error > 40, 1).mean() for error in errors) < 0.0005


def test_render_encodes_only_affected_chunks_when_plan_is_corrected(workspace, encoded_chunk_starts):
    assert main([*RENDER_ARGUMENTS, "--keep-chunks"]) == 0
    plan = json.loads(Path("plan.json").read_text())
    plan["chapters"][1]["title"] = "Renamed"
    plan["screens"][0]["spans"][0]["confidence"] = 0.8
    plan["screens"][0]["spans"][-1]["end"] = 8.2
    Path("plan.json").write_text(json.dumps(plan))
    encoded_chunk_starts.clear()
    assert main([*RENDER_ARGUMENTS, "--overwrite"]) == 0
    # The last span starts at 6.9 s, and its clean plate is measured again.
    assert sorted(encoded_chunk_starts) == [6, 7, 8, 9]
    assert "out.mp4.chunks" not in list_file_names()
    assert main(["--plan", "plan.json", "-o", "uncached.mp4", *SHORT_CHUNKS]) == 0
    assert Path("out.mp4").read_bytes() == Path("uncached.mp4").read_bytes()


def test_render_ignores_stored_chunk_when_corrupt_or_made_with_other_options(
    workspace, chunked_output_path, encoded_chunk_starts
):
    arguments = [*RENDER_ARGUMENTS, "--overwrite", "--keep-chunks"]
    assert main([*arguments, "--crf", "30"]) == 0
    assert main(arguments) == 0
    assert len(encoded_chunk_starts) == 20
    chunk_path = list_stored_chunks()[0]
    chunk_path.write_bytes(chunk_path.read_bytes()[:-100] + bytes(100))
    assert main(arguments) == 0
    assert len(encoded_chunk_starts) == 21
    assert np.array_equal(decode_rgb_frames("out.mp4"), decode_rgb_frames(chunked_output_path))


def test_render_plan_raises_busy_error_when_output_is_locked(workspace):
    with lock_output(Path("out.mp4")), pytest.raises(compositor.BusyError, match="another run"):
        compositor.render_plan("plan.json", "out.mp4")


def test_enhance_fails_before_encoding_when_disk_space_is_insufficient(
    workspace, monkeypatch, encoded_chunk_starts
):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(compositor.OutputError, match="too full"):
        compositor.enhance("talk.mp4", "deck.pdf", "out.mp4")
    assert not encoded_chunk_starts


@pytest.mark.parametrize("max_file_bytes", [20_000, 200_000])
def test_render_reports_one_line_and_resumes_when_disk_fills_up(
    workspace, chunked_output_path, max_file_bytes
):
    resource = pytest.importorskip("resource")
    process = subprocess.run(
        [sys.executable, "-m", "compositor", *RENDER_ARGUMENTS],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)),
        capture_output=True,
        text=True,
    )
    (error_line,) = process.stderr.splitlines()
    assert "the disk is full" in error_line
    assert "out.mp4" not in list_file_names()
    assert main(RENDER_ARGUMENTS) == 0
    assert Path("out.mp4").read_bytes() == chunked_output_path.read_bytes()


def test_render_plan_stores_no_invalid_chunks_when_recording_disappears(workspace, chunked_output_path):
    recording_bytes = Path("talk.mp4").read_bytes()
    options = compositor.Options(chunk_seconds=1)

    def truncate_recording(stage, fraction):
        os.truncate("talk.mp4", 0)

    with pytest.raises(compositor.InputError, match="talk"):
        compositor.render_plan("plan.json", "out.mp4", options=options, progress=truncate_recording)
    Path("talk.mp4").write_bytes(recording_bytes)
    compositor.render_plan("plan.json", "out.mp4", options=options)
    assert Path("out.mp4").read_bytes() == chunked_output_path.read_bytes()


def test_render_plan_writes_identical_file_when_worker_count_differs(chunked_output_path, workspace):
    compositor.render_plan("plan.json", "out.mp4", options=compositor.Options(chunk_seconds=1, lanes=3))
    assert Path("out.mp4").read_bytes() == chunked_output_path.read_bytes()
