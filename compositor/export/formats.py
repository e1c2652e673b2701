"""The table of export formats. The command line reads it for `--help`, so it must import nothing."""

CHAPTER_FORMATS = ("vtt", "ffmetadata", "youtube")
TIMELINE_FORMATS = ("otio", "fcpxml", "premiere", "resolve")
CORNER_PIN_FORMATS = ("nuke", "after-effects")
LAYER_FORMATS = ("overlay", "matte")
EXPORT_FORMATS = (*CHAPTER_FORMATS, *TIMELINE_FORMATS, *CORNER_PIN_FORMATS, *LAYER_FORMATS, "player")

REQUIRED_SUFFIXES = {"overlay": (".mov",), "matte": (".mov",), "player": (".html", ".htm")}
"""The allowed file extensions of the formats that other programs recognize by extension."""

FORMATS_BY_OPTION = {
    "timecode": TIMELINE_FORMATS + LAYER_FORMATS,
    "link": (*TIMELINE_FORMATS, "player"),
    "pin_screen": CORNER_PIN_FORMATS,
    "captions": ("player",),
    "captions_encoding": ("player",),
    "all_pages": ("player",),
    "show_inferred": (*CHAPTER_FORMATS, *TIMELINE_FORMATS, "player"),
    "exact_pages": LAYER_FORMATS,
}
"""The formats that accept each keyword of `export_plan`."""
