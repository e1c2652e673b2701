/** @file The client's state, its subscribers, and selectors. Times are in seconds. */

export const state = {
  /** `ProjectView` of view_model.py. */
  project: null,
  /** `PlanView` of view_model.py. */
  plan: null,
  /** @type {string[]} In the order of `project.slides`. Empty until they are loaded. */
  slideTitles: [],
  /** The selected row of `plan.screenRows`. */
  screenIndex: 0,
  /** The playhead. */
  time: 0,
  /** The header of the displayed frame's packet, from preview.py. */
  frame: null,
  /** @type {"before"|"wipe"|"after"} */
  viewMode: "wipe",
  /** The position of the wipe, as a fraction of the frame's width. */
  wipeFraction: 0.5,
  showsMatte: false,
  /** @type {?import("./corners.js").CornerEdit} Null unless corners are being edited. */
  cornerEdit: null,
  /** Whether the user has asked to locate a screen with the next click. */
  isLocatingScreen: false,
  /** `BackgroundJobStatus` of background_job.py. */
  job: null,
};

const subscriptions = [];

/** Call `listener` after each `updateState` that sets any of `keys`. */
export function subscribe(keys, listener) {
  subscriptions.push({ keys, listener });
}

/** Assign `changes` to the state, and call the listeners of their keys. */
export function updateState(changes) {
  Object.assign(state, changes);
  if (state.plan) state.screenIndex = Math.min(state.screenIndex, state.plan.screenRows.length - 1);
  for (const { keys, listener } of subscriptions) {
    if (keys.some((key) => key in changes)) listener();
  }
}

/** Return the number of screens in the plan. The last row is not one: it is for adding a screen. */
export const getScreenCount = () => state.plan.screenRows.length - 1;

/** Return the rows that the timeline shows. The row for adding a screen shows only while it is selected. */
export const getVisibleRows = () => state.plan.screenRows.slice(0, Math.max(getScreenCount(), state.screenIndex + 1));

/** Return the spans of the selected screen. */
export const getSelectedRow = () => state.plan.screenRows[state.screenIndex];

/** Return the index of the last of the sorted `items` that starts at or before `time`, or 0 if none does. */
export const findIndexAtTime = (items, time) =>
  Math.max(
    0,
    items.findLastIndex((item) => item.start <= time),
  );

/** Return the span that is `offset` spans after the one under the playhead, or undefined if there is none. */
export const getSpanAtOffset = (offset) => getSelectedRow()[findIndexAtTime(getSelectedRow(), state.time) + offset];

export const getCurrentSpan = () => getSpanAtOffset(0);
export const getCurrentChapter = () => state.plan.chapters[findIndexAtTime(state.plan.chapters, state.time)];

/** Return the `SpanReference` of edits.py for the current span. */
export const getSpanReference = () => ({
  screen: state.screenIndex,
  time: Math.max(state.time, getSelectedRow()[0].start),
});

/** Return the selected screen's entry in the displayed frame's packet, or an empty object. */
export const getScreenPreview = () => state.frame?.screens[state.screenIndex] ?? {};

/** Return whether `issue` is about the screen at `screenIndex`, or about the whole recording. */
export const affectsScreen = (issue, screenIndex) => issue.screenIndex === null || issue.screenIndex === screenIndex;

/** Return the selected screen's issue under the playhead, or undefined. */
export const getCurrentIssue = () =>
  state.plan.issues.find(
    (issue) => affectsScreen(issue, state.screenIndex) && issue.start <= state.time && state.time < issue.end,
  );
