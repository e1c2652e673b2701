/** @file The corner editor. Changes are only previewed until they are applied, as one undo step. */

import { UserError, callApi } from "./api.js";
import { createElement, getElement, showToast, startDrag } from "./dom.js";
import { applyEdit } from "./editing.js";
import { formatCount, formatSlideNumber } from "./formatting.js";
import { reloadFrame } from "./playhead.js";
import { getCurrentSpan, getScreenPreview, getSpanReference, state, subscribe, updateState } from "./state.js";
import { toFramePoint } from "./viewer.js";

/**
 * @typedef {[number, number]} Point x and y in frame pixels.
 * @typedef {{corners: Point[], lens: number}} Outline `ScreenOutline` of edits.py.
 *
 * @typedef {object} CornerEdit
 * @property {Outline} outline The pending corners.
 * @property {Point[]} initialCorners Those of the current proposal, which the viewer keeps in view.
 * @property {{outline: Outline, slide?: object}[]} proposals The current one first.
 * @property {number} sharedSpanCount How many spans share the position that is being edited.
 * @property {?number} selectedIndex The selected corner, or null for all four.
 * @property {?object} slide The slide to overlay if the span inserts none.
 * @property {boolean} [isDragging]
 */

const CORNER_NAMES = ["Top left", "Top right", "Bottom right", "Bottom left"];
const NUDGE_DEBOUNCE_MS = 250; // Before the server recomputes the matte.
const MAGNIFIER_FIELD_FRAME_PIXELS = 45;
const MAGNIFIER_OFFSET_CSS_PIXELS = 130; // From the corner, toward the center of the viewport.

let debounceTimer;

export function initCornerEditor() {
  CORNER_NAMES.forEach((name, cornerIndex) => {
    const onpointerdown = (event) => dragCorner(event, cornerIndex);
    getElement("handles").append(createElement("div", { className: "handle", title: name, onpointerdown }));
    const cells = [name, "", ""].map((text) => createElement("span", {}, text));
    getElement("coordinates").append(createElement("li", { onclick: () => selectCorner(cornerIndex) }, ...cells));
  });
  subscribe(["cornerEdit", "frame"], updateCornerEditor);
}

/** Open the editor on the selected screen's corners. If it has none, ask for a click inside it. */
export function beginCornerEdit() {
  const { outline } = getScreenPreview();
  if (outline) showProposals([{ outline }]);
  else updateState({ isLocatingScreen: true });
}

/** Close the editor, discarding the pending corners. */
export function closeCornerEdit() {
  updateState({ cornerEdit: null, isLocatingScreen: false });
  reloadFrame();
}

/** Apply the pending corners to the current span, or with `includeShared` to all that share its position. */
export async function applyCornerEdit({ includeShared }) {
  const { outline } = state.cornerEdit;
  await applyEdit({ type: "MoveCorners", ...getSpanReference(), outline, include_shared: includeShared });
  closeCornerEdit();
}

/**
 * Open the editor on the screens that the server proposes around `point`.
 * @param {Point} point
 */
export async function locateScreen(point) {
  const proposals = await callApi("proposals", { time: state.time, points: [point] });
  if (!proposals.length) {
    throw new UserError(`no screen was found around (${point.map(Math.round).join(", ")}): click nearer its center`);
  }
  showProposals(proposals);
  const { slide } = proposals[0];
  showToast(
    slide ? `Page ${formatSlideNumber(slide)} fits here` : "No page fits here, so these are the likeliest edges",
  );
}

/** Align the pending corners with the page that matches near them. */
export async function snapCornersToPage() {
  const [proposal] = await callApi("proposals", { time: state.time, points: state.cornerEdit.outline.corners });
  if (!proposal.slide) throw new UserError("no page fits near these corners: move them closer, or set them manually");
  showProposals([proposal]);
  showToast(`Snapped to page ${formatSlideNumber(proposal.slide)}`);
}

export function showNextProposal() {
  const [currentProposal, ...otherProposals] = state.cornerEdit.proposals;
  showProposals([...otherProposals, currentProposal]);
}

/** Select the corner at `selectedIndex`, or all four if it is null. */
export function selectCorner(selectedIndex) {
  updateCornerEdit({ selectedIndex });
}

/** Move the selected corners by `dx` and `dy` frame pixels. */
export function nudgeCorners(dx, dy) {
  const { outline, selectedIndex } = state.cornerEdit;
  const isSelected = (index) => selectedIndex === null || selectedIndex === index;
  setCornersIfConvex(outline.corners.map(([x, y], index) => (isSelected(index) ? [x + dx, y + dy] : [x, y])));
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(reloadFrame, NUDGE_DEBOUNCE_MS);
}

function updateCornerEdit(changes) {
  updateState({ cornerEdit: { ...state.cornerEdit, ...changes } });
}

