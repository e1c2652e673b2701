/** @file Starts a background render or analysis, and shows its progress. */

import { callApi, callApiConfirmingOverwrite, showError } from "./api.js";
import { createElement, getElement, showDialog, showToast } from "./dom.js";
import { enqueueAction, requestPlan, savePlan } from "./editing.js";
import { state, subscribe, updateState } from "./state.js";

const POLL_INTERVAL_MS = 300;

export const isJobRunning = () => state.job?.state === "running";

/** Fill the render dialog, and resume polling if the page was reloaded during a job. */
export async function initJobs() {
  const { suffixByPreset, defaultOutputStem, planDirectory } = state.project;
  const presetSelect = getElement("preset");
  const nameInput = getElement("output-name");
  for (const preset of Object.keys(suffixByPreset)) {
    presetSelect.append(createElement("option", { selected: preset === "default" }, preset));
  }
  nameInput.value = defaultOutputStem + suffixByPreset.default;
  presetSelect.onchange = () => {
    nameInput.value = nameInput.value.replace(/\.\w+$/, "") + suffixByPreset[presetSelect.value];
  };
  getElement("output-directory").textContent = `In ${planDirectory}. A later render encodes only the changed chunks.`;
  subscribe(["job"], updateJobStatus);
  const job = await callApi("status");
  if (job?.state === "running") pollJob(job);
}

/** Show the render dialog, then save the plan and start the render, unless the user cancels. */
export async function startRender() {
  if (!(await showDialog(getElement("render-dialog")))) return;
  if (!state.plan.isSaved && !(await savePlan())) return;
  const request = { file_name: getElement("output-name").value, preset: getElement("preset").value };
  const job = await callApiConfirmingOverwrite("render", request, "Replace it with a new render?");
  if (job) pollJob(job);
}

/** Start a new analysis, with `outline` as the screen hint. */
export async function startAnalysis(outline) {
  pollJob(await callApi("analyze", outline));
}

/** Poll until the job ends, then reload the plan. Callers do not await this, so that editing can continue. */
async function pollJob(initialStatus) {
  try {
    updateState({ job: initialStatus });
    while (isJobRunning()) {
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
      updateState({ job: await callApi("status") });
    }
    showToast(state.job.message, { isError: state.job.state === "failed" });
    enqueueAction(() => requestPlan("plan"));
  } catch (error) {
    updateState({ job: null });
    showError(error);
  }
}

function updateJobStatus() {
  const { message = "", progress = 0 } = state.job ?? {};
  getElement("job").hidden = !state.job;
  Object.assign(getElement("job-message"), { textContent: message, title: message });
  Object.assign(getElement("job-progress"), { value: progress, hidden: !isJobRunning() });
}
