// What comes after the last turn: the session's queue, and this person's messages on their way.

import { control, may } from "./api.js";
import { button, h, keyed } from "./dom.js";
import { icon } from "./icons.js";
import { dismiss, retry } from "./outbox.js";
import { steadyButton } from "./steady.js";
import { who } from "./words.js";

/** @import {Letter} from "./outbox.js" */
/** @import {Input} from "./types.js" */

/** @param {string} session */
export function queue(session) {
  const element = h("ol", { class: "queue", "aria-label": "Queued prompts" });
  const show = keyed(element, (/** @type {Input} */ input) => input.id, (input) => h("li", {},
    h("span", { class: "tag" }, "Queued"),
    h("span", { class: "label", dir: "auto" }, input.text),
    h("span", { class: "aside" }, who(input.by)),
    may("driver") && steadyButton({ class: "quiet square", "aria-label": `Cancel: ${input.text}`, title: "Cancel" }, () => control(session, { kind: "cancel", target: input.id }), icon("close")),
  ));
  return { element, show };
}

/** @type {Partial<Record<Letter["state"], string>>} */
const states = { sending: "Sending…", offline: "Not sent yet. It goes when Belay is back.", stored: "Stored. Waiting for an owner…", queued: "Sent" };

/** @param {(text: string) => void} edit puts text back in the message box */
export function letters(edit) {
  const element = h("div", { class: "letters", "aria-live": "polite" });
  const show = keyed(element, (/** @type {Letter} */ l) => l.body.input_id + l.state, (letter) => {
    // Dismissing a message that failed throws its text away.
    const close = (letter.state === "failed" ? steadyButton : button)({ class: "quiet square", "aria-label": "Dismiss" }, () => dismiss(letter), icon("close"));
    if (letter.state === "answered") {
      return h("section", { class: "card answer" }, h("header", {}, h("code", { class: "subject" }, letter.body.text.slice(0, 80)), h("span", { class: "aside" }, "Only you see this"), close), h("pre", {}, letter.note));
    }
    return h("div", { class: "prompt letter", "data-state": letter.state },
      h("p", { class: "byline" },
        h("span", {}, states[letter.state] ?? letter.note),
        letter.state === "offline" && button({ class: "quiet resend" }, retry, "Send now"),
        letter.state === "failed" && button({ class: "quiet" }, () => (edit(letter.body.text), dismiss(letter)), "Edit"),
        letter.state === "failed" && close),
      h("div", { class: "bubble", dir: "auto" }, letter.body.text.slice(0, 4000) || "Attachments"));
  });
  return { element, show };
}
