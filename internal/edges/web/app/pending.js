// What comes after the last turn: the session's queue, and this person's messages on their way.

import { control, may } from "./api.js";
import { button, h, keyed } from "./dom.js";
import { icon } from "./icons.js";
import { dismiss } from "./letters.js";
import { cancel, sendNow } from "./outbox.js";
import { bubble } from "./parts.js";
import { steadyButton } from "./steady.js";
import { who } from "./words.js";

/** @import {Letter} from "./letters.js" */
/** @import {Input} from "./types.js" */

/**
 * @param {string} session
 * @param {Input} input
 */
function queueRow(session, input) {
  const names = (input.attachments ?? []).map((file) => file.name || "a file").join(", ");
  const label = [input.text, names].filter(Boolean).join(" · ") || `/${input.kind}`;
  const attributes = { class: "quiet square", "aria-label": `Cancel: ${label}`, title: "Cancel" };
  const withdraw = () => control(session, { kind: "cancel", target: input.id });
  return h("li", {},
    h("span", { class: "tag" }, "Queued"),
    names && icon("image"),
    h("span", { class: "label", dir: "auto" }, label),
    h("span", { class: "aside" }, who(input.by)),
    may("driver") && steadyButton(attributes, withdraw, icon("close")),
  );
}

/** @param {string} session */
export function queue(session) {
  const element = h("ol", { class: "queue", "aria-label": "Queued prompts", tabindex: 0 });
  const show = keyed(element, (/** @type {Input} */ input) => input.id, (input) => queueRow(session, input));
  return { element, show };
}

/** @type {Partial<Record<Letter["state"], string>>} */
const states = {
  sending: "Sending…",
  uploading: "Uploading…",
  offline: "Not sent yet. It goes when Belay is back.",
  held: "Belay could not be reached, and a command is never sent later by itself.",
  behind: "Not sent yet. It goes once you send or cancel the command above.",
  stored: "Stored. Waiting for an owner…",
  queued: "Sent",
};

/**
 * advice sets off the words to type, which Belay's hints put in backticks.
 * @param {string} text
 */
const advice = (text) => text.split(/`([^`\n]+)`/).map((piece, i) => (i % 2 ? h("code", {}, piece) : piece));

/**
 * replyCard shows what Belay said to something typed.
 * @param {string} typed
 * @param {HTMLElement} reply
 * @param {() => void} close
 */
export function replyCard(typed, reply, close) {
  return h("section", { class: "card answer" },
    h("header", {},
      h("code", { class: "subject" }, typed.slice(0, 80)),
      h("span", { class: "aside" }, "Only you see this"),
      button({ class: "quiet square", "aria-label": "Dismiss" }, close, icon("close"))),
    reply);
}

/**
 * @param {Letter} letter
 * @param {(letter: Letter) => void} edit
 */
function letterView(letter, edit) {
  const { state, body, files, note = "" } = letter;
  if (state === "answered") {
    const reply = letter.hint ? h("p", {}, ...advice(note)) : h("pre", {}, note);
    return replyCard(body.text, reply, () => dismiss(letter));
  }
  const waits = state === "offline" || state === "held";
  const mayCancel = waits || ["behind", "uploading", "failed"].includes(state);
  const chips = files.map((file) => h("span", { class: "chip" }, icon("read"), file.name));
  const buttons = mayCancel && h("div", { class: "pair" },
    waits && button({ class: "quiet resend" }, () => sendNow(letter), "Send now"),
    button({ class: "quiet edit" }, () => edit(letter), "Edit"),
    // This throws the text away.
    steadyButton({ class: "quiet cancel" }, () => cancel(letter), state === "failed" ? "Dismiss" : "Cancel"));
  return h("div", { class: "prompt letter", "data-state": state, "data-input": body.input_id },
    body.text && bubble(body.text.slice(0, 4000)),
    h("div", { class: "files" }, ...chips),
    h("div", { class: "byline" },
      state === "uploading" && h("progress", { "aria-label": "Uploaded" }),
      h("span", { class: "note" }, ...advice(states[state] ?? note)),
      buttons),
  );
}

/** @param {(letter: Letter) => void} edit puts a letter back in a message box */
export function letters(edit) {
  const element = h("div", { class: "letters", "aria-live": "polite" });
  const key = (/** @type {Letter} */ letter) => [letter.body.input_id, letter.state, letter.note].join(" ");
  const showAll = keyed(element, key, (letter) => letterView(letter, edit));
  return {
    element,
    /** @param {Letter[]} list */
    show(list) {
      showAll(list.filter((letter) => letter.state !== "cancelled"));
      for (const { body, progress } of list) {
        element.querySelector(`[data-input="${body.input_id}"] progress`)?.setAttribute("value", String(progress ?? 0));
      }
    },
  };
}
