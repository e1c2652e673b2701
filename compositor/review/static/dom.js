/** @file DOM helpers. Strings are only inserted as text nodes, so a title or file name cannot become markup. */

const TOAST_DURATION_MS = 6000;

let toastTimer;

export const getElement = (id) => document.getElementById(id);
export const clamp = (value, min, max) => Math.min(max, Math.max(min, value));

/**
 * Create an element.
 * @param {string} tagName
 * @param {object} [properties] DOM properties to assign, such as `className` or `onclick`.
 * @param {...(Node|string|false)} children Falsy children are skipped.
 * @returns {HTMLElement}
 */
export function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** Show `message` over the viewer for `TOAST_DURATION_MS`, replacing any earlier one. */
export function showToast(message, { isError = false } = {}) {
  const toast = getElement("toast");
  Object.assign(toast, { textContent: message, hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), TOAST_DURATION_MS);
}

/**
 * Open `dialog` modally.
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>} Whether it was closed by its button with the value "confirm".
 */
export function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "confirm"), { once: true });
  });
}

/**
 * Capture the pointer of `downEvent` until it is released.
 * @param {PointerEvent} downEvent
 * @param {(event: PointerEvent) => void} onMove
 * @param {() => void} [onRelease]
 */
export function startDrag(downEvent, onMove, onRelease = () => {}) {
  const target = downEvent.currentTarget;
  const finishDrag = () => {
    target.removeEventListener("pointermove", onMove);
    onRelease();
  };
  target.setPointerCapture(downEvent.pointerId);
  target.addEventListener("pointermove", onMove);
  target.addEventListener("lostpointercapture", finishDrag, { once: true });
}

/** Highlight `currentRow`, or none of `rows` if it is undefined. Scroll it into view if it is newly current. */
export function highlightRow(rows, currentRow) {
  for (const row of rows) {
    if (row === currentRow && row.ariaCurrent !== "true") row.scrollIntoView({ block: "nearest" });
    row.ariaCurrent = String(row === currentRow);
  }
}