/** Open the editor if it is closed, and make the first of `proposals` the pending corners. */
function showProposals(proposals) {
  const [{ outline, slide }] = proposals;
  const previousEdit = state.cornerEdit;
  const cornerEdit = {
    outline,
    initialCorners: outline.corners,
    proposals,
    sharedSpanCount: previousEdit?.sharedSpanCount ?? getScreenPreview().sharedSpanCount ?? 1,
    selectedIndex: previousEdit?.selectedIndex ?? null,
    slide: getCurrentSpan().slide ?? slide ?? previousEdit?.slide,
  };
  updateState({ cornerEdit, isLocatingScreen: false });
  reloadFrame();
}

/** Make `corners` the pending corners, unless they would fold the page. */
function setCornersIfConvex(corners) {
  const turnsClockwise = ([x, y], index) => {
    const [nextX, nextY] = corners[(index + 1) % 4];
    const [oppositeX, oppositeY] = corners[(index + 2) % 4];
    return (nextX - x) * (oppositeY - nextY) > (nextY - y) * (oppositeX - nextX);
  };
  if (corners.every(turnsClockwise)) updateCornerEdit({ outline: { ...state.cornerEdit.outline, corners } });
}

function dragCorner(downEvent, cornerIndex) {
  if (state.isLocatingScreen || downEvent.button) return;
  downEvent.stopPropagation();
  const initialCorner = state.cornerEdit.outline.corners[cornerIndex];
  const downPoint = toFramePoint(downEvent);
  updateCornerEdit({ selectedIndex: cornerIndex, isDragging: true });
  // Escape may close the editor during the drag.
  const moveCorner = (moveEvent) => {
    const corner = toFramePoint(moveEvent).map((value, axis) => initialCorner[axis] + value - downPoint[axis]);
    if (state.cornerEdit) setCornersIfConvex(state.cornerEdit.outline.corners.with(cornerIndex, corner));
  };
  startDrag(downEvent, moveCorner, () => {
    if (state.cornerEdit) updateCornerEdit({ isDragging: false });
    reloadFrame();
  });
}

/** Show or hide the editor's panel, and update its handles, coordinates and magnifier. */
function updateCornerEditor() {
  const { cornerEdit, project } = state;
  const isOpen = Boolean(cornerEdit);
  getElement("span-panel").hidden = isOpen;
  getElement("corner-panel").hidden = !isOpen;
  getElement("handles").hidden = !isOpen;
  getElement("magnifier").hidden = !isOpen || cornerEdit.selectedIndex === null;
  for (const panel of document.querySelectorAll(".inert-during-corner-edit")) panel.inert = isOpen;
  if (!isOpen) return;
  const { outline, selectedIndex, sharedSpanCount } = cornerEdit;
  getElement("apply-shared-label").textContent = `Apply to all ${formatCount(sharedSpanCount, "span")} here`;
  outline.corners.forEach((corner, cornerIndex) => {
    const handle = getElement("handles").children[cornerIndex];
    const row = getElement("coordinates").children[cornerIndex];
    const [left, top] = corner.map((value, axis) => `${(100 * value) / project.frameSize[axis]}%`);
    Object.assign(handle.style, { left, top });
    handle.classList.toggle("selected", selectedIndex === cornerIndex);
    row.ariaCurrent = String(selectedIndex === cornerIndex);
    corner.forEach((value, axis) => (row.children[axis + 1].textContent = value.toFixed(2)));
  });
  if (selectedIndex === null) return;
  drawMagnifier(outline.corners, selectedIndex);
  positionMagnifier(selectedIndex);
}

/** Draw the frame around one of `corners` enlarged, with the two edges that meet there. */
function drawMagnifier(corners, cornerIndex) {
  const magnifier = getElement("magnifier");
  const context = magnifier.getContext("2d");
  const [x, y] = corners[cornerIndex];
  const scale = magnifier.width / MAGNIFIER_FIELD_FRAME_PIXELS;
  context.reset();
  context.imageSmoothingEnabled = false;
  context.setTransform(scale, 0, 0, scale, magnifier.width / 2 - scale * x, magnifier.height / 2 - scale * y);
  context.drawImage(getElement("frame-canvas"), 0, 0);
  context.strokeStyle = getComputedStyle(magnifier).getPropertyValue("--warning");
  context.lineWidth = 2 / scale;
  for (const offset of [-1, 0, 1]) context.lineTo(...corners.at((cornerIndex + offset) % 4));
  context.stroke();
}

/** Move the magnifier next to the handle at `cornerIndex`. */
function positionMagnifier(cornerIndex) {
  const magnifier = getElement("magnifier");
  const handleBox = getElement("handles").children[cornerIndex].getBoundingClientRect();
  const viewportBox = getElement("viewport").getBoundingClientRect();
  for (const [side, dimension] of [
    ["left", "width"],
    ["top", "height"],
  ]) {
    const handleCenter = handleBox[side] + handleBox[dimension] / 2 - viewportBox[side];
    const direction = handleCenter < viewportBox[dimension] / 2 ? 1 : -1;
    magnifier.style[side] = `${handleCenter + direction * MAGNIFIER_OFFSET_CSS_PIXELS - magnifier.offsetWidth / 2}px`;
  }
}
