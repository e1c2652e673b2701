/** @file The table of commands. Buttons, tooltips, shortcuts and the help dialog are all generated from it. */

import { UserError, callApi } from "./api.js";
import { beginChapterRename, mergeChapter } from "./chapter_list.js";
import {
  applyCornerEdit,
  beginCornerEdit,
  closeCornerEdit,
  nudgeCorners,
  selectCorner,
  showNextProposal,
  snapCornersToPage,
} from "./corners.js";
import { getElement, showDialog } from "./dom.js";
import { applyEdit, requestPlan, savePlan } from "./editing.js";
import { assignRankedSlide } from "./inspector.js";
import { seekToAdjacentIssue } from "./issue_list.js";
import { isJobRunning, startAnalysis, startRender } from "./jobs.js";
import { seekTo, stepFrames } from "./playhead.js";
import {
  getCurrentChapter,
  getCurrentSpan,
  getScreenCount,
  getSpanAtOffset,
  getSpanReference,
  getVisibleRows,
  state,
  updateState,
} from "./state.js";
import { fitTimeline, zoomTimeline } from "./timeline.js";

/**
 * @typedef {object} Command
 * @property {string} name What a button's `data-command` attribute refers to.
 * @property {"spans"|"corners"|"any"} mode "corners" applies while the corner editor is open, and "spans" otherwise.
 * @property {string} description
 * @property {string[]} shortcuts
 * @property {string} [shortcutLabel] Shown in place of the first shortcut.
 * @property {(shortcut?: string) => unknown} run
 * @property {boolean} [skipsFrameWait] Whether it may run, and repeat, while a frame is loading.
 * @property {() => boolean} [isEnabled] If false, it does not run, and its button is disabled.
 * @property {() => boolean} [isVisible] If false, it does not run, and its button is hidden.
 * @property {() => boolean} [isActive] Whether its button appears pressed.
 */

const DIRECTION_BY_ARROW = { Left: [-1, 0], Right: [1, 0], Up: [0, -1], Down: [0, 1] };
const NUDGE_PIXELS_BY_MODIFIER = { "": 1, "Shift+": 10, "Alt+": 0.25 };
const NUDGE_BY_SHORTCUT = new Map(
  Object.entries(NUDGE_PIXELS_BY_MODIFIER).flatMap(([modifier, pixels]) =>
    Object.entries(DIRECTION_BY_ARROW).map(([arrow, [dx, dy]]) => [modifier + arrow, [dx * pixels, dy * pixels]]),
  ),
);

const editCurrentSpan = (type, fields) => applyEdit({ type, ...getSpanReference(), ...fields });
const hasChapter = () => Boolean(getCurrentChapter());

/** Seek to the start of the current span, or to the previous span if the playhead is already there. */
function seekToSpanStart() {
  const span = getCurrentSpan();
  seekTo((state.time > span.start ? span : (getSpanAtOffset(-1) ?? span)).start);
}

function endSpanWithFrame() {
  const nextSpan = getSpanAtOffset(1);
  if (!nextSpan) throw new UserError("the last span has no boundary after it: split it instead");
  return applyEdit({
    type: "MoveBoundary",
    screen: state.screenIndex,
    time: nextSpan.start,
    new_time: state.frame.end,
  });
}

async function analyzeWithCorners() {
  await startAnalysis(state.cornerEdit.outline);
  closeCornerEdit();
}

function defineViewModeCommand(viewMode, shortcut, description) {
  return {
    shortcuts: [shortcut],
    description,
    run: () => updateState({ viewMode }),
    isActive: () => state.viewMode === viewMode,
  };
}

const NAVIGATION_COMMANDS = {
  previousFrame: { shortcuts: ["Left"], description: "Previous frame", run: () => stepFrames(-1) },
  nextFrame: { shortcuts: ["Right"], description: "Next frame", run: () => stepFrames(1) },
  previousSecond: { shortcuts: ["Shift+Left"], description: "Back one second", run: () => seekTo(state.time - 1) },
  nextSecond: { shortcuts: ["Shift+Right"], description: "Forward one second", run: () => seekTo(state.time + 1) },
  previousSpan: { shortcuts: ["Up"], description: "Start of this span, or the previous one", run: seekToSpanStart },
  nextSpan: {
    shortcuts: ["Down"],
    description: "Next span",
    run: () => seekTo(getSpanAtOffset(1)?.start ?? state.plan.end),
  },
  firstFrame: { shortcuts: ["Home"], description: "First frame", run: () => seekTo(0) },
  lastFrame: { shortcuts: ["End"], description: "Last frame", run: () => seekTo(state.plan.end) },
  nextIssue: { shortcuts: ["N"], description: "Next span to check", run: () => seekToAdjacentIssue(1) },
  previousIssue: { shortcuts: ["P"], description: "Previous span to check", run: () => seekToAdjacentIssue(-1) },
  nextScreen: {
    shortcuts: ["T"],
    description: "Next screen",
    run: () => updateState({ screenIndex: (state.screenIndex + 1) % getVisibleRows().length }),
  },
  zoomIn: { shortcuts: ["+", "="], description: "Zoom the timeline in", run: () => zoomTimeline(2) },
  zoomOut: { shortcuts: ["-"], description: "Zoom the timeline out", run: () => zoomTimeline(0.5) },
  zoomToFit: { shortcuts: ["0"], description: "Show the whole timeline", run: fitTimeline },
};

