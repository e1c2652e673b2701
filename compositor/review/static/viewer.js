/** @file The viewer: the frame, with the wipe, the screen's outline and the banner over it. */

import { clamp, getElement, startDrag } from "./dom.js";
import { formatTime } from "./formatting.js";
import { ENHANCED, GHOST, MATTE } from "./preview.js";
import { getCurrentSpan, getScreenCount, getScreenPreview, state, subscribe, updateState } from "./state.js";

const MARGIN_CSS_PIXELS = 14;
const CORNER_EDIT_MARGIN_CSS_PIXELS = 30; // Leaves room for the handles.

/** Return the position of a pointer event as [x, y] in frame pixels. */
export function toFramePoint({ clientX, clientY }) {
  const box = getElement("stage").getBoundingClientRect();
  const [width, height] = state.project.frameSize;
  return [((clientX - box.left) / box.width) * width, ((clientY - box.top) / box.height) * height];
}

/**
 * Subscribe the viewer to the state, and handle its pointer events.
 * @param {import("./preview.js").Preview} preview
 * @param {(point: [number, number]) => void} onScreenHint Receives a click that locates a screen, in frame pixels.
 */
export function initViewer(preview, onScreenHint) {
  getElement("outline").setAttribute("viewBox", `0 0 ${state.project.frameSize.join(" ")}`);
  new ResizeObserver(fitStage).observe(getElement("viewport"));
  subscribe(["cornerEdit"], fitStage);
  subscribe(["frame", "viewMode", "wipeFraction", "showsMatte", "cornerEdit"], () => drawFrame(preview));
  subscribe(
    ["frame", "viewMode", "wipeFraction", "cornerEdit", "isLocatingScreen", "screenIndex", "plan", "job"],
    updateOverlays,
  );
  subscribe(["time"], () => {
    getElement("playhead-time").value = formatTime(state.time, 3);
    getElement("frame-number").textContent = `frame ${Math.round(state.time * state.project.frameRate)}`;
  });
  getElement("stage").addEventListener("pointerdown", (event) => {
    if (event.button) return;
    if (expectsScreenHint()) {
      onScreenHint(toFramePoint(event));
    } else if (isWipeActive()) {
      moveWipe(event);
      startDrag(event, moveWipe);
    }
  });
}

/** Return whether a click on the frame locates a screen: on request, or because the screen has no corners. */
function expectsScreenHint() {
  if (state.isLocatingScreen) return true;
  return (
    Boolean(state.frame) && !state.cornerEdit && !getScreenPreview().outline && getCurrentSpan().state !== "inferred"
  );
}

const isWipeActive = () => state.viewMode === "wipe" && !state.cornerEdit && !expectsScreenHint();

function moveWipe(pointerEvent) {
  const [x] = toFramePoint(pointerEvent);
  updateState({ wipeFraction: clamp(x / state.project.frameSize[0], 0, 1) });
}

/** Scale and center the frame in the viewport, together with any edited corners that lie outside it. */
function fitStage() {
  const { frameSize, pixelAspectRatio } = state.project;
  const points = [[0, 0], frameSize, ...(state.cornerEdit?.initialCorners ?? [])];
  const xValues = points.map(([x]) => x * pixelAspectRatio);
  const yValues = points.map(([, y]) => y);
  const left = Math.min(...xValues);
  const right = Math.max(...xValues);
  const top = Math.min(...yValues);
  const bottom = Math.max(...yValues);
  const { clientWidth, clientHeight } = getElement("viewport");
  const totalMargin = 2 * (state.cornerEdit ? CORNER_EDIT_MARGIN_CSS_PIXELS : MARGIN_CSS_PIXELS);
  const scale = Math.min((clientWidth - totalMargin) / (right - left), (clientHeight - totalMargin) / (bottom - top));
  Object.assign(getElement("stage").style, {
    left: `${(clientWidth - scale * (left + right)) / 2}px`,
    top: `${(clientHeight - scale * (top + bottom)) / 2}px`,
    width: `${scale * frameSize[0] * pixelAspectRatio}px`,
    height: `${scale * frameSize[1]}px`,
  });
}

function drawFrame(preview) {
  const { frame, cornerEdit, viewMode, wipeFraction } = state;
  if (!frame) return;
  const layers = viewMode === "before" ? [] : frame.screens.map(buildDrawLayer).filter(Boolean);
  preview.draw(frame.camera, layers, viewMode === "wipe" && !cornerEdit ? wipeFraction : 0);
}

/** Return a screen's layer with the shader mode in which to draw it, or null if the screen has none. */
function buildDrawLayer({ layer, isGhost }, screenIndex) {
  const { frame, cornerEdit, showsMatte } = state;
  if (!layer) return null;
  const isEdited = cornerEdit && screenIndex === state.screenIndex;
  if (isEdited && (cornerEdit.isDragging || cornerEdit.outline !== frame.requestedOutline)) {
    // The matte is for other corners, so draw the page semi-transparent until the server sends a new one.
    const { corners, lens } = cornerEdit.outline;
    return { ...layer, uniforms: { ...layer.uniforms, corners: corners.flat(), lens: [lens] }, view: GHOST };
  }
  if (isGhost) return { ...layer, view: GHOST };
  return { ...layer, view: showsMatte ? MATTE : ENHANCED };
}

/** Update the outline, the wipe, the cursor and the banner. */
function updateOverlays() {
  const { cornerEdit } = state;
  const { outline, layer } = getScreenPreview();
  // With several screens, or with no page on this one, the outline shows which screen is selected.
  const showsOutline = getCurrentSpan().hasPosition && (!layer || getScreenCount() > 1);
  const corners = (cornerEdit?.outline ?? (showsOutline ? outline : null))?.corners ?? [];
  const bannerText = getBannerText();
  getElement("outline").firstElementChild.setAttribute("points", corners.join(" "));
  getElement("outline").classList.toggle("inactive", !cornerEdit);
  getElement("wipe").hidden = !isWipeActive();
  getElement("wipe").style.left = `${100 * state.wipeFraction}%`;
  getElement("stage").classList.toggle("locating", expectsScreenHint());
  getElement("stage").classList.toggle("wiping", isWipeActive());
  Object.assign(getElement("banner"), { textContent: bannerText, hidden: !bannerText });
}

function getBannerText() {
  if (state.isLocatingScreen) return "Click inside the screen.";
  if (expectsScreenHint())
    return "No screen was found here. Go to a frame with a slide on it, and click inside the screen.";
  if (getScreenPreview().isRejected)
    return "The screen does not look like this page at these corners, so it stays as filmed.";
  return "";
}
