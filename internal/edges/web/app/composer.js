// The box that people type in.

import { may } from "./api.js";
import { commandMenu } from "./commands.js";
import { button, h, toast } from "./dom.js";
import { draftOf } from "./drafts.js";
import { icon } from "./icons.js";
import { takeDrops, tray } from "./tray.js";

/** @import {Content} from "./drafts.js" */
/** @import {Command} from "./types.js" */

const onTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** @param {(files: Iterable<File>) => void} add */
function attachControls(add) {
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.onchange = () => {
    add(picker.files ?? []);
    picker.value = "";
  };
  const label = "Attach images or files";
  const attributes = { class: "quiet square", "aria-label": label, title: label };
  const open = button(attributes, () => picker.click(), icon("image"));
  return may("driver") ? [open, picker] : [];
}

/**
 * @param {object} options
 * @param {HTMLElement} options.page takes dropped files
 * @param {string} options.draft names where unsent text and files are kept
 * @param {(content: Content) => boolean | Promise<boolean>} options.submit the box is emptied only if it returns true
 * @param {HTMLElement} options.tools goes at the foot of the box
 * @param {HTMLElement} [options.action] goes beside Send
 * @param {() => Command[]} [options.commands] the agent's own
 */
export function composer({ page, draft: name, submit, tools, action, commands = () => [] }) {
  const draft = draftOf(name);
  const text = h("textarea", { rows: 1, "aria-label": "Message", "aria-controls": "commands", dir: "auto" });
  const menu = commandMenu(text, commands);
  const attached = tray(draft);
  const send = h("button", { class: "primary square send", "aria-label": "Send", title: "Send (Enter)" }, icon("up"));
  const foot = h("div", { class: "foot" }, ...attachControls(attached.add), tools, action, send);
  const element = h("form", { class: "composer", onsubmit }, menu.element, attached.element, text, foot);

  function fitText() {
    // The box keeps its size while the text is measured, or what is above would scroll to fill the room.
    element.style.minHeight = `${element.offsetHeight}px`;
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
    element.style.minHeight = "";
  }

  function showDraft() {
    text.value = draft.content.text;
    text.dispatchEvent(new Event("input"));
    attached.show();
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const sent = draft.content;
    if ((!sent.text.trim() && !sent.files.length) || text.readOnly) return;
    text.readOnly = true;
    send.ariaBusy = "true";
    try {
      if (await submit(sent)) draft.remove(sent);
    } catch (error) {
      toast(error);
    }
    text.readOnly = false;
    send.ariaBusy = null;
  }

  text.addEventListener("input", () => {
    draft.set({ text: text.value });
    fitText();
  });
  text.addEventListener("paste", (event) => {
    const pasted = event.clipboardData;
    if (!pasted?.files.length || pasted.getData("text/plain")) return;
    event.preventDefault();
    attached.add(pasted.files);
  });
  text.addEventListener("keydown", (event) => {
    if (event.isComposing || event.shiftKey) return;
    if (menu.takesKey(event.key)) return event.preventDefault();
    // A phone's keys have no Shift and Enter, so there Enter starts a line.
    if (event.key !== "Enter" || (onTouchScreen() && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    element.requestSubmit();
  });
  takeDrops(page, attached.add);

  draft.onchange = showDraft;
  text.value = draft.content.text;
  attached.show();
  queueMicrotask(() => {
    fitText();
    if (!onTouchScreen()) text.focus();
  });
  return { element, text };
}
