// A session's message box, and the messages that have left it.

import { composer } from "./composer.js";
import { toast } from "./dom.js";
import { newSession } from "./drafts.js";
import { changes, repeatsWaiting, send, takeBack } from "./outbox.js";
import { letters } from "./pending.js";
import { seenCards } from "./seen.js";

/** @import {Content} from "./drafts.js" */
/** @import {Letter} from "./letters.js" */
/** @import {Head} from "./types.js" */

/**
 * @param {object} options
 * @param {HTMLElement} options.page
 * @param {string} options.session
 * @param {() => Head | undefined} options.head
 * @param {HTMLElement} options.tools
 * @param {HTMLElement} options.action
 * @param {() => void} options.sent
 * @param {AbortSignal} options.left
 */
export function messageBox({ page, session, head, tools, action, sent, left }) {
  const seen = seenCards();
  const commands = () => head()?.offers.commands ?? [];
  const box = composer({ page, draft: session, tools, action, commands, submit });
  let warnedOf = "";

  /** @param {Content} content */
  function submit(content) {
    // Someone who sees no reply types the message again, and rarely wants it done twice.
    if (repeatsWaiting(session, content) && warnedOf !== content.text) {
      warnedOf = content.text;
      toast("That message is already waiting. To have it run twice, send it once more.");
      return false;
    }
    warnedOf = "";
    send(session, content, seen.cards());
    sent();
    return true;
  }

  /** @param {Letter} letter */
  function edit(letter) {
    if (head()?.deleted) {
      takeBack(letter, newSession);
      location.hash = "#/";
    } else {
      takeBack(letter, session);
      box.text.focus();
    }
  }

  box.text.addEventListener("input", () => seen.typed(box.text.value));
  page.addEventListener("click", ({ target }) => {
    const pressed = target instanceof Element ? target.closest("button") : null;
    seen.answered(pressed?.closest("[data-gate]")?.getAttribute("data-gate"));
  });
  changes.addEventListener("answered", (event) => {
    for (const gate of /** @type {CustomEvent} */ (event).detail) seen.answered(gate.id);
  }, { signal: left });
  return { ...box, letters: letters(edit), showGates: seen.show };
}
