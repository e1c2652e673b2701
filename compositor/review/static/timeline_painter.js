/**
 * @file Paints the timeline. From the top: the ruler, the chapters, a row for each screen, and a minimap of the whole
 * plan. Positions and sizes are in CSS pixels, and times in seconds.
 */

import { formatSpanLabel, formatTime, getSlideColor } from "./formatting.js";
import { affectsScreen, getCurrentSpan, getVisibleRows, state } from "./state.js";

/**
 * @typedef {{start: number, end: number}} TimeRange
 * @typedef {{screenIndex: number, time: number}} DraggedBoundary
 * @typedef {{left: number, top: number, width: number, height: number}} Box
 */

export const GUTTER_WIDTH_PX = 84; // For the row labels, left of the tracks.
export const RIGHT_MARGIN_PX = 14;
const ROW_LABEL_LEFT_PX = 14;
const RULER_HEIGHT_PX = 22;
const CHAPTER_ROW_HEIGHT_PX = 22;
const CHAPTER_HEIGHT_PX = 18;
const SCREEN_ROW_HEIGHT_PX = 46;
const SPAN_HEIGHT_PX = 38;
const UNDERLINE_HEIGHT_PX = 3;
const MINIMAP_ROW_HEIGHT_PX = 24;
const MINIMAP_HEIGHT_PX = 10;
const HATCH_SPACING_PX = 8;
const MIN_TICK_SPACING_PX = 80;
const MIN_SEPARATED_WIDTH_PX = 4; // A wider box leaves a gap of 1 pixel before the next one.
const MIN_LABEL_WIDTH_PX = 12;
const MIN_FULL_LABEL_WIDTH_PX = 60;
const LABEL_PADDING_PX = { left: 4, right: 3 };
const LABEL_HEIGHT_PX = 16;
const TICK_INTERVALS_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const SPAN_BACKGROUND_LIGHTNESS = 0.34;
const HATCH_LIGHTNESS = 0.5;

const CHAPTER_LABEL_Y = RULER_HEIGHT_PX + CHAPTER_HEIGHT_PX / 2;
const getRowTop = (screenIndex) => RULER_HEIGHT_PX + CHAPTER_ROW_HEIGHT_PX + screenIndex * SCREEN_ROW_HEIGHT_PX;

/** Return the index of the screen row at `y`. It is out of range above and below the rows. */
export const getRowIndexAt = (y) => Math.floor((y - getRowTop(0)) / SCREEN_ROW_HEIGHT_PX);
export const getMinimapTop = () => getRowTop(getVisibleRows().length);

/**
 * Resize `canvas` for the visible rows, and paint the timeline on it.
 * @param {HTMLCanvasElement} canvas
 * @param {TimeRange} visibleRange
 * @param {?DraggedBoundary} draggedBoundary
 */
export function paintTimeline(canvas, visibleRange, draggedBoundary) {
  const width = canvas.clientWidth;
  const height = getMinimapTop() + MINIMAP_ROW_HEIGHT_PX;
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const painter = new TimelinePainter(canvas, width - GUTTER_WIDTH_PX - RIGHT_MARGIN_PX, visibleRange);
  painter.paintRowLabels();
  painter.paintMinimap();
  painter.paintTracks();
  if (draggedBoundary) painter.paintDraggedBoundary(draggedBoundary);
  painter.paintPlayhead();
}

/** The drawing context and time scale of one repaint. */
class TimelinePainter {
  #context;
  #trackWidth;
  #visibleRange;
  #colors;

