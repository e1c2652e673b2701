/** @file The timeline's visible range and pointer input: scrubbing, panning, zooming and moving boundaries. */

import { clamp, getElement, startDrag } from "./dom.js";
import { applyEdit, enqueueAction } from "./editing.js";
import { formatSpanLabel, formatTime } from "./formatting.js";
import { seekTo } from "./playhead.js";
import { findIndexAtTime, getVisibleRows, state, subscribe, updateState } from "./state.js";
import { GUTTER_WIDTH_PX, RIGHT_MARGIN_PX, getMinimapTop, getRowIndexAt, paintTimeline } from "./timeline_painter.js";

const BOUNDARY_HIT_RADIUS_PX = 5;
const MIN_DRAG_DISTANCE_PX = 2.5;
const MIN_DRAGGABLE_PAIR_WIDTH_PX = 30; // Between two narrower spans, a press seeks instead.
const MIN_VISIBLE_FRAMES = 20;
const WHEEL_DELTA_PER_DOUBLING = 200;

/** @type {import("./timeline_painter.js").TimeRange} */
let visibleRange;
/** @type {?import("./timeline_painter.js").DraggedBoundary} */
let draggedBoundary = null;

const repaintTimeline = () => paintTimeline(getElement("timeline"), visibleRange, draggedBoundary);
const enqueueSeek = (time, options) => enqueueAction(() => seekTo(time, options));
const getVisibleDuration = () => visibleRange.end - visibleRange.start;
const getTrackWidth = () => getElement("timeline").clientWidth - GUTTER_WIDTH_PX - RIGHT_MARGIN_PX;
const pixelsToSeconds = (pixels) => (pixels * getVisibleDuration()) / getTrackWidth();
const getPointerFraction = ({ offsetX }) => clamp((offsetX - GUTTER_WIDTH_PX) / getTrackWidth(), 0, 1);
const getPointerTime = (event) => visibleRange.start + getPointerFraction(event) * getVisibleDuration();
const getPointerRow = ({ offsetY }) => getVisibleRows()[getRowIndexAt(offsetY)];

export function initTimeline() {
  const canvas = getElement("timeline");
  visibleRange = { start: state.plan.start, end: state.plan.end };
  new ResizeObserver(repaintTimeline).observe(canvas.parentElement);
  subscribe(["plan", "screenIndex", "slideTitles"], repaintTimeline);
  subscribe(["time"], scrollToPlayhead);
  canvas.addEventListener("pointerdown", handlePointerDown);
  canvas.addEventListener("pointermove", updateCursorAndTooltip);
  canvas.addEventListener("wheel", handleWheel, { passive: false });
}

/** Zoom in by `factor`, or out if it is below 1. `anchorTime` keeps its position on the canvas. */
export function zoomTimeline(factor, anchorTime = state.time) {
  const duration = Math.max(getVisibleDuration() / factor, MIN_VISIBLE_FRAMES / state.project.frameRate);
  setVisibleRange(anchorTime - ((anchorTime - visibleRange.start) * duration) / getVisibleDuration(), duration);
}

/** Show the whole plan. */
export function fitTimeline() {
  setVisibleRange(state.plan.start, Infinity);
}

/** Show `duration` seconds from `start`, both clamped to the plan's range. */
function setVisibleRange(start, duration) {
  const clampedDuration = Math.min(duration, state.plan.end - state.plan.start);
  const clampedStart = clamp(start, state.plan.start, state.plan.end - clampedDuration);
  visibleRange = { start: clampedStart, end: clampedStart + clampedDuration };
  repaintTimeline();
}

/** Repaint, and center the playhead if its frame is outside the visible range. */
function scrollToPlayhead() {
  const frameEnd = state.time + 1 / state.project.frameRate;
  const isVisible = visibleRange.start <= frameEnd && state.time <= visibleRange.end;
  setVisibleRange(isVisible ? visibleRange.start : state.time - getVisibleDuration() / 2, getVisibleDuration());
}

