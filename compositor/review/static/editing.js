/** @file The action queue, and the requests that change the plan. */

import { callApi, callApiConfirmingOverwrite, showError } from "./api.js";
import { reloadFrame, waitForFrame } from "./playhead.js";
import { updateState } from "./state.js";

let actionQueue = Promise.resolve();

/** Run `action` after all earlier actions have finished, so that the result does not depend on typing speed. */
export function enqueueAction(action) {
  actionQueue = actionQueue.then(action).catch(showError);
}

/** Enqueue `action`, and also delay it until the frame under the playhead is displayed. */
export function enqueueAfterFrame(action) {
  enqueueAction(() => waitForFrame().then(action));
}

/** Call a route that responds with the plan, and display that plan. */
export async function requestPlan(route, body) {
  updateState({ plan: await callApi(route, body) });
  reloadFrame();
}

/**
 * Apply an edit command.
 * @param {{type: string}} edit The name of a class in edits.py as `type`, and that class's fields.
 */
export const applyEdit = (edit) => requestPlan("edit", edit);

/**
 * Save the plan. If its file has changed on disk, ask the user first.
 * @returns {Promise<boolean>} Whether it was saved.
 */
export async function savePlan() {
  const question = "Replace it with this plan? A backup is kept in the same directory.";
  const plan = await callApiConfirmingOverwrite("save", {}, question);
  if (plan) updateState({ plan });
  return Boolean(plan);
}
