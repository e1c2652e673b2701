"""Access to the clean plates of a plan, which are measured when first needed."""

from collections.abc import Callable
from functools import lru_cache

import msgspec

from compositor.deck.collection import DeckCollection
from compositor.matting.calibration import is_same_shot
from compositor.matting.measurement import SpanKey, measure_span
from compositor.matting.parameters import DEFAULT_MEASUREMENT_PARAMETERS, MeasurementParameters
from compositor.matting.plate import Measurement
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Calibration, Plan, Rectangle, Span

RECENT_SPAN_COUNT = 8
type Cache = Callable[[SpanKey, Callable[[], Measurement]], Measurement]
"""Returns the stored measurement for a key, or else makes it with the second argument and stores it."""


class ShotTable(msgspec.Struct, frozen=True):
    """What a plan says about the camera and the screens, apart from its spans."""

    calibrations: tuple[Calibration, ...] = ()
    active_area: Rectangle | None = None

    @classmethod
    def from_plan(cls, plan: Plan) -> ShotTable:
        return cls(plan.calibrations, plan.video.active_area)

    def make_key(self, screen_index: int, span: Span, frame_size: tuple[int, int]) -> SpanKey:
        """Return the key of a span that has a slide and a position, with the calibration of its shot.

        `screen_index` starts at 0, and `frame_size` is the video's (width, height).
        """
        assert span.slide and span.position
        calibrations = (item for item in self.calibrations if item.screen == screen_index + 1)
        calibration = next(
            (item for item in calibrations if is_same_shot(item, span.position, frame_size)), None
        )
        return SpanKey(span.slide, span.position, span.start, span.end, calibration, self.active_area)


class PlateSource:
    """Measures spans on demand, and keeps the most recent results. It is thread-safe.

    `video` must cover all of each requested span. The keys of `cache` do not include `parameters`, so one
    cache is valid for only one value of them.
    """

    def __init__(
        self,
        video: VideoReader,
        decks: DeckCollection,
        shots: ShotTable,
        cache: Cache | None = None,
        parameters: MeasurementParameters = DEFAULT_MEASUREMENT_PARAMETERS,
    ) -> None:
        """Put an in-memory LRU cache of `RECENT_SPAN_COUNT` measurements in front of the optional `cache`."""
        self.video = video
        self.decks = decks
        self.shots = shots

        def load_measurement(key: SpanKey) -> Measurement:
            if cache is None:
                return measure_span(video, decks, key, parameters)
            return cache(key, lambda: measure_span(video, decks, key, parameters))

        self._load_measurement = lru_cache(RECENT_SPAN_COUNT)(load_measurement)

    def measure(self, screen_index: int, span: Span) -> Measurement:
        """Return the measurement of a span that has a slide and a position.

        `screen_index` starts at 0. A cache miss decodes frames of the span.
        """
        return self._load_measurement(self.shots.make_key(screen_index, span, self.video.size))
