/** @file Loads the frame under the playhead. One request is in flight at a time, and later ones are coalesced. */

import { postRequest, showError } from "./api.js";
import { clamp } from "./dom.js";
import { getSpanReference, state, updateState } from "./state.js";

const MIN_JUMP_SECONDS = 1; // After a longer seek the source frame is shown first, since it loads faster.
const EXCLUSIVE_END_SECONDS = 1e-3; // Keeps the playhead inside the last frame.

let preview;
let pendingStepCount = 0; // In frames, because only the server knows their timestamps.
let requestedVersion = 0;
let isScrubbing = false;
let loadPromise = null;

/**
 * Load the first frame.
 * @param {import("./preview.js").Preview} targetPreview Receives the textures of every frame.
 */
export function initPlayhead(targetPreview) {
  preview = targetPreview;
  reloadFrame();
}

/** Move the playhead to `time` seconds. While scrubbing, only source frames are loaded. */
export function seekTo(time, { scrubbing = false } = {}) {
  pendingStepCount = 0;
  isScrubbing = scrubbing;
  updateState({ time: clamp(time, state.plan.start, state.plan.end - EXCLUSIVE_END_SECONDS) });
  reloadFrame();
}

/** Move the playhead by `frameCount` frames, backward if it is negative. */
export function stepFrames(frameCount) {
  pendingStepCount += frameCount;
  reloadFrame();
}

/** Request the frame for the current playhead, plan and pending corners. */
export function reloadFrame() {
  requestedVersion++;
  loadPromise ??= loadUntilCurrent();
}

/** Resolve once the playhead is on a frame's timestamp, and that frame is displayed. */
export async function waitForFrame() {
  await loadPromise;
}

/** Load frames until no newer one has been requested. */
async function loadUntilCurrent() {
  document.body.ariaBusy = "true";
  let loadedVersion;
  do {
    loadedVersion = requestedVersion;
    try {
      const isJump = !state.frame || Math.abs(state.time - state.frame.time) > MIN_JUMP_SECONDS;
      if (isJump || isScrubbing) await loadFrame({ sourceOnly: true });
      if (loadedVersion === requestedVersion && !isScrubbing) await loadFrame({ sourceOnly: false });
    } catch (error) {
      showError(error);
    }
  } while (loadedVersion !== requestedVersion);
  loadPromise = null;
  document.body.ariaBusy = "false";
}

/** Send one `FrameRequest` of preview.py and display the result. With `sourceOnly`, it has no slide layers. */
async function loadFrame({ sourceOnly }) {
  const { time, cornerEdit } = state;
  const request = {
    time,
    steps: pendingStepCount,
    source_only: sourceOnly,
    cached_texture_keys: preview.cachedTextureKeys,
  };
  if (cornerEdit) {
    request.pending_edit = { ...getSpanReference(), outline: cornerEdit.outline };
    request.fallback_slide = cornerEdit.slide;
  }
  pendingStepCount = 0;
  const response = await postRequest("frame", request);
  const frame = preview.load(await response.arrayBuffer());
  frame.requestedOutline = cornerEdit?.outline;
  // Snap the playhead to the frame's timestamp, unless it has moved during the request.
  updateState(state.time === time ? { frame, time: frame.time } : { frame });
}
