"""Encoding of RGB arrays as a camera-like MP4, for the demo, tests and benchmarks."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from compositor.imaging.geometry import Size
from compositor.media.color_tags import BT709, COLOR_RANGE_LIMITED
from compositor.numeric.arrays import ByteImage

X264_OPTIONS = {"preset": "veryfast", "crf": "21", "g": "50"}
AUDIO_SAMPLE_RATE = 48_000
SINE_FREQUENCY_HZ = 110
SINE_AMPLITUDE = 0.01  # Of full scale.


def write_rgb_video(path: Path, images: Iterable[ByteImage], size: Size, frame_rate: int) -> None:
    """Encode RGB `images` of `size` (width, height) as H.264 in BT.709, with a quiet sine wave as audio."""
    with av.open(str(path.resolve()), "w", "mp4") as output:
        video_stream = output.add_stream("libx264", rate=frame_rate, options=dict(X264_OPTIONS))
        video_stream.codec_context.width, video_stream.codec_context.height = size
        video_stream.codec_context.colorspace = BT709
        video_stream.codec_context.color_range = COLOR_RANGE_LIMITED
        audio_stream = output.add_stream("aac", rate=AUDIO_SAMPLE_RATE, layout="mono")
        for frame_index, image in enumerate(images):
            rgb_frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame = rgb_frame.reformat(format="yuv420p", dst_colorspace="ITU709")
            frame.pts = frame_index
            frame.time_base = Fraction(1, frame_rate)
            output.mux(video_stream.encode(frame))
            output.mux(audio_stream.encode(_generate_audio_frame(frame_index, frame_rate)))
        output.mux(video_stream.encode(None))
        output.mux(audio_stream.encode(None))


def _generate_audio_frame(frame_index: int, frame_rate: int) -> av.AudioFrame:
    """Return the samples of the sine wave that accompany the video frame at `frame_index`."""
    sample_indices = np.arange(
        frame_index * AUDIO_SAMPLE_RATE // frame_rate, (frame_index + 1) * AUDIO_SAMPLE_RATE // frame_rate
    )
    phases = 2 * np.pi * SINE_FREQUENCY_HZ / AUDIO_SAMPLE_RATE * sample_indices[None]
    frame = av.AudioFrame.from_ndarray((SINE_AMPLITUDE * np.sin(phases)).astype(np.float32), "fltp", "mono")
    frame.pts = int(sample_indices[0])
    frame.sample_rate = AUDIO_SAMPLE_RATE
    return frame
