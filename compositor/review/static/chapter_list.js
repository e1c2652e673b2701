/** @file The list of chapters, with renaming, merging and restoring. */

import { createElement, getElement, highlightRow } from "./dom.js";
import { applyEdit, enqueueAction } from "./editing.js";
import { formatTime } from "./formatting.js";
import { seekTo } from "./playhead.js";
import { getCurrentChapter, state, subscribe } from "./state.js";

let rowByChapterStart = new Map();

export function initChapterList() {
  subscribe(["plan"], rebuildChapterList);
  subscribe(["plan", "time", "screenIndex"], () => {
    highlightRow(rowByChapterStart.values(), rowByChapterStart.get(getCurrentChapter()?.start));
  });
}

/** Replace a chapter's title with a text field. Enter or losing focus applies it, and Escape cancels. */
export function beginChapterRename({ start, title }) {
  const label = rowByChapterStart.get(start).querySelector(".truncated");
  const input = createElement("input", { value: title, ariaLabel: "Chapter title" });
  input.onclick = (event) => event.stopPropagation();
  input.onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") input.value = title;
    if (key === "Escape" || (key === "Enter" && !isComposing)) input.blur();
  };
  input.onblur = () => {
    input.onblur = null;
    input.replaceWith(label);
    if (input.value !== title) enqueueAction(() => applyEdit({ type: "RenameChapter", start, title: input.value }));
  };
  label.replaceWith(input);
  input.focus();
  input.select();
}

/** Merge a chapter into the previous one. */
export const mergeChapter = ({ start }) => applyEdit({ type: "MergeChapter", start });

function rebuildChapterList() {
  const { chapters, mergedTimes } = state.plan;
  rowByChapterStart = new Map(chapters.map((chapter) => [chapter.start, createChapterRow(chapter)]));
  const entries = [...rowByChapterStart, ...mergedTimes.map((start) => [start, createMergedRow(start)])];
  entries.sort(([firstStart], [secondStart]) => firstStart - secondStart);
  getElement("chapter-count").textContent = chapters.length || "";
  getElement("chapters").replaceChildren(...entries.map(([, row]) => row));
}

function createChapterRow(chapter) {
  const className = chapter.confirmed ? "truncated renamed" : "truncated";
  const beginRename = () => beginChapterRename(chapter);
  return createRow(
    chapter.start,
    createElement("span", { className, title: chapter.title, ondblclick: beginRename }, chapter.title),
    createRowButton("Rename", beginRename),
    chapter.start > 0 && createRowButton("Merge up", () => mergeChapter(chapter)),
  );
}

function createMergedRow(start) {
  return createRow(
    start,
    createElement("span", { className: "truncated merged" }, "merged"),
    createRowButton("Restore", () => applyEdit({ type: "RestoreChapter", start })),
  );
}

/** Create a row that shows the time `start`, and seeks to it when it is clicked. */
function createRow(start, ...children) {
  const onclick = () => enqueueAction(() => seekTo(start));
  return createElement("li", { onclick }, createElement("time", {}, formatTime(start)), ...children);
}

function createRowButton(label, action) {
  const onclick = (event) => {
    event.stopPropagation();
    enqueueAction(action);
  };
  return createElement("button", { className: "flat", onclick }, label);
}