  constructor(canvas, trackWidth, visibleRange) {
    const style = getComputedStyle(canvas);
    const getColor = (name) => style.getPropertyValue(`--${name}`);
    this.#context = canvas.getContext("2d");
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.#context, { font: `11px ${style.fontFamily}`, textBaseline: "middle" });
    this.#trackWidth = trackWidth;
    this.#visibleRange = visibleRange;
    this.#colors = {
      background: getColor("background"),
      control: getColor("control"),
      hover: getColor("hover"),
      text: getColor("text"),
      muted: getColor("muted"),
      accent: getColor("accent"),
      warning: getColor("warning"),
      confirmed: getColor("confirmed"),
      passThrough: getColor("pass-through"),
    };
  }

  paintRowLabels() {
    this.#fillText(this.#colors.muted, "Chapters", ROW_LABEL_LEFT_PX, CHAPTER_LABEL_Y);
    for (const screenIndex of getVisibleRows().keys()) {
      const color = screenIndex === state.screenIndex ? this.#colors.accent : this.#colors.muted;
      this.#fillText(
        color,
        `Screen ${screenIndex + 1}`,
        ROW_LABEL_LEFT_PX,
        getRowTop(screenIndex) + SPAN_HEIGHT_PX / 2,
      );
    }
  }

  /** Paint the whole plan as one bar, with the visible range, the issues and the playhead. */
  paintMinimap() {
    const { plan } = state;
    const bar = { left: GUTTER_WIDTH_PX, top: getMinimapTop() + 3, width: this.#trackWidth, height: MINIMAP_HEIGHT_PX };
    this.#fillBox(this.#colors.background, bar);
    this.#fillBox(this.#colors.hover, {
      ...bar,
      ...this.#getExtent(this.#visibleRange, { minWidth: 6, axisRange: plan }),
    });
    for (const issue of plan.issues) {
      const extent = this.#getExtent(issue, { minWidth: 2, axisRange: plan });
      if (extent) this.#fillBox(this.#colors.warning, { ...extent, top: bar.top + 4, height: 2 });
    }
    this.#fillBox(this.#colors.text, { ...bar, left: this.#timeToX(state.time, plan), width: 1 });
  }

  /** Paint the ruler, the chapters and the screens' rows for the visible range. */
  paintTracks() {
    this.#paintClipped({ left: GUTTER_WIDTH_PX, top: 0, width: this.#trackWidth, height: getMinimapTop() }, () => {
      this.#paintRuler();
      this.#paintChapters();
      getVisibleRows().forEach((spans, screenIndex) => this.#paintScreenRow(spans, screenIndex));
    });
  }

  paintDraggedBoundary({ screenIndex, time }) {
    const width = 3;
    const left = this.#timeToX(time) - width / 2;
    this.#fillBox(this.#colors.warning, { left, top: getRowTop(screenIndex), width, height: SPAN_HEIGHT_PX });
  }

  paintPlayhead() {
    if (state.time < this.#visibleRange.start || state.time > this.#visibleRange.end) return;
    const x = Math.round(this.#timeToX(state.time));
    this.#fillBox("white", { left: x, top: 0, width: 1, height: getMinimapTop() });
    this.#context.fill(new Path2D(`M${x - 5} 0h11l-5.5 8z`)); // A triangle that points down.
  }

  #paintRuler() {
    const { start, end } = this.#visibleRange;
    const isWideEnough = (seconds) => this.#timeToX(start + seconds) - GUTTER_WIDTH_PX >= MIN_TICK_SPACING_PX;
    const interval = TICK_INTERVALS_SECONDS.find(isWideEnough) ?? TICK_INTERVALS_SECONDS.at(-1);
    for (let tickIndex = Math.floor(start / interval); tickIndex * interval < end; tickIndex++) {
      const time = tickIndex * interval;
      const x = Math.round(this.#timeToX(time));
      this.#fillBox(this.#colors.hover, { left: x, top: 4, width: 1, height: RULER_HEIGHT_PX - 6 });
      this.#fillText(this.#colors.muted, formatTime(time, interval < 1 ? 1 : 0), x + 5, RULER_HEIGHT_PX / 2);
    }
  }

  #paintChapters() {
    const { chapters, end } = state.plan;
    chapters.forEach(({ start, title }, index) => {
      const extent = this.#getExtent({ start, end: chapters[index + 1]?.start ?? end });
      if (!extent) return;
      this.#fillBox(this.#colors.control, { ...extent, top: RULER_HEIGHT_PX, height: CHAPTER_HEIGHT_PX });
      if (extent.width >= MIN_FULL_LABEL_WIDTH_PX) this.#paintLabel(this.#colors.text, title, extent, CHAPTER_LABEL_Y);
    });
  }

  /** Paint one screen's spans, and underline the confirmed spans and the issues. */
  #paintScreenRow(spans, screenIndex) {
    const top = getRowTop(screenIndex);
    const underline = { top: top + SPAN_HEIGHT_PX + 1, height: UNDERLINE_HEIGHT_PX };
    const currentSpan = getCurrentSpan();
    spans.forEach((span, index) => {
      const extent = this.#getExtent(span);
      if (!extent) return;
      const box = { ...extent, top, height: SPAN_HEIGHT_PX };
      if (span.state === "fade") this.#paintFade(spans[index - 1], spans[index + 1], box);
      else this.#paintSpan(span, box);
      if (span.isConfirmed) this.#fillBox(this.#colors.confirmed, { ...extent, ...underline });
      if (span === currentSpan) this.#paintSelection(box);
    });
    for (const issue of state.plan.issues) {
      const extent = affectsScreen(issue, screenIndex) && this.#getExtent(issue, { minWidth: UNDERLINE_HEIGHT_PX });
      if (extent) this.#fillBox(this.#colors.warning, { ...extent, ...underline });
    }
  }

  /** Paint a span. An inserted slide fills `box` from the bottom, in proportion to its confidence. */
  #paintSpan(span, box) {
    const { slide, confidence } = span;
    const bottom = box.top + box.height;
    const hasSlideColor = slide && span.state !== "differs";
    this.#fillBox(hasSlideColor ? getSlideColor(slide, SPAN_BACKGROUND_LIGHTNESS) : this.#colors.passThrough, box);
    if (span.state === "inferred") {
      this.#paintHatching(getSlideColor(slide, HATCH_LIGHTNESS), box);
    } else if (slide) {
      const height = span.state === "slide" ? box.height * confidence : UNDERLINE_HEIGHT_PX;
      this.#fillBox(getSlideColor(slide), { ...box, top: bottom - height, height });
    }
    if (box.width > MIN_LABEL_WIDTH_PX) {
      this.#paintLabel(slide ? "white" : this.#colors.muted, formatSpanLabel(span), box, bottom - 12);
    }
  }

  #paintFade(previousSpan, nextSpan, box) {
    const getSpanColor = (span) => (span?.slide ? getSlideColor(span.slide) : this.#colors.passThrough);
    const gradient = this.#context.createLinearGradient(box.left, 0, box.left + box.width, 0);
    gradient.addColorStop(0, getSpanColor(previousSpan));
    gradient.addColorStop(1, getSpanColor(nextSpan));
    this.#fillBox(gradient, box);
  }

  #paintSelection({ left, top, width, height }) {
    const lineWidth = 1.5;
    Object.assign(this.#context, { strokeStyle: "white", lineWidth });
    this.#context.strokeRect(
      left + lineWidth / 2,
      top + lineWidth / 2,
      Math.max(0, width - lineWidth),
      height - lineWidth,
    );
  }

  #paintHatching(color, box) {
    const { left, top, width, height } = box;
    const context = this.#context;
    this.#paintClipped(box, () => {
      context.beginPath();
      for (let x = left - height; x < left + width; x += HATCH_SPACING_PX) {
        context.moveTo(x, top + height);
        context.lineTo(x + height, top);
      }
      Object.assign(context, { strokeStyle: color, lineWidth: 2 });
      context.stroke();
    });
  }

  /** Paint as much of `text` as fits, or only its first word in a narrow box, or nothing if that does not fit. */
  #paintLabel(color, text, { left, width }, centerY) {
    const [firstWord] = text.split(" ");
    if (this.#context.measureText(firstWord).width > width - LABEL_PADDING_PX.left - LABEL_PADDING_PX.right) return;
    const top = centerY - LABEL_HEIGHT_PX / 2;
    this.#paintClipped({ left, top, width: width - LABEL_PADDING_PX.right, height: LABEL_HEIGHT_PX }, () => {
      this.#fillText(color, width < MIN_FULL_LABEL_WIDTH_PX ? firstWord : text, left + LABEL_PADDING_PX.left, centerY);
    });
  }

  /** Return the x coordinate of `time` on a track that shows `axisRange`. */
  #timeToX(time, axisRange = this.#visibleRange) {
    return GUTTER_WIDTH_PX + ((time - axisRange.start) / (axisRange.end - axisRange.start)) * this.#trackWidth;
  }

  /**
   * Return the horizontal extent of `timeRange` on a track that shows `axisRange`.
   * @param {TimeRange} timeRange
   * @returns {?{left: number, width: number}} At least `minWidth` wide, or null if the ranges do not overlap.
   */
  #getExtent({ start, end }, { minWidth = 1, axisRange = this.#visibleRange } = {}) {
    if (end <= axisRange.start || start >= axisRange.end) return null;
    const left = this.#timeToX(Math.max(start, axisRange.start), axisRange);
    const width = this.#timeToX(Math.min(end, axisRange.end), axisRange) - left;
    return { left, width: width > MIN_SEPARATED_WIDTH_PX ? width - 1 : Math.max(width, minWidth) };
  }

  #fillBox(fillStyle, { left, top, width, height }) {
    this.#context.fillStyle = fillStyle;
    this.#context.fillRect(left, top, width, height);
  }

  #fillText(color, text, left, centerY) {
    this.#context.fillStyle = color;
    this.#context.fillText(text, left, centerY);
  }

  /** Call `paint` with the context clipped to a box. */
  #paintClipped({ left, top, width, height }, paint) {
    const context = this.#context;
    context.save();
    context.beginPath();
    context.rect(left, top, width, height);
    context.clip();
    paint();
    context.restore();
  }
}
