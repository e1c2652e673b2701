"""A timeline's markers as an EDL in DaVinci Resolve's dialect."""

from collections.abc import Sequence

from compositor.export.timeline.model import EditTimeline, TimelineMarker

BROKEN_BAR = "\u00a6"  # Replaces "|" in names, where it would start the next field.


def format_marker_edl(timeline: EditTimeline) -> str:
    """Return an EDL with one event per marker: blue for a chapter, and red with a duration for an issue."""
    start_timecode = timeline.start_timecode
    frame_code_mode = "DROP FRAME" if start_timecode.is_drop_frame else "NON-DROP FRAME"
    lines = [f"TITLE: {timeline.name}", f"FCM: {frame_code_mode}", ""]
    markers_by_frame = _assign_unique_frames(timeline.markers)
    for event_number, (frame_index, marker) in enumerate(sorted(markers_by_frame.items()), 1):
        in_and_out = f"{start_timecode + frame_index} {start_timecode + (frame_index + 1)}"
        color = "Blue" if marker.is_chapter else "Red"
        frame_count = (
            1 if marker.is_chapter else max(1, marker.frame_index + marker.frame_count - frame_index)
        )
        name = marker.name.replace("|", BROKEN_BAR)
        lines += [
            f"{event_number:03}  001      V     C        {in_and_out} {in_and_out}  ",
            f" |C:ResolveColor{color} |M:{name} |D:{frame_count}",
            "",
        ]
    return "\r\n".join(lines) + "\r\n"


def _assign_unique_frames(markers: Sequence[TimelineMarker]) -> dict[int, TimelineMarker]:
    """Return `markers` by frame index, since Resolve allows only one marker per frame.

    Chapters keep their frames. An issue moves to the next free frame.
    """
    markers_by_frame = {marker.frame_index: marker for marker in markers if marker.is_chapter}
    for marker in markers:
        if marker.is_chapter:
            continue
        frame_index = marker.frame_index
        while frame_index in markers_by_frame:
            frame_index += 1
        markers_by_frame[frame_index] = marker
    return markers_by_frame
