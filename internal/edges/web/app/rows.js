// The lists and fields of the details dialog.

import { button, h, keyed, onEnter } from "./dom.js";
import { steadyButton } from "./steady.js";

/** @typedef {{id: string, text: string, action?: false | {label: string, title?: string, run: () => unknown}}} Row */

/** @param {Row} row */
function rowView({ text, action }) {
  return h("li", {},
    h("span", {}, text),
    action && steadyButton({ class: "quiet", "aria-label": action.title }, action.run, action.label));
}

/**
 * rows shows a list whose buttons stay put while the session changes.
 * @param {Element} list
 */
export const rows = (list) => keyed(list, (/** @type {Row} */ row) => JSON.stringify(row), rowView);

/**
 * entry is a field and the button that acts on it.
 * @param {HTMLInputElement} input
 * @param {string} label
 * @param {(value: string) => Promise<unknown>} act
 */
export function entry(input, label, act) {
  const go = button({}, () => input.value.trim() && act(input.value.trim()), label);
  onEnter(input, () => go.click());
  return h("div", { class: "pair wide" }, input, go);
}
