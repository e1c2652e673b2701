/** @file The inspector panel: the current span, and the ranked thumbnails from which its page is chosen. */

import { callApi, showError } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { applyEdit, enqueueAfterFrame } from "./editing.js";
import {
  findSlideIndex,
  formatDuration,
  formatPercent,
  formatSlideNumber,
  formatSpanLabel,
  formatTime,
  getSlideColor,
} from "./formatting.js";
import { waitForFrame } from "./playhead.js";
import { getCurrentIssue, getCurrentSpan, getScreenPreview, getSpanReference, state, subscribe } from "./state.js";

const SHORTCUT_COUNT = 9; // The first ranks have the keys 1 to 9.
const RANKING_INTERVAL_SECONDS = 2; // Within a span, the ranking is stable for this much of the recording.
const RANKING_DEBOUNCE_MS = 150; // Keeps fast navigation from queueing a ranking for every span.

let thumbnailButtons = []; // By slide index.
let rankedSlideIndices = [];
let displayedRankingKey = null;
let debounceTimer;

export function initInspector() {
  thumbnailButtons = state.project.slides.map((_, slideIndex) => createThumbnailButton(slideIndex));
  rankedSlideIndices = [...thumbnailButtons.keys()];
  const filterInput = getElement("page-filter");
  filterInput.oninput = updateThumbnails;
  filterInput.onkeydown = ({ key }) => {
    if (key === "Enter") getElement("pages").firstElementChild?.click();
    if (key !== "Enter" && key !== "Escape") return;
    filterInput.value = "";
    filterInput.blur();
    updateThumbnails();
  };
  subscribe(["plan", "time", "screenIndex", "slideTitles"], updateSpanDetails);
  subscribe(["slideTitles"], updateThumbnails);
  subscribe(["cornerEdit"], () => (displayedRankingKey = null));
  subscribe(["frame", "time", "screenIndex"], () => {
    clearTimeout(debounceTimer);
    getElement("pages").classList.toggle("stale", displayedRankingKey !== getRankingKey());
    debounceTimer = setTimeout(() => loadRanking().catch(showError), RANKING_DEBOUNCE_MS);
  });
}

/** Assign to the current span the slide whose 0-based position in the ranking is `rank`. */
export async function assignRankedSlide(rank) {
  await loadRanking();
  if (rank < rankedSlideIndices.length) await assignSlide(rankedSlideIndices[rank]);
}

function assignSlide(slideIndex) {
  return applyEdit({ type: "SetPage", ...getSpanReference(), slide: state.project.slides[slideIndex] });
}

/** Return a cache key that changes whenever the pages must be ranked again. */
function getRankingKey() {
  const span = getCurrentSpan();
  const intervalIndex = Math.floor((state.time - span.start) / RANKING_INTERVAL_SECONDS);
  const hasOutline = Boolean(getScreenPreview().outline);
  return JSON.stringify([state.screenIndex, span.start, intervalIndex, span.state === "inferred", hasOutline]);
}

/** Request and display the ranking for the playhead, unless it is already displayed. */
async function loadRanking() {
  await waitForFrame();
  const requestedKey = getRankingKey();
  if (requestedKey === displayedRankingKey || state.cornerEdit) return;
  const ranking = await callApi("ranking", getSpanReference());
  if (requestedKey !== getRankingKey()) return;
  displayedRankingKey = requestedKey;
  rankedSlideIndices = ranking.slideIndices;
  getElement("pages-heading").textContent = ranking.inlierRatio === null ? "Pages" : "Likeliest pages";
  getElement("pages").classList.remove("stale");
  getElement("pages").scrollTop = 0;
  updateThumbnails();
}

function createThumbnailButton(slideIndex) {
  return createElement(
    "button",
    { onclick: () => enqueueAfterFrame(() => assignSlide(slideIndex)) },
    createElement("img", { loading: "lazy", src: `thumbnails/${slideIndex}`, alt: "", draggable: false }),
    createElement("span", { className: "truncated" }),
    createElement("kbd"),
  );
}

/** Label the thumbnails, and list in ranked order those that match the filter: by number first, then by title. */
function updateThumbnails() {
  const { slides, deckNames } = state.project;
  const getTitle = (slideIndex) => state.slideTitles[slideIndex] ?? "";
  rankedSlideIndices.forEach((slideIndex, rank) => {
    const slide = slides[slideIndex];
    const button = thumbnailButtons[slideIndex];
    const [, label, shortcut] = button.children;
    label.replaceChildren(createElement("b", {}, formatSlideNumber(slide)), " ", getTitle(slideIndex));
    button.title = `${deckNames[slide.deck - 1]}: ${label.textContent}`;
    Object.assign(shortcut, { textContent: rank + 1, hidden: rank >= SHORTCUT_COUNT });
  });
  const query = getElement("page-filter").value.trim().toLowerCase();
  const matchesNumber = (slideIndex) =>
    [formatSlideNumber(slides[slideIndex]).toLowerCase(), String(slides[slideIndex].page)].includes(query);
  const matchesTitle = (slideIndex) => getTitle(slideIndex).toLowerCase().includes(query);
  const matchingIndices = new Set([
    ...rankedSlideIndices.filter(matchesNumber),
    ...rankedSlideIndices.filter(matchesTitle),
  ]);
  getElement("pages").replaceChildren(...Array.from(matchingIndices, (slideIndex) => thumbnailButtons[slideIndex]));
}

function updateSpanDetails() {
  const span = getCurrentSpan();
  const label = formatSpanLabel(span);
  const timeRange = `${formatTime(span.start, 3)} to ${formatTime(span.end, 3)}`;
  getElement("span-screen").textContent = `Screen ${state.screenIndex + 1}`;
  Object.assign(getElement("span-badge"), getBadgeProperties(span));
  getElement("span-color").style.background = span.slide ? getSlideColor(span.slide) : "var(--pass-through)";
  Object.assign(getElement("span-title"), { textContent: label, title: label });
  getElement("span-times").textContent = `${timeRange} · ${formatDuration(span.end - span.start)}`;
  getElement("span-reason").textContent = describeSpan(span);
  const currentSlideIndex = findSlideIndex(span.slide);
  thumbnailButtons.forEach((button, slideIndex) => (button.ariaCurrent = String(slideIndex === currentSlideIndex)));
}

function getBadgeProperties(span) {
  if (span.isApproved) return { textContent: "Confirmed", className: "badge is-confirmed" };
  if (getCurrentIssue()) return { textContent: "To check", className: "badge is-issue" };
  return { textContent: "", className: "badge" };
}

/** Return a sentence or two on what a render does in `span`. */
function describeSpan(span) {
  const confidence = span.isApproved ? "" : ` Confidence ${formatPercent(span.confidence)}.`;
  const passThroughReason = span.reason || "No page is inserted";
  switch (span.state) {
    case "slide":
      return `The plan inserts this page.${confidence}`;
    case "fade":
      return "A transition from the previous span to the next.";
    case "inferred":
      return `From the transcript. Layouts show it${span.isApproved ? "" : " once confirmed"}.${confidence}`;
    case "differs":
      return `${passThroughReason}. Choose a page to insert it anyway.`;
    default:
      return `${passThroughReason}.`;
  }
}
