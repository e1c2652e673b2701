"""The timecode and audio format of a file, which timeline exports declare for each clip."""

from dataclasses import dataclass
from pathlib import Path

from compositor.media.decode.recording import Recording
from compositor.media.metadata import find_timecode


@dataclass(frozen=True)
class ClipMetadata:
    """The timecode of a file's first frame, and the format of its first audio track (0 if it has none)."""

    timecode: str | None
    channel_count: int
    sample_rate: int

    @classmethod
    def from_path(cls, path: Path) -> ClipMetadata:
        """Read the metadata of the video file at `path`."""
        with Recording([path]).open() as container:
            timecode = find_timecode(container.metadata, *(stream.metadata for stream in container.streams))
            audio_codec = next((stream.codec_context for stream in container.streams.audio), None)
            if not audio_codec:
                return cls(timecode, channel_count=0, sample_rate=0)
            return cls(timecode, audio_codec.channels, audio_codec.sample_rate)