/** Pan on horizontal scrolling or with Shift, and zoom otherwise. */
function handleWheel(event) {
  event.preventDefault();
  const deltaX = event.deltaX || (event.shiftKey ? event.deltaY : 0);
  if (deltaX && (event.shiftKey || Math.abs(deltaX) > Math.abs(event.deltaY))) {
    setVisibleRange(visibleRange.start + pixelsToSeconds(deltaX), getVisibleDuration());
  } else {
    zoomTimeline(2 ** (-event.deltaY / WHEEL_DELTA_PER_DOUBLING), getPointerTime(event));
  }
}

/** Return the two spans that meet at a draggable boundary under the pointer, or null if there is none. */
function findBoundaryAtPointer(event) {
  const spans = getPointerRow(event);
  if (!spans || event.offsetX < GUTTER_WIDTH_PX) return null;
  const time = getPointerTime(event);
  const hitRadiusSeconds = pixelsToSeconds(BOUNDARY_HIT_RADIUS_PX);
  const index = findIndexAtTime(spans, time + hitRadiusSeconds);
  const previousSpan = spans[index - 1];
  const nextSpan = spans[index];
  if (!previousSpan || Math.abs(nextSpan.start - time) > hitRadiusSeconds) return null;
  const isWideEnough = nextSpan.end - previousSpan.start > pixelsToSeconds(MIN_DRAGGABLE_PAIR_WIDTH_PX);
  return isWideEnough ? { previousSpan, nextSpan } : null;
}

function updateCursorAndTooltip(event) {
  if (event.buttons) return;
  const spans = getPointerRow(event);
  const span = spans?.[findIndexAtTime(spans, getPointerTime(event))];
  const defaultCursor = event.offsetY >= getMinimapTop() ? "grab" : "default";
  event.target.style.cursor = findBoundaryAtPointer(event) ? "col-resize" : defaultCursor;
  event.target.title = span
    ? `${formatSpanLabel(span)}\n${formatTime(span.start, 1)} to ${formatTime(span.end, 1)}`
    : "";
}

/** Select the screen under the pointer, and start the drag that applies there. */
function handlePointerDown(event) {
  if (event.button) return;
  const screenIndex = getRowIndexAt(event.offsetY);
  const boundary = findBoundaryAtPointer(event);
  if (getPointerRow(event)) enqueueAction(() => updateState({ screenIndex }));
  if (event.offsetX < GUTTER_WIDTH_PX) return;
  if (event.offsetY >= getMinimapTop()) dragMinimap(event);
  else if (boundary) dragBoundary(event, screenIndex, boundary);
  else dragPlayhead(event);
}

function dragPlayhead(downEvent) {
  const scrubToPointer = (event) => enqueueSeek(getPointerTime(event), { scrubbing: true });
  scrubToPointer(downEvent);
  startDrag(downEvent, scrubToPointer, () => enqueueAction(() => seekTo(state.time)));
}

function dragMinimap(downEvent) {
  const { start, end } = state.plan;
  const centerOnPointer = (event) => {
    const centerTime = start + getPointerFraction(event) * (end - start);
    setVisibleRange(centerTime - getVisibleDuration() / 2, getVisibleDuration());
  };
  centerOnPointer(downEvent);
  startDrag(downEvent, centerOnPointer);
}

/** Drag the boundary between two spans. The playhead follows, so the viewer shows the first frame after it. */
function dragBoundary(downEvent, screenIndex, { previousSpan, nextSpan }) {
  const moveBoundary = (event) => {
    if (!draggedBoundary && Math.abs(event.clientX - downEvent.clientX) < MIN_DRAG_DISTANCE_PX) return;
    draggedBoundary = { screenIndex, time: clamp(getPointerTime(event), previousSpan.start, nextSpan.end) };
    enqueueSeek(draggedBoundary.time, { scrubbing: true });
  };
  startDrag(downEvent, moveBoundary, () => {
    const newTime = draggedBoundary?.time;
    draggedBoundary = null;
    enqueueSeek(newTime ?? nextSpan.start);
    if (newTime === undefined) return;
    enqueueAction(() =>
      applyEdit({ type: "MoveBoundary", screen: screenIndex, time: nextSpan.start, new_time: newTime }),
    );
  });
}
