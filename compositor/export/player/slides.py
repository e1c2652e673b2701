"""Builds the player's slides from a plan: their selection, labels, images, search text and clips."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from compositor.core.errors import InputError
from compositor.core.progress import ProgressCallback, Stage
from compositor.deck.ocr import extract_slide_texts
from compositor.deck.shown_slides import ShownSlides
from compositor.deck.text import TextLine
from compositor.export.player.visibility import Appearance, VisibilityParameters, VisiblePage
from compositor.export.player.writer import SLIDE_LONG_SIDE_PIXELS, PlayerClip, PlayerSlide
from compositor.matting.source import PlateSource
from compositor.plan.model import Plan, Slide, Span

TALK_INDEX = 0  # A plan has one recording.


@dataclass(frozen=True)
class PlayerSlideParameters:
    """Thresholds for building the player's slides."""

    # A clip continues across a gap of up to this length, if its screen shows no other slide in between.
    max_clip_gap_seconds: float = 30.0
    visibility: VisibilityParameters = field(default_factory=VisibilityParameters)


DEFAULT_PARAMETERS = PlayerSlideParameters()


class PlayerSlideSource:
    """An iterable of a plan's slides in deck order, each rasterized on demand."""

    def __init__(
        self,
        plan: Plan,
        plates: PlateSource,
        all_pages: bool,
        show_inferred: bool,
        origin_seconds: float,
        progress: ProgressCallback,
        parameters: PlayerSlideParameters = DEFAULT_PARAMETERS,
    ) -> None:
        """Select the slides to export.

        Args:
            all_pages: Include the pages that were never shown, and redact nothing.
            show_inferred: Include unconfirmed pages that were inferred from the transcript.
            origin_seconds: The time in the recording at which the player's video starts.

        Raises:
            InputError: No slide is selected, or a selected page may contain speaker notes.
        """
        self._plan = plan
        self._plates = plates
        self._decks = plates.decks
        self._all_pages = all_pages
        self._progress = progress
        self._parameters = parameters
        self._show_inferred = show_inferred
        self._shown_slides = ShownSlides(plan.screens, plates.decks)
        self._clips_by_slide = _merge_spans_into_clips(
            plan, self._find_span_slide, origin_seconds, parameters.max_clip_gap_seconds
        )
        self._slides = self._select_slides()

    def __iter__(self) -> Iterator[PlayerSlide]:
        slides_with_lines = zip(self._slides, self._extract_text_lines(), strict=True)
        for completed_count, (slide, lines) in enumerate(slides_with_lines, 1):
            yield self._build_player_slide(slide, lines)
            self._progress(Stage.EXPORTING, completed_count / len(self._slides))

    def _find_span_slide(self, span: Span) -> Slide | None:
        """Return the slide that gets a clip for `span`, or None if the span has no slide to publish.

        Crops of one slide that differ slightly give the same result.
        """
        if span.visible_slide and not self._all_pages:
            return self._shown_slides.find_shown_slide(span.visible_slide)
        # A wrong inference may name a page that the audience never saw.
        slide = span.visible_slide or span.get_inferred_slide(self._show_inferred)
        return self._shown_slides.crop_slide(slide) if slide else None

    def _select_slides(self) -> list[Slide]:
        """Return the slides that have clips, and with `all_pages` the remaining ones, in deck order."""
        slides = set(self._clips_by_slide)
        visible_slides = self._plan.get_visible_slides()
        if self._all_pages:
            pages_with_clips = {(slide.deck, slide.page) for slide in slides}
            indices_with_clips = set(map(self._decks.get_index, slides))
            for slide in self._shown_slides.list_presented_slides():
                index = self._decks.get_index(slide)
                if (slide.deck, slide.page) not in pages_with_clips or (
                    self._decks.is_on_handout_page(index) and index not in indices_with_clips
                ):
                    slides.add(slide)
        if not slides:
            raise InputError("the plan shows no page: confirm pages in review, or pass --all-pages")
        self._decks.require_no_notes(slides - visible_slides)
        return sorted(slides, key=lambda slide: (slide.deck, slide.page, slide.part, slide.crop[1::-1]))

    def _extract_text_lines(self) -> list[list[TextLine]]:
        """Return the text of each selected slide, using OCR where it is needed and available."""
        # Without Tesseract the export still succeeds, but text in images is not searchable.
        with suppress(InputError):
            return extract_slide_texts(self._decks, self._slides, None, self._progress).lines_by_slide
        return list(map(self._decks.extract_text_lines, self._slides))

    def _build_player_slide(self, slide: Slide, lines: list[TextLine]) -> PlayerSlide:
        """Build the entry of `slide`, whose title and search text use only the shown words of `lines`."""
        visible_page = self._build_visible_page(slide)
        label = self._format_label(slide)
        text = visible_page.select_shown_text(lines)
        return PlayerSlide(
            label=label,
            title=self._decks.find_title(slide, text) or f"Slide {label}",
            text="\n".join(line.text for line in text.unchanged_lines),
            image=visible_page.image,
            clips=tuple(self._clips_by_slide.get(slide, ())),
            is_incomplete=visible_page.is_incomplete,
        )

    def _build_visible_page(self, slide: Slide) -> VisiblePage:
        """Rasterize `slide`, and unless `all_pages` is set, redact what its screens never showed."""
        page_image = self._decks.rasterize(slide, self._decks.get_raster_size(slide, SLIDE_LONG_SIDE_PIXELS))
        appearances = [
            Appearance(screen_index, span)
            for screen_index, screen in enumerate(self._plan.screens)
            for span in screen.spans
            if span.visible_slide == slide
        ]
        if appearances and not self._all_pages:
            return VisiblePage.from_appearances(
                page_image, appearances, self._plates, self._parameters.visibility
            )
        return VisiblePage(page_image)

    def _format_label(self, slide: Slide) -> str:
        """Return the page number, as "12" or on a handout "3.2".

        With several decks, the deck's number and an en dash precede it.
        """
        label = str(slide.page)
        if self._decks.is_on_handout_page(self._decks.get_index(slide)):
            label = f"{label}.{slide.part}"
        return f"{slide.deck}\N{EN DASH}{label}" if len(self._plan.decks) > 1 else label


