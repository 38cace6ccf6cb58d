// What has been filled in on cards and not sent. It outlasts a visit to another page, and a reload.

import { keepUnsent } from "./outbox.js";
import { tabStore } from "./tabstore.js";

/** @import {Gate} from "./types.js" */
/** @typedef {(string | boolean)[]} Filled the text of each field, and whether each choice is picked */

/** @param {string} session */
const storeOf = (session) => tabStore(`cards/${session}`, /** @type {Record<string, Filled>} */ ({}));

/**
 * cardDraft fills in a card's inputs as they were left, and saves each change.
 * @param {string} session
 * @param {string} gate
 * @param {HTMLElement} card
 */
export function cardDraft(session, gate, card) {
  const store = storeOf(session);
  const inputs = [...card.querySelectorAll("input")];
  store.read()[gate]?.forEach((value, i) => {
    if (typeof value === "string") inputs[i].value = value;
    else inputs[i].checked = value;
  });
  const save = () => {
    const filled = inputs.map((input) => (input.type === "text" ? input.value : input.checked));
    store.write({ ...store.read(), [gate]: filled });
  };
  card.addEventListener("input", save);
  return { save, take: () => take(session, gate) };
}

/**
 * take forgets a card's draft, and returns the words that were in it.
 * @param {string} session
 * @param {string} gate
 */
function take(session, gate) {
  const store = storeOf(session);
  const { [gate]: filled = [], ...others } = store.read();
  store.write(others);
  return filled.filter((value) => typeof value === "string" && value.trim()).join("\n");
}

/**
 * rescueDrafts shows the words that were being typed on cards which have closed.
 * @param {string} session
 * @param {Gate[]} open
 */
export function rescueDrafts(session, open) {
  for (const id of Object.keys(storeOf(session).read())) {
    if (open.some((gate) => gate.id === id)) continue;
    const words = take(session, id);
    if (words) keepUnsent(session, words, `The request ${id} closed before you sent this.`);
  }
}
