"""Checks that make a job fail before its long-running stages rather than after them."""

import math
import shutil
from contextlib import closing
from pathlib import Path

from compositor.analysis.detection.hint_proposals import propose_from_hint
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.core.errors import InputError, OutputError
from compositor.core.output_files import translate_write_errors
from compositor.jobs.chunks.encoder_settings import build_encoder_settings
from compositor.jobs.inputs import JobInputs
from compositor.jobs.store import JobStore
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.video_encoder import open_encoder
from compositor.media.encode.video_track import get_stream_copy_obstacle
from compositor.options import Options
from compositor.plan.storage import format_input_path
from compositor.render.output_format import OutputFormat
from compositor.transcript.sources.discovery import load_video_captions

# For a lower bound on the output's size. Hardly any camera footage encodes to fewer bits.
MIN_BITS_PER_PIXEL = 0.003
MAX_PLAUSIBLE_FRAME_RATE = 60


def adjust_output_suffix(output_path: Path, options: Options) -> Path:
    """Return `output_path` with the suffix .mov if the encoder is ProRes, and otherwise unchanged."""
    if options.encoder == "prores" and output_path.suffix.lower() != options.output_suffix:
        return output_path.with_suffix(options.output_suffix)
    return output_path


def require_valid_captions_and_hint(inputs: JobInputs, captions_encoding: str | None) -> None:
    """Raise InputError if `inputs.captions_path` is unreadable, or `inputs.screen_hint` is invalid."""
    if inputs.captions_path:
        load_video_captions(inputs.video, inputs.captions_path, captions_encoding)
    if inputs.screen_hint:
        with closing(inputs.video.read_frames()) as frames:
            propose_from_hint(LumaPyramid.from_frame(next(frames)), inputs.screen_hint)


def require_storable_paths(inputs: JobInputs, plan_path: Path) -> None:
    """Raise InputError if the plan file at `plan_path` could not store the path of a video or a deck."""
    for path in (*inputs.video_paths, *inputs.deck_paths):
        format_input_path(path, plan_path.parent)


def require_renderable(output_path: Path, video: VideoReader, options: Options) -> None:
    """Raise unless the encoder and the backend of `options` can write `video` to `output_path`."""
    if adjust_output_suffix(output_path, options) != output_path:
        raise OutputError(
            f"ProRes needs a QuickTime file, but the output is {output_path}: end the name with .mov"
        )
    if options.encoder == "copy":
        if obstacle := get_stream_copy_obstacle(video):
            raise InputError(
                f"the video stream of {video.path} cannot be copied, because {obstacle}: use another preset"
            )
    elif options.encoder != "libx264" or options.height:  # x264 at the source's size always opens.
        open_encoder(video, build_encoder_settings(OutputFormat(video, options), thread_count=1))
    if options.backend == "gl":
        from compositor.render.compositing.gl_backend import require_gl

        require_gl()


def require_disk_space(output_path: Path, inputs: JobInputs, store: JobStore) -> None:
    """Raise OutputError if the disk of `store` certainly cannot hold the chunks and the output at once."""
    required_bytes = 2 * _estimate_min_output_bytes(inputs)
    with translate_write_errors(store.directory):
        free_bytes = shutil.disk_usage(store.directory).free
        stored_bytes = sum(path.stat().st_size for path in store.directory.iterdir())
    if free_bytes + stored_bytes < required_bytes:
        raise OutputError(
            f"the disk of {output_path} is too full, with {free_bytes / 1e6:.1f} MB free of at least "
            f"{required_bytes / 1e6:.1f} MB needed: free some space, or write to another disk"
        )


def _estimate_min_output_bytes(inputs: JobInputs) -> float:
    """Return a lower bound on the size of the encoded `inputs.time_range`."""
    video = inputs.video
    duration_seconds = video.container_duration_seconds
    frame_rate = min(float(video.frame_rate), MAX_PLAUSIBLE_FRAME_RATE)
    encoded_bytes = math.prod(video.size) * frame_rate * duration_seconds * MIN_BITS_PER_PIXEL / 8
    source_bytes = sum(path.stat().st_size for path in inputs.video_paths)
    rendered_fraction = video.range_duration_seconds / max(duration_seconds, 1e-3)
    return rendered_fraction * min(encoded_bytes, source_bytes)
