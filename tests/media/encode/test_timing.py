"""A constant frame rate stays constant, and other timestamps stay as they are."""

from fractions import Fraction
from itertools import groupby

import av
import numpy as np
import pytest
from support.media_fixtures import (
    generate_numbered_frames,
    read_frame_numbers,
    render_pass_through,
    write_recording,
)

from compositor.jobs.export import export_plan

FRAME_COUNT = 36  # More than one chunk at 29.97 and 23.976 fps.


def read_frame_times(path):
    """Return the exact start of each frame and the end of the last one, in seconds."""
    with av.open(str(path)) as container:
        packets = sorted(
            (packet for packet in container.demux(video=0) if packet.size), key=lambda item: item.pts
        )
        ticks = [*(packet.pts for packet in packets), packets[-1].pts + packets[-1].duration]
        time_base = container.streams.video[0].time_base
        return [Fraction(tick * time_base.numerator, time_base.denominator) for tick in ticks]


@pytest.mark.parametrize(
    ("file_name", "frame_rate", "encoder"),
    [
        ("in.mkv", Fraction(30000, 1001), "prores"),
        ("in.mkv", Fraction(60000, 1001), "prores"),
        ("in.flv", Fraction(30), "libx264"),
        ("in.ts", Fraction(24000, 1001), "libx265"),
    ],
)
def test_output_has_constant_frame_rate_when_container_rounds_timestamps(
    tmp_path, file_name, frame_rate, encoder
):
    input_path = write_recording(
        tmp_path / file_name, generate_numbered_frames(FRAME_COUNT), frame_rate=frame_rate
    )

    plan = render_pass_through(input_path, tmp_path / "out.mov", encoder=encoder).plan
    export_plan(plan, tmp_path / "overlay.mov", "overlay")

    for output_name in ("out.mov", "overlay.mov"):
        assert np.diff(read_frame_times(tmp_path / output_name)).tolist() == [1 / frame_rate] * FRAME_COUNT


@pytest.mark.parametrize("suffix", [".mkv", ".mts"])
def test_master_has_constant_frame_rate_when_audio_leaves_gaps_between_clips(tmp_path, suffix):
    images = list(generate_numbered_frames(24))
    clip_paths = [
        write_recording(
            tmp_path / f"{start}{suffix}", images[start : start + 8], audio_tracks=[("aac", "mono", "eng")]
        )
        for start in (0, 8, 16)
    ]

    render_pass_through(clip_paths, tmp_path / "out.mov", encoder="prores")

    assert set(np.diff(read_frame_times(tmp_path / "out.mov"))) == {Fraction(1, 25)}
    frame_numbers = (number for _, number in read_frame_numbers(tmp_path / "out.mov"))
    assert [number for number, _ in groupby(frame_numbers)] == list(range(24))


def test_master_keeps_timestamps_when_frame_rate_is_variable(tmp_path):
    timestamps_ms = [0, 40, 83, 120, 190, 230]
    input_path = write_recording(
        tmp_path / "in.mkv", generate_numbered_frames(6), timestamps_ms=timestamps_ms
    )

    render_pass_through(input_path, tmp_path / "out.mov", encoder="prores")

    assert [1000 * time for time in read_frame_times(tmp_path / "out.mov")[:-1]] == timestamps_ms