const EDIT_COMMANDS = {
  confirmSpan: {
    shortcuts: ["Enter"],
    description: "Confirm the span",
    run: () => editCurrentSpan("ConfirmSpan"),
    isEnabled: () => !getCurrentSpan().isApproved,
  },
  assignRankedSlide: {
    shortcuts: [..."123456789"],
    shortcutLabel: "1 to 9",
    description: "Assign that page of the ranking",
    run: (digit) => assignRankedSlide(Number(digit) - 1),
  },
  filterPages: {
    shortcuts: ["/"],
    description: "Find a page by number or title",
    run: () => getElement("page-filter").focus(),
    skipsFrameWait: true,
  },
  setPassThrough: {
    shortcuts: ["F"],
    description: "Leave the span as filmed",
    run: () => editCurrentSpan("SetPassThrough"),
  },
  splitSpan: {
    shortcuts: ["S"],
    description: "Split the span before this frame",
    run: () => editCurrentSpan("SplitSpan"),
  },
  setSpanStart: {
    shortcuts: ["["],
    description: "Start the span with this frame",
    run: () => editCurrentSpan("MoveBoundary", { new_time: state.time }),
  },
  setSpanEnd: { shortcuts: ["]"], description: "End the span with this frame", run: endSpanWithFrame },
  editCorners: { shortcuts: ["C"], description: "Move the span's corners", run: beginCornerEdit },
  addScreen: {
    description: "Add a screen that was missed",
    run: () => updateState({ screenIndex: getScreenCount(), isLocatingScreen: true }),
  },
  renameChapter: {
    shortcuts: ["R"],
    description: "Rename the chapter",
    run: () => beginChapterRename(getCurrentChapter()),
    isEnabled: hasChapter,
    skipsFrameWait: true,
  },
  mergeChapter: {
    shortcuts: ["J"],
    description: "Merge the chapter into the previous one",
    run: () => mergeChapter(getCurrentChapter()),
    isEnabled: hasChapter,
  },
  undoEdit: {
    shortcuts: ["Ctrl+Z"],
    description: "Undo",
    run: () => requestPlan("undo"),
    isEnabled: () => state.plan.canUndo,
  },
  redoEdit: {
    shortcuts: ["Ctrl+Shift+Z", "Ctrl+Y"],
    description: "Redo",
    run: () => requestPlan("redo"),
    isEnabled: () => state.plan.canRedo,
  },
  savePlan: { shortcuts: ["Ctrl+S"], description: "Save", run: savePlan },
  startRender: {
    shortcuts: ["Ctrl+Enter"],
    description: "Save and render",
    run: startRender,
    isEnabled: () => !isJobRunning(),
  },
};

const CORNER_COMMANDS = {
  selectCorner: {
    shortcuts: [..."01234"],
    shortcutLabel: "1 to 4, 0",
    description: "Corners: select one, or all",
    run: (digit) => selectCorner(digit === "0" ? null : Number(digit) - 1),
    skipsFrameWait: true,
  },
  nudgeCorners: {
    shortcuts: [...NUDGE_BY_SHORTCUT.keys()],
    shortcutLabel: "Arrows",
    description: "Corners: nudge; Shift more, Alt less",
    run: (shortcut) => nudgeCorners(...NUDGE_BY_SHORTCUT.get(shortcut)),
    skipsFrameWait: true,
  },
  snapCorners: { shortcuts: ["G"], description: "Corners: snap to the page", run: snapCornersToPage },
  locateScreen: {
    shortcuts: ["L"],
    description: "Corners: find by one click",
    run: () => updateState({ isLocatingScreen: true }),
    isActive: () => state.isLocatingScreen,
  },
  nextProposal: {
    shortcuts: ["N"],
    description: "Corners: next proposal",
    run: showNextProposal,
    isVisible: () => state.cornerEdit.proposals.length > 1,
  },
  startAnalysis: {
    description: "Analyze again with these corners as a hint",
    run: analyzeWithCorners,
    isEnabled: () => !isJobRunning(),
  },
  applyCorners: {
    shortcuts: ["Enter"],
    description: "Corners: apply to this span",
    run: () => applyCornerEdit({ includeShared: false }),
  },
  applySharedCorners: {
    shortcuts: ["Shift+Enter"],
    description: "Corners: apply to all spans that share them",
    run: () => applyCornerEdit({ includeShared: true }),
    isVisible: () => state.cornerEdit.sharedSpanCount > 1,
  },
};

const GLOBAL_COMMANDS = {
  cancelCornerEdit: {
    shortcuts: ["Escape"],
    description: "Corners: cancel",
    run: closeCornerEdit,
    isEnabled: () => Boolean(state.cornerEdit) || state.isLocatingScreen,
  },
  showBefore: defineViewModeCommand("before", "B", "Show the source frame"),
  showWipe: defineViewModeCommand("wipe", "W", "Show the wipe"),
  showAfter: defineViewModeCommand("after", "A", "Show the result"),
  toggleMatte: {
    shortcuts: ["M"],
    description: "Tint the matte",
    run: () => updateState({ showsMatte: !state.showsMatte }),
    isActive: () => state.showsMatte,
  },
  stopJob: { description: "Stop the job", run: () => callApi("stop"), isVisible: isJobRunning },
  showHelp: { shortcuts: ["?"], description: "List the shortcuts", run: () => showDialog(getElement("help-dialog")) },
};

/** Return the commands of `commandByName` as a list, with `defaults` for the properties that they omit. */
function listCommands(commandByName, defaults) {
  return Object.entries(commandByName).map(([name, command]) => ({ name, shortcuts: [], ...defaults, ...command }));
}

/** @type {Command[]} */
export const COMMANDS = [
  ...listCommands(NAVIGATION_COMMANDS, { mode: "spans", skipsFrameWait: true }),
  ...listCommands(EDIT_COMMANDS, { mode: "spans" }),
  ...listCommands(CORNER_COMMANDS, { mode: "corners" }),
  ...listCommands(GLOBAL_COMMANDS, { mode: "any", skipsFrameWait: true }),
];
