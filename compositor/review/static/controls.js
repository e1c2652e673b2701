/** @file Binds the commands to buttons and keyboard shortcuts, and lists the shortcuts in the help dialog. */

import { COMMANDS } from "./commands.js";
import { createElement, getElement } from "./dom.js";
import { enqueueAction, enqueueAfterFrame } from "./editing.js";
import { state, subscribe } from "./state.js";

const matchesMode = ({ mode }) => mode === "any" || mode === (state.cornerEdit ? "corners" : "spans");
const isAvailable = (command) => matchesMode(command) && (command.isVisible?.() ?? true);
const canRun = (command) => isAvailable(command) && (command.isEnabled?.() ?? true);
const formatShortcut = ({ shortcutLabel, shortcuts }) => shortcutLabel ?? shortcuts[0]?.replace("Escape", "Esc");

export function initControls() {
  for (const button of document.querySelectorAll("[data-command]")) {
    bindButton(
      button,
      COMMANDS.find(({ name }) => name === button.dataset.command),
    );
  }
  for (const command of COMMANDS.filter(({ shortcuts }) => shortcuts.length)) {
    const description = createElement("dt", {}, command.description);
    const shortcut = createElement("dd", {}, createElement("kbd", {}, formatShortcut(command)));
    getElement("shortcuts").append(createElement("div", {}, description, shortcut));
  }
  document.addEventListener("keydown", handleKeyDown);
  // A button that kept the focus after a mouse click would receive the next Enter.
  document.addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur(), true);
}

/** Make `button` run `command`, and keep its tooltip and state in step with it. */
function bindButton(button, command) {
  button.title = command.description + (command.shortcuts.length ? ` (${formatShortcut(command)})` : "");
  if (button.textContent.length === 1) button.ariaLabel = command.description;
  if ("showShortcut" in button.dataset) {
    button.append(createElement("kbd", { ariaHidden: "true" }, formatShortcut(command)));
  }
  button.onclick = () => enqueueCommand([command]);
  subscribe(Object.keys(state), () => {
    button.disabled = !canRun(command);
    if (command.isVisible) button.hidden = !isAvailable(command);
    if (command.isActive) button.ariaPressed = String(command.isActive());
  });
}

/** Enqueue the first of `candidates` that can run. It is chosen late, since a queued action may change the mode. */
function enqueueCommand(candidates, shortcut) {
  const runCommand = () => candidates.find(canRun)?.run(shortcut);
  if (candidates.every(({ skipsFrameWait }) => skipsFrameWait)) enqueueAction(runCommand);
  else enqueueAfterFrame(runCommand);
}

function handleKeyDown(event) {
  const isButtonPress = event.key === "Enter" && event.target.matches("button");
  if (isButtonPress || event.target.matches("input, select") || document.querySelector("dialog[open]")) return;
  const shortcut = getShortcutName(event);
  const candidates = COMMANDS.filter(({ shortcuts }) => shortcuts.includes(shortcut));
  if (!candidates.length) return;
  event.preventDefault();
  // Key repeat must not queue edits behind a slow frame.
  const allowsRepeat = candidates.filter(matchesMode).every(({ skipsFrameWait }) => skipsFrameWait);
  if (!event.repeat || allowsRepeat) enqueueCommand(candidates, shortcut);
}

/** Return a name such as "Ctrl+Shift+Z". Cmd counts as Ctrl. Symbols ignore Shift and Alt, which may type them. */
function getShortcutName({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const keyName = key.length === 1 ? key.toUpperCase() : key.replace("Arrow", "");
  const ctrlPrefix = metaKey || (ctrlKey && !altKey) ? "Ctrl+" : ""; // Windows reports AltGr as Ctrl and Alt.
  if (!/^[A-Z]/.test(keyName)) return ctrlPrefix + keyName;
  return ctrlPrefix + (altKey ? "Alt+" : "") + (shiftKey ? "Shift+" : "") + keyName;
}
