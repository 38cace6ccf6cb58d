// What this person has sent that the session does not show yet. A message gets
// its input id once, and is kept in the browser until the edge has stored it, so
// no retry, reload or second tab can make a second turn.

import { api, at, bus, me, newID, passing, rest } from "./api.js";

/** @import {Attachment, Gate} from "./types.js" */
/**
 * @typedef {object} Letter
 * @property {string} session
 * @property {number} written
 * @property {{input_id: string, text: string, attachments: Attachment[], gates: Gate[]}} body
 * @property {"sending" | "offline" | "stored" | "queued" | "answered" | "failed"} state
 * @property {string} [note] a command's reply, a hint, or why it failed
 */

/** @type {Letter[]} */
let letters = [];
/** The last send of each session, so that messages arrive in the order written. @type {Map<string, Promise<unknown>>} */
const tails = new Map();

/** changes says "change" after each, "answered" with the gates that an answer was typed at, and "retry" to end a wait. */
export const changes = new EventTarget();

const prefix = () => `belay.outbox.${encodeURIComponent(me.user)}/`;

/** A command means the session as it is now, so it is never sent later without being asked. @param {Letter} letter */
const urgent = (letter) => letter.body.text.trimStart().startsWith("/");

/** @param {Letter} letter @param {Letter["state"]} state @param {string} [note] */
function set(letter, state, note) {
  Object.assign(letter, { state, note });
  const key = prefix() + letter.body.input_id;
  try {
    if (["sending", "offline", "failed"].includes(state) && !urgent(letter)) localStorage.setItem(key, JSON.stringify(letter));
    else localStorage.removeItem(key);
  } catch {
    // It is too large to keep, and lasts only as long as the tab.
  }
  changes.dispatchEvent(new Event("change"));
}

/** @param {string} session */
export const lettersOf = (session) => letters.filter((letter) => letter.session === session);

/** @param {Letter} letter */
export function dismiss(letter) {
  letters = letters.filter((other) => other !== letter);
  set(letter, "answered");
}

/** insist repeats a call until it is answered. @param {Letter} letter @param {() => Promise<any>} call */
async function insist(letter, call) {
  for (let delay = 300; ; delay = Math.min(2 * delay, 4000)) {
    try {
      return await call();
    } catch (error) {
      if (!passing(error) || (urgent(letter) && letter.state === "sending")) throw error;
      if (letter.state === "sending") set(letter, "offline");
      await rest(delay, [changes, "retry"]);
    }
  }
}

/** @param {Letter} letter */
async function deliver(letter) {
  const { session, body } = letter;
  set(letter, "sending");
  const sent = (tails.get(session) ?? Promise.resolve()).then(() => insist(letter, () => api("POST", at(session, "/messages"), body)));
  tails.set(session, sent.catch(() => {}));
  try {
    let { receipt, reply, attach } = await sent;
    if (attach && location.hash === `#/s/${session}`) location.hash = `#/s/${attach}`;
    while (receipt?.status === "accepted") {
      set(letter, "stored");
      receipt = await insist(letter, () => api("GET", at(session, `/receipts/${body.input_id}?until=decided&wait=20s`)));
    }
    bus.dispatchEvent(new Event("sessions"));
    if (receipt?.outcome === "refused") return set(letter, "failed", `Refused: ${receipt.reason}`);
    if (receipt?.kind === "answer") changes.dispatchEvent(new CustomEvent("answered", { detail: body.gates }));
    if (reply) return set(letter, "answered", reply);
    if (!receipt || receipt.kind === "answer") return dismiss(letter);
    // It stays a moment longer, so that it does not blink out before the session shows it.
    set(letter, "queued");
    setTimeout(() => dismiss(letter), 2000);
  } catch (error) {
    set(letter, "failed", /** @type {Error} */ (error).message);
  }
}

/**
 * @param {string} session
 * @param {string} text
 * @param {Attachment[]} attachments
 * @param {Gate[]} gates those that were on the page when it was begun
 */
export function send(session, text, attachments, gates) {
  const same = (/** @type {Letter} */ l) => l.body.text === text && JSON.stringify(l.body.attachments) === JSON.stringify(attachments);
  if (lettersOf(session).some((letter) => ["sending", "offline"].includes(letter.state) && same(letter))) return retry();
  for (const letter of lettersOf(session)) if (letter.state === "answered") dismiss(letter);
  /** @type {Letter} */
  const letter = { session, written: Date.now(), state: "sending", body: { input_id: newID(), text, attachments, gates } };
  letters.push(letter);
  deliver(letter);
}

export function retry() {
  changes.dispatchEvent(new Event("retry"));
}

/** resume sends what an earlier page could not. */
export function resume() {
  const kept = Object.keys(localStorage).filter((key) => key.startsWith(prefix())).map((key) => JSON.parse(localStorage[key]));
  for (const letter of kept.sort((a, b) => a.written - b.written)) {
    letters.push(letter);
    if (letter.state !== "failed") deliver(letter);
  }
  changes.dispatchEvent(new Event("change"));
}
