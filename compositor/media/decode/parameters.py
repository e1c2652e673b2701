"""Thresholds for reading damaged or irregular recordings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DecodeParameters:
    """How much irregularity a recording may have before it counts as damaged, truncated or unreadable."""

    # A demuxer may skip corrupt data without an error, but that leaves a gap in the audio.
    max_audio_gap_seconds: float = 0.25
    # How long before the container's stated duration a complete file may end.
    max_duration_shortfall_seconds: float = 0.5
    # A timestamp that goes back by no more than this is a muxer's inaccuracy, and is corrected.
    max_timestamp_jitter_seconds: float = 0.5
    # More consecutive timestamps from the past than this mean that the stream's timestamps restart.
    max_stale_timestamp_count: int = 100
    # How far a packet's position in the file may be from its presentation order.
    max_reorder_delay_seconds: float = 4.0
    # Decoded before a seek target in interlaced video, because the deinterlacer needs the previous frame.
    deinterlace_pre_roll_seconds: float = 0.2
    # Keyframes suffice for periodic sampling if their median interval is at most this many periods.
    max_keyframe_interval_periods: float = 3.0


DEFAULT_DECODE_PARAMETERS = DecodeParameters()
