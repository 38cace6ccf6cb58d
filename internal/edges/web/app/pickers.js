// The pickers under the message box: the mode, the model and the agent's other options.

import { configure, may } from "./api.js";
import { h, keyed, toast } from "./dom.js";

/** @import {Choice, Head} from "./types.js" */
/** @typedef {{id: string, name: string, current: string, choices: Choice[]}} Picker The mode's has no id. */

const modes = [
  { id: "plan", label: "Plan first" },
  { id: "default", label: "Ask first" },
  { id: "accept_edits", label: "Accept edits" },
  { id: "dont_ask", label: "Edit anywhere" },
];

/**
 * @param {string} session
 * @param {Picker} picker
 */
function pickerView(session, { id, name, current, choices }) {
  const known = choices.some((choice) => choice.id === current);
  const listed = known ? choices : [{ id: current, label: current || name }, ...choices];
  const select = h("select", { class: "quiet", "aria-label": name, title: name, disabled: !may("driver") },
    ...listed.map((choice) => h("option", { value: choice.id }, choice.label || choice.id)));
  select.value = current;
  select.onchange = async () => {
    const change = id ? { options: { [id]: select.value } } : { mode: select.value };
    await configure(session, change).catch(toast);
    select.value = current; // if the change was made, the session replaces this picker
  };
  return select;
}

/** @param {string} session */
export function pickers(session) {
  const element = h("div", { class: "tools" });
  const key = (/** @type {Picker} */ picker) => JSON.stringify(picker);
  const showAll = keyed(element, key, (picker) => pickerView(session, picker));
  return {
    element,
    /** @param {Head} head */
    show({ settings, offers }) {
      const options = (offers.options ?? []).map(({ id, name = id, current = "", choices = [] }) => (
        { id, name, choices, current: settings.options?.[id] ?? current }
      ));
      showAll([{ id: "", name: "Mode", current: settings.mode, choices: modes }, ...options]);
    },
  };
}
