"""Decoding of a few frames from a span that is already labeled."""

from collections.abc import Generator

from compositor.matting.sampling import DEFAULT_SAMPLING_PARAMETERS, sample_frames
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame
from compositor.plan.model import Span


def sample_span_frames(video: VideoReader, span: Span, sample_count: int) -> Generator[Frame]:
    """Decode about `sample_count` frames across `span`, preferably keyframes.

    The generator holds a decoder until it is exhausted or closed.
    """
    period = (span.end - span.start) / sample_count
    return sample_frames(video, span.start, span.end, period, period, DEFAULT_SAMPLING_PARAMETERS)
