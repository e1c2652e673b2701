"""Progress reporting: the stages of a job and the callback type."""

from collections.abc import Callable
from enum import StrEnum


class Stage(StrEnum):
    """A stage of a job. The value is its label, which progress callbacks receive."""

    READING_DECKS = "Reading decks"
    RECOGNIZING_TEXT = "Recognizing text"
    PAIRING_DECKS = "Pairing"
    SCANNING = "Scanning"
    DETECTING_SCREENS = "Finding screens"
    TRACKING = "Tracking the camera"
    IDENTIFYING_PAGES = "Identifying pages"
    LOCATING_CHANGES = "Locating page changes"
    TRANSCRIBING = "Transcribing"
    COMPARING_PAGES = "Comparing pages"
    MEASURING_SCENE = "Measuring the scene"
    RENDERING = "Rendering"
    JOINING = "Joining"
    EXPORTING = "Exporting"
    WRITING_DEBUG_VIEWS = "Writing debug views"
    SIMULATING = "Simulating"
    ALL_JOBS = "All jobs"


ProgressCallback = Callable[[Stage, float], None]
"""Called with a stage and the completed fraction of that stage, from 0 to 1."""


def ignore_progress(stage: str, fraction: float) -> None:
    """Discard a progress report. This is the default `ProgressCallback`."""
