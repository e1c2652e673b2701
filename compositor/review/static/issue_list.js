/** @file The "To check" list of the plan's issues. */

import { UserError } from "./api.js";
import { createElement, getElement, highlightRow } from "./dom.js";
import { enqueueAction } from "./editing.js";
import { formatDuration, formatTime } from "./formatting.js";
import { seekTo } from "./playhead.js";
import {
  findIndexAtTime,
  getCurrentIssue,
  getScreenCount,
  getSelectedRow,
  state,
  subscribe,
  updateState,
} from "./state.js";

export function initIssueList() {
  subscribe(["plan"], rebuildIssueList);
  subscribe(["plan", "time", "screenIndex"], () => {
    const rows = getElement("issues").children;
    highlightRow(rows, rows[state.plan.issues.indexOf(getCurrentIssue())]);
  });
}

/**
 * Seek to the next or the previous issue, wrapping around at the ends.
 * @param {1|-1} direction
 */
export function seekToAdjacentIssue(direction) {
  const { issues } = state.plan;
  if (!issues.length) throw new UserError("nothing is left to check");
  const currentIndex = issues.indexOf(getCurrentIssue());
  const lastStartedIndex = issues.findLastIndex((issue) => issue.start <= state.time);
  const indexFromGap = direction > 0 ? lastStartedIndex + 1 : lastStartedIndex;
  seekToIssue(issues.at((currentIndex < 0 ? indexFromGap : currentIndex + direction) % issues.length));
}

/** Seek to the middle of the issue's first span: it may cover several, and their ends are often in a fade. */
function seekToIssue({ screenIndex, start, end }) {
  if (screenIndex !== null) updateState({ screenIndex });
  const spans = getSelectedRow();
  const firstSpan = spans[findIndexAtTime(spans, start)];
  seekTo((start + Math.min(end, firstSpan.end)) / 2);
}

function rebuildIssueList() {
  const { issues } = state.plan;
  const rows = issues.length
    ? issues.map(createIssueRow)
    : [createElement("li", { className: "empty" }, "Nothing to check")];
  getElement("issue-count").textContent = issues.length || "";
  getElement("issues").replaceChildren(...rows);
}

function createIssueRow(issue) {
  const screenLabel = issue.screenIndex !== null && getScreenCount() > 1 ? `, screen ${issue.screenIndex + 1}` : "";
  return createElement(
    "li",
    { onclick: () => enqueueAction(() => seekToIssue(issue)) },
    createElement("time", {}, formatTime(issue.start)),
    createElement("span", { className: "muted" }, formatDuration(issue.end - issue.start) + screenLabel),
    createElement("p", {}, issue.reason),
  );
}
