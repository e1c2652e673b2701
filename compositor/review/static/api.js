/** @file Requests to the server, which owns the plan and applies every edit. The routes are in server.py. */

import { getElement, showDialog, showToast } from "./dom.js";

const HTTP_CONFLICT = 409;

/** An expected error whose message is for the user, as opposed to a bug. */
export class UserError extends Error {}

/** The request would replace a file, and may be repeated with `overwrite`. */
class OverwriteConflictError extends UserError {}

/**
 * Post `body` as JSON to `api/<route>`.
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<Response>}
 * @throws {UserError} If the server is unreachable or rejects the request.
 */
export async function postRequest(route, body = {}) {
  const response = await fetch(`api/${route}`, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new UserError("the server has stopped: run the review command again");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "the server failed: see its terminal" }));
  throw response.status === HTTP_CONFLICT ? new OverwriteConflictError(error) : new UserError(error);
}

/** Post a request as `postRequest` does, and resolve to the decoded JSON response. */
export async function callApi(route, body) {
  const response = await postRequest(route, body);
  return response.json();
}

/**
 * Call a route that may replace a file. On a conflict, ask the user and retry with `overwrite`.
 * @param {string} route
 * @param {object} body
 * @param {string} question The text of the confirmation dialog.
 * @returns {Promise<?object>} The decoded response, or null if the user cancels.
 */
export async function callApiConfirmingOverwrite(route, body, question) {
  try {
    return await callApi(route, body);
  } catch (error) {
    if (!(error instanceof OverwriteConflictError)) throw error;
    getElement("overwrite-title").textContent = error.message;
    getElement("overwrite-question").textContent = question;
    const isConfirmed = await showDialog(getElement("overwrite-dialog"));
    return isConfirmed ? callApi(route, { ...body, overwrite: true }) : null;
  }
}

/** Show `error` to the user. Unless it is a `UserError`, also report it as an uncaught error. */
export function showError(error) {
  showToast(error.message, { isError: true });
  if (!(error instanceof UserError)) reportError(error);
}
