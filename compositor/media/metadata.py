"""Which of a recording's metadata tags are copied to the output.

Cameras store locations and serial numbers under any tag name, even "comment", so the default is an allowlist.
"""

from collections.abc import Mapping

SIGNATURE = "render-enhanced"  # The handler name of every output's video track, which identifies outputs.
ALLOWED_CONTAINER_TAGS = ("title", "date", "creation_time", "artist", "album", "copyright", "description")
ALLOWED_TRACK_TAGS = ("language", "title", "name")
# These describe the source file, and would be wrong for the output.
SOURCE_FILE_TAGS = ("major_brand", "minor_version", "compatible_brands", "encoder", "duration", "timecode")


def filter_container_tags(tags: Mapping[str, str], keep_all: bool) -> dict[str, str]:
    """Return the allowed container `tags`, or with `keep_all`, all except `SOURCE_FILE_TAGS`."""
    if keep_all:
        return {
            name.lower() if name.lower() in ALLOWED_CONTAINER_TAGS else name: value
            for name, value in tags.items()
            if name.lower() not in SOURCE_FILE_TAGS
        }
    normalized = {name.lower().removeprefix("com.apple.quicktime."): value for name, value in tags.items()}
    return {name: normalized[name] for name in ALLOWED_CONTAINER_TAGS if name in normalized}


def filter_track_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return the allowed track `tags`. FFmpeg reads an MP4 track's title as "name", so that is renamed."""
    return {
        name.lower().replace("name", "title"): value
        for name, value in tags.items()
        if name.lower() in ALLOWED_TRACK_TAGS
    }


def find_timecode(*tag_sets: Mapping[str, str]) -> str | None:
    """Return the first timecode in `tag_sets`. Cameras store it on the container or on any stream."""
    timecodes = (value for tags in tag_sets for name, value in tags.items() if name.lower() == "timecode")
    return next(timecodes, None) or None


def build_video_track_tags(tags: Mapping[str, str], *timecode_sources: Mapping[str, str]) -> dict[str, str]:
    """Return the output video track's tags: the allowed `tags`, `SIGNATURE`, and any timecode.

    The muxer creates a timecode track from the first timecode in `timecode_sources`.
    """
    output_tags = filter_track_tags(tags) | {"handler_name": SIGNATURE}
    if timecode := find_timecode(*timecode_sources):
        output_tags["timecode"] = timecode
    return output_tags
