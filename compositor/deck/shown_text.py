"""The part of a slide's text that a screen showed, according to the element states of a span."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from compositor.deck.text import TextLine, TextWord
from compositor.plan.model import Crop, Element, ElementState, Span

# Of a word's box. An element of an adjacent line overlaps less, and a tile of a word in an image more.
MIN_OVERLAP_FRACTION = 0.3


@dataclass(frozen=True)
class ShownText:
    """A slide's lines, without the words that were never revealed."""

    lines: Sequence[TextLine]
    changed_lines: Sequence[TextLine] = ()  # Those of `lines` in which the screen had other words.
    is_compared: bool = True  # False if `lines` is all that the page has, because no screen was compared.

    @classmethod
    def from_span(cls, lines: Sequence[TextLine], span: Span) -> ShownText:
        """Apply the element states of `span` to `lines`. A word counts if it is shown at any time."""
        if span.elements is None:
            return cls(lines, is_compared=False)
        boundaries = {time for element in span.elements for time in (element.start, element.end)}
        times = {span.start, *(time for time in boundaries if time and span.start < time < span.end)}
        return cls.from_states(
            lines, [[element for element in span.elements if element.is_active(time)] for time in times]
        )

    @classmethod
    def from_states(
        cls, lines: Sequence[TextLine], elements_by_time: Sequence[Sequence[Element]]
    ) -> ShownText:
        """Return `lines` without the words that are hidden at every time.

        `elements_by_time` has the active elements for each of several times. A line counts as changed if one
        of its words is changed at some time, and never shown.
        """
        shown_lines = []
        changed_lines = []
        for line in lines:
            states = [{_get_state(word, elements) for elements in elements_by_time} for word in line.words]
            words = tuple(
                word
                for word, word_states in zip(line.words, states, strict=True)
                if word_states != {"hidden"}
            )
            if words:
                shown_lines.append(replace(line, words=words))
                if any("changed" in word_states and "shown" not in word_states for word_states in states):
                    changed_lines.append(shown_lines[-1])
        return cls(shown_lines, changed_lines)

    @property
    def unchanged_lines(self) -> list[TextLine]:
        """The lines in which the screen had no other words, so they may be published."""
        return [line for line in self.lines if line not in self.changed_lines]


def _get_state(word: TextWord, elements: Sequence[Element]) -> ElementState:
    """Return "changed", "hidden" or "shown" for `word`, from the simultaneous `elements` that overlap it.

    As in rendering, "changed" overrides "shown", which overrides "hidden". The default is "shown".
    """
    states = {
        element.state
        for element in elements
        if _compute_overlap_fraction(word.box, element.box) > MIN_OVERLAP_FRACTION
    }
    if "changed" in states:
        return "changed"
    return "hidden" if "hidden" in states and "shown" not in states else "shown"


def _compute_overlap_fraction(first: Crop, second: Crop) -> float:
    """Return the intersection's height over that of `first`, times its width over the smaller width."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0
    return width / min(first[2] - first[0], second[2] - second[0]) * height / (first[3] - first[1])
