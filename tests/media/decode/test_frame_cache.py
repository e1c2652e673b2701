"""Random access to frames through the cache."""

from contextlib import closing

from support.media_fixtures import generate_numbered_frames, write_recording

from compositor.core.time_range import FULL_RANGE
from compositor.media.decode.frame_cache import CachedVideoReader, FrameCacheParameters
from compositor.media.decode.video_reader import VideoReader


def test_cached_reader_returns_same_frames_as_sequential_reader_in_any_order(tmp_path):
    path = write_recording(tmp_path / "in.mp4", generate_numbered_frames(95), frame_rate=10)
    frames = list(VideoReader(path).read_frames())
    small_cache = FrameCacheParameters(max_frame_count=12)

    with closing(CachedVideoReader((path,), FULL_RANGE, cache_parameters=small_cache)) as reader:
        for index, offset_frames in ((90, 0), (3, -9), (40, 25), (64, -30), (94, 2), (0, 0)):
            expected = frames[min(94, max(0, index + offset_frames))]
            actual = reader.get_frame(index / 10 + 0.03, offset_frames)
            assert actual.time == expected.time
            assert (actual.get_planes()[0] == expected.get_planes()[0]).all()
        assert reader.get_frame(500).time == 9.4
        assert [frame.time for frame in reader.read_frames(0.15)] == [frame.time for frame in frames[2:]]