def _merge_spans_into_clips(
    plan: Plan, find_slide: Callable[[Span], Slide | None], origin_seconds: float, max_gap_seconds: float
) -> dict[Slide, list[PlayerClip]]:
    """Merge the spans of all screens into clips for each slide, with times relative to `origin_seconds`.

    `find_slide` returns a span's slide, or None to omit the span. Spans merge if they touch or overlap, or
    if they are consecutive on a screen and at most `max_gap_seconds` apart. A clip's confidence is the
    maximum over its spans.
    """
    entries: list[tuple[Span, Slide, bool]] = []  # The last item is whether the previous slide is the same.
    for screen in plan.screens:
        previous_slide = None
        for span in screen.spans:
            if slide := find_slide(span):
                entries.append((span, slide, slide == previous_slide))
                previous_slide = slide

    clips_by_slide: dict[Slide, list[PlayerClip]] = defaultdict(list)
    for span, slide, is_continued in sorted(entries, key=lambda entry: entry[0].start):
        clips = clips_by_slide[slide]
        start = max(0.0, span.start - origin_seconds)
        end = span.end - origin_seconds
        confidence = 1.0 if span.confirmed else span.confidence
        allowed_gap_seconds = max_gap_seconds if is_continued else 0.0
        if clips and start <= clips[-1].end + allowed_gap_seconds:
            previous_clip = clips.pop()
            start = previous_clip.start
            end = max(previous_clip.end, end)
            confidence = max(previous_clip.confidence, confidence)
        clips.append(PlayerClip(TALK_INDEX, start, end, confidence))
    return clips_by_slide
