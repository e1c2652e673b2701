/** @file The entry point: loads the plan and initializes every panel. */

import { callApi, showError } from "./api.js";
import { initChapterList } from "./chapter_list.js";
import { initControls } from "./controls.js";
import { initCornerEditor, locateScreen } from "./corners.js";
import { getElement } from "./dom.js";
import { enqueueAfterFrame } from "./editing.js";
import { formatPercent, formatTime } from "./formatting.js";
import { initInspector } from "./inspector.js";
import { initIssueList } from "./issue_list.js";
import { initJobs } from "./jobs.js";
import { initPlayhead } from "./playhead.js";
import { Preview } from "./preview.js";
import { state, subscribe, updateState } from "./state.js";
import { initTimeline } from "./timeline.js";
import { initViewer } from "./viewer.js";

function updateHeader() {
  const { planName, videoName, frameSize } = state.project;
  const { start, end, enhancedFraction, isSaved } = state.plan;
  const details = [
    videoName,
    frameSize.join("×"),
    formatTime(end - start),
    `${formatPercent(enhancedFraction)} enhanced`,
  ];
  document.title = `${isSaved ? "" : "• "}${planName} · Review`;
  getElement("plan-name").textContent = planName;
  getElement("video-details").textContent = details.join(" · ");
  getElement("save-status").textContent = isSaved ? "Saved" : "Not saved";
}

async function initApplication() {
  const [project, plan, shaderSources] = await Promise.all([callApi("project"), callApi("plan"), callApi("shaders")]);
  updateState({ project, plan });
  const canvas = getElement("frame-canvas");
  const preview = new Preview(canvas, project.frameSize, shaderSources);
  // The server owns the plan, so a reload loses nothing.
  canvas.addEventListener("webglcontextlost", () => location.reload());
  addEventListener("beforeunload", (event) => state.plan.isSaved || event.preventDefault());
  subscribe(["plan"], updateHeader);
  initViewer(preview, (point) => enqueueAfterFrame(() => locateScreen(point)));
  initCornerEditor();
  initTimeline();
  initIssueList();
  initChapterList();
  initInspector();
  initControls();
  updateState({ plan, time: plan.start, cornerEdit: null }); // Calls the new listeners for the first time.
  initPlayhead(preview);
  await initJobs();
  updateState({ slideTitles: await callApi("titles") });
}

initApplication().catch((error) => {
  Object.assign(getElement("banner"), { textContent: error.message, hidden: false });
  showError(error);
});
