"""Division of spans among the pages that differ only in color. Other spans cost no decoding.

Such pages are color variants of each other, like build steps that each highlight another word.
"""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from itertools import batched, groupby, takewhile

import numpy as np
from msgspec.structs import replace

from compositor.analysis.parameters.timeline import ColorVariantParameters
from compositor.analysis.recognition.color_variants import (
    ChromaComparison,
    VariantScorer,
    compute_variant_costs,
    find_color_variants,
    measure_screen_contrast,
)
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.timeline.span_builder import Segment
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame
from compositor.numeric.hmm import TransitionCosts, decode_viterbi
from compositor.plan.model import Span

logger = logging.getLogger(__name__)

FREE_TRANSITIONS = TransitionCosts(
    stay=0, forward=0, back=0, skip=0, jump=0, occlude=np.inf, stay_occluded=np.inf, late_start=0
)
OCCLUSION_COST = 50.0  # Excludes that state: the span is known to show one of the variants.


class ColorLabeler:
    """Decodes the spans of `video` whose page has color variants, and labels each of their frames."""

    def __init__(
        self, video: VideoReader, database: PageDatabase, parameters: ColorVariantParameters
    ) -> None:
        self._video = video
        self._database = database
        self._parameters = parameters
        self._get_variants = cache(partial(find_color_variants, database=database, parameters=parameters))

    def label_segment(self, segment: Segment) -> Segment:
        """Return the spans of `segment`, split where the variant changes and merged where equal."""
        spans: Segment = []
        for span in (subspan for original in segment for subspan in self._split_span(original)):
            previous = spans[-1] if spans else None
            if (
                previous
                and previous.state == span.state == "slide"
                and (previous.slide, previous.position) == (span.slide, span.position)
            ):
                spans[-1] = replace(previous, end=span.end)
            else:
                spans.append(span)
        return spans

    def _split_span(self, span: Span) -> Iterator[Span]:
        """Yield contiguous spans that cover `span`, one for each run of frames with the same variant."""
        decks = self._database.decks
        variants = self._get_variants(decks.get_index(span.slide)) if span.slide else None
        if not (variants and len(variants.pages) > 1 and span.position):
            yield span
            return
        times, comparisons = self._compare_frames(span, VariantScorer(variants, self._parameters))
        if not comparisons:
            yield span
            return
        costs = compute_variant_costs(comparisons, self._parameters)
        costs[0, 1:] += self._parameters.change_cost / 2  # A tie keeps the span's page.
        states = decode_viterbi(
            costs,
            np.full(len(costs), OCCLUSION_COST),
            FREE_TRANSITIONS,
            np.full(len(costs), self._parameters.change_cost),
        )
        boundaries = [span.start, *times[1:], span.end]
        index = 0
        for state, run in groupby(states.tolist()):
            start = boundaries[index]
            index += len(list(run))
            logger.debug("Color variant at %.2f s: page index %d", start, variants.pages[state])
            yield replace(span, start=start, end=boundaries[index], slide=decks.slides[variants.pages[state]])

    def _compare_frames(
        self, span: Span, scorer: VariantScorer
    ) -> tuple[list[float], list[ChromaComparison]]:
        """Decode `span`, and return each frame's time in seconds and its comparison with the variants.

        Both lists are empty if the first frame is monochrome. In each batch of `batch_frame_count` frames,
        the last frame's comparison is used for all, unless it differs from that of the previous batch.
        """
        parameters = self._parameters
        video = self._video

        def compare_frame(frame: Frame) -> ChromaComparison:
            assert span.position
            placement = span.position.get_placement(video.size, frame.time)
            return scorer.compare_screen(measure_screen_contrast(frame, placement, video.color_space))

        times: list[float] = []
        comparisons: list[ChromaComparison] = []
        with closing(video.read_frames(span.start)) as frames:
            span_frames = takewhile(lambda frame: frame.time < span.end, frames)
            for batch in batched(span_frames, parameters.batch_frame_count, strict=False):
                if not times and max(map(np.std, batch[0].get_planes()[1:])) < parameters.min_chroma_sigma:
                    break
                last = compare_frame(batch[-1])
                if (
                    times
                    and np.ptp(last.covariances - comparisons[-1].covariances)
                    < parameters.min_covariance_change
                ):
                    comparisons += [last] * len(batch)
                else:
                    comparisons += [*map(compare_frame, batch[:-1]), last]
                times += [frame.time for frame in batch]
        return times, comparisons
