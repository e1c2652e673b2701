from support.media_fixtures import generate_numbered_frames, write_recording

from compositor import Options
from compositor.jobs.chunks.partition import partition_chunks
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import DeckFile, Plan, VideoFile
from compositor.render.output_format import OutputFormat
from compositor.render.presentation.scene_statistics import SceneStatistics


def test_chunk_carries_encoder_thread_count_and_its_name_depends_on_it(tmp_path):
    video = VideoReader(write_recording(tmp_path / "in.mp4", generate_numbered_frames(1)))
    plan = Plan(VideoFile(video.path, "", video.size, 1.0), (DeckFile(tmp_path, "", 1),), (), ())
    output_format = OutputFormat(video, Options())

    (first,), (second,) = (
        partition_chunks(plan, output_format, SceneStatistics(), count) for count in (1, 6)
    )

    assert (first.encoder_thread_count, second.encoder_thread_count) == (1, 6)
    assert first.entry_name != second.entry_name
