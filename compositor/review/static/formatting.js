/** @file Labels and colors for times, slides and spans. */

import { state } from "./state.js";

const TIME_TOLERANCE_SECONDS = 1e-6; // Keeps floating-point error from truncating 2.000 to 1.999.
const DECK_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const BASE_HUE_DEGREES = 110;
const PAGE_HUE_STEP_DEGREES = 137.508; // The golden angle, which keeps consecutive pages' hues far apart.
const PART_HUE_STEP_DEGREES = 5 * PAGE_HUE_STEP_DEGREES;
const DECK_HUE_STEP_DEGREES = 50;
const LIGHTNESS_PER_CHROMA = 6;

/** Format `seconds` as "2:03" or "1:02:03", truncated to `decimalCount` decimals. */
export function formatTime(seconds, decimalCount = 0) {
  const padTwoDigits = (number) => String(number).padStart(2, "0");
  const totalSeconds = Math.floor(seconds + TIME_TOLERANCE_SECONDS);
  const totalMinutes = Math.floor(totalSeconds / 60);
  const hours = Math.floor(totalMinutes / 60);
  const prefix = hours ? `${hours}:${padTwoDigits(totalMinutes % 60)}` : totalMinutes;
  const decimals = Math.floor((seconds - totalSeconds + TIME_TOLERANCE_SECONDS) * 10 ** decimalCount);
  const suffix = decimalCount ? `.${String(decimals).padStart(decimalCount, "0")}` : "";
  return `${prefix}:${padTwoDigits(totalSeconds % 60)}${suffix}`;
}

/** Format `seconds` as "0.25 s", "12.5 s" or "2:03". */
export const formatDuration = (seconds) =>
  seconds < 60 ? `${seconds.toFixed(seconds < 1 ? 2 : 1)} s` : formatTime(seconds);

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Format a slide's number as "7", as "B7" in the second of several decks, or as "7.2" for a part of a page. */
export function formatSlideNumber({ deck, page, part }) {
  const deckPrefix = DECK_LETTERS[deck - 1] ?? `${deck}:`;
  return `${state.project.deckNames.length > 1 ? deckPrefix : ""}${page}${part ? `.${part}` : ""}`;
}

/** Return the index of `slide` in `state.project.slides`, or else of its full page, or -1 if it is null. */
export function findSlideIndex(slide) {
  const findPartIndex = (expectedPart) =>
    state.project.slides.findIndex(
      ({ deck, page, part = 0 }) => deck === slide?.deck && page === slide?.page && part === expectedPart,
    );
  const index = findPartIndex(slide?.part ?? 0);
  return index >= 0 ? index : findPartIndex(0);
}

/** Return the CSS color that identifies a slide. `lightness` is OKLCH lightness, from 0 to 1. */
export function getSlideColor({ deck, page, part = 0 }, lightness = 0.6) {
  const hueOffset = PAGE_HUE_STEP_DEGREES * page + PART_HUE_STEP_DEGREES * part + DECK_HUE_STEP_DEGREES * (deck - 1);
  return `oklch(${lightness} ${lightness / LIGHTNESS_PER_CHROMA} ${(BASE_HUE_DEGREES + hueOffset) % 360})`;
}

/** Return the number and title of the slide of `span`, or else what the span does. */
export function formatSpanLabel(span) {
  if (!span.slide) return span.state === "fade" ? "Transition" : "As\u00a0filmed";
  return `${formatSlideNumber(span.slide)}  ${state.slideTitles[findSlideIndex(span.slide)] ?? ""}`;
}
