// The box that people type in, with its attachments and its menu of commands.

import { api, at, may, me } from "./api.js";
import { button, fill, h, toast } from "./dom.js";
import { icon } from "./icons.js";
import { size } from "./words.js";

/** @import {Attachment, Command} from "./types.js" */

/** @type {Command[]} */
let builtIn = [];

/**
 * commandMenu offers the commands that begin with what is typed. Its key function reports whether it took a key.
 * @param {HTMLTextAreaElement} text
 * @param {() => Command[]} extra
 */
function commandMenu(text, extra) {
  const element = h("div", { class: "commands", id: "commands", role: "listbox", "aria-label": "Commands", hidden: true });
  /** @type {Command[]} */
  let found = [];
  let chosen = 0;
  const take = (/** @type {Command} */ command) => {
    text.value = `/${command.name} `;
    text.dispatchEvent(new Event("input"));
  };
  const draw = () => {
    fill(element, ...found.map((command, i) =>
      h("div", { role: "option", id: `command-${i}`, "aria-selected": String(i === chosen), onmousedown: (event) => (event.preventDefault(), take(command)) },
        h("code", {}, `/${command.name} `, h("span", { class: "aside" }, command.hint)), h("span", {}, command.description)))).hidden = !found.length;
    text.setAttribute("aria-activedescendant", found.length ? `command-${chosen}` : "");
    element.children[chosen]?.scrollIntoView({ block: "nearest" });
  };
  const close = () => ((found = []), draw());
  text.addEventListener("blur", close);
  text.addEventListener("input", async () => {
    if (!builtIn.length && text.value.startsWith("/")) builtIn = (await api("GET", "/commands").catch(() => null))?.commands ?? [];
    const typed = /^\/(\S*)$/.exec(text.value)?.[1].toLowerCase();
    const all = [...builtIn, ...extra().filter((command) => !builtIn.some((own) => own.name === command.name))];
    found = typed === undefined ? [] : all.filter((command) => command.name.startsWith(typed));
    chosen = Math.max(found.findIndex((command) => command.name === typed), 0);
    draw();
  });
  const key = (/** @type {string} */ name) => {
    if (!found.length) return false;
    if (name === "ArrowDown" || name === "ArrowUp") (chosen = (chosen + (name === "ArrowDown" ? 1 : found.length - 1)) % found.length), draw();
    else if (name === "Escape") close();
    else if (name === "Tab" || (name === "Enter" && text.value !== `/${found[chosen].name}`)) take(found[chosen]);
    else return false;
    return true;
  };
  return { element, key };
}

/** tray holds the files to send. */
function tray() {
  const element = h("div", { class: "files" });
  /** @type {File[]} */
  let files = [];
  const set = (/** @type {File[]} */ next) => {
    files = next;
    fill(element, ...files.map((file) => {
      const preview = h("canvas", { width: 56, height: 56, hidden: true });
      createImageBitmap(file).then((image) => {
        const side = Math.min(image.width, image.height);
        preview.getContext("2d")?.drawImage(image, (image.width - side) / 2, (image.height - side) / 2, side, side, 0, 0, 56, 56);
        preview.hidden = false;
      }, () => {}); // it is not an image
      const remove = button({ class: "quiet square", "aria-label": `Remove ${file.name}` }, () => set(files.filter((other) => other !== file)), icon("close"));
      return h("span", { class: "chip" }, preview, h("span", {}, file.name), remove);
    }));
  };
  const add = (/** @type {Iterable<File>} */ more) => {
    for (const file of more) {
      if (file.size > me.limits.attachment_bytes) toast(`${file.name} is ${size(file.size)}; the limit is ${size(me.limits.attachment_bytes)}.`);
      else if (files.length >= me.limits.attachments) return toast(`A prompt can have ${me.limits.attachments} attachments.`);
      else set([...files, file]);
    }
  };
  return { element, add, set, files: () => files };
}

/**
 * upload stores files in a session, one at a time.
 * @param {string} session
 * @param {File[]} files
 */
export async function upload(session, files) {
  /** @type {Attachment[]} */
  const stored = [];
  for (const file of files) stored.push(await api("POST", at(session, `/attachments?name=${encodeURIComponent(file.name)}`), file));
  return stored;
}

/**
 * @param {object} options
 * @param {string} options.draft names where unsent text is kept
 * @param {(text: string, files: File[]) => Promise<void>} options.submit if it throws, the text and files come back
 * @param {HTMLElement} options.tools goes at the foot of the box
 * @param {HTMLElement} [options.action] goes beside Send
 * @param {() => Command[]} [options.commands] the agent's own
 */
export function composer({ draft, submit, tools, action, commands = () => [] }) {
  const key = `belay.draft.${me.user}.${draft}`;
  const text = h("textarea", { rows: 1, "aria-label": "Message", "aria-controls": "commands", dir: "auto" });
  const menu = commandMenu(text, commands), attached = tray();
  /** @type {HTMLInputElement} */
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => (attached.add(picker.files ?? []), (picker.value = "")) });
  const send = h("button", { class: "primary square send", "aria-label": "Send", title: "Send (Enter)" }, icon("up"));

  const edited = () => {
    // The box keeps its size while the text is measured, or what is above would scroll to fill the room.
    element.style.minHeight = `${element.offsetHeight}px`;
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
    element.style.minHeight = "";
    try {
      sessionStorage.setItem(key, text.value);
    } catch {
      sessionStorage.removeItem(key); // too large to keep
    }
  };
  /** put adds text before whatever has been typed since. @param {string} more */
  const put = (more) => {
    text.value = [more, text.value].filter(Boolean).join("\n");
    text.dispatchEvent(new Event("input"));
  };
  // The box is emptied before anything is awaited, so a second click finds nothing to send.
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const typed = text.value, files = attached.files();
    if ((!typed.trim() && !files.length) || send.ariaBusy) return;
    text.value = "";
    put("");
    attached.set([]);
    send.ariaBusy = "true";
    await submit(typed, files).catch((error) => (toast(error), put(typed), attached.add(files)));
    send.ariaBusy = null;
  };
  const take = (/** @type {Event} */ event, /** @type {DataTransfer | null} */ data) => {
    if (!data?.files.length) return;
    event.preventDefault();
    attached.add(data.files);
  };
  const element = h("form", { class: "composer", onsubmit, ondragover: (event) => event.preventDefault(), ondrop: (event) => take(event, event.dataTransfer) },
    menu.element, attached.element, text,
    h("div", { class: "foot" },
      may("driver") && button({ class: "quiet square", "aria-label": "Attach images or files", title: "Attach images or files" }, () => picker.click(), icon("image")),
      picker, tools, action, send),
  );
  text.addEventListener("input", edited);
  text.addEventListener("paste", (event) => event.clipboardData?.getData("text/plain") || take(event, event.clipboardData));
  text.addEventListener("keydown", (event) => {
    if (event.isComposing || event.shiftKey) return;
    if (menu.key(event.key)) return event.preventDefault();
    // A phone's keys have no Shift and Enter, so there Enter starts a line.
    if (event.key !== "Enter" || (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    element.requestSubmit();
  });
  text.value = sessionStorage.getItem(key) ?? "";
  queueMicrotask(() => {
    edited();
    if (!matchMedia("(pointer: coarse)").matches) text.focus();
  });
  return { element, text, put };
}
