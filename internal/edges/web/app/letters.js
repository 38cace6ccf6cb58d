// The messages that this person has sent and the session does not show yet. Until an
// owner has decided on one, the browser keeps it, for a reload and for other tabs.

import { me } from "./api.js";
import { toast } from "./dom.js";
import { dropFile } from "./files.js";

/** @import {FileRef} from "./files.js" */
/** @import {Attachment, Gate} from "./types.js" */
/**
 * @typedef {"sending" | "uploading" | "offline" | "behind" | "cancelled"} Underway the outbox has yet to deal with it
 * @typedef {object} Letter
 * @property {string} session
 * @property {number} written
 * @property {{input_id: string, text: string, attachments: Attachment[], gates: Gate[]}} body
 * @property {FileRef[]} files the first few may be in the body already, as attachments
 * @property {Underway | "stored" | "queued" | "answered" | "held" | "failed"} state
 *   A command is held if it could not go at once, and later letters are behind it.
 *   One is answered if it has a reply to show.
 * @property {string} [note] a command's reply, a hint, or why it failed
 * @property {boolean} [command] says that it is one of Belay's
 * @property {boolean} [posted] says that the edge may have it
 * @property {boolean} [hint] says that the note is advice on answering the body's gates
 * @property {number} [progress] of its uploads, from 0 to 1
 */

/** @type {Letter[]} */
let letters = [];
/** Those that are in the browser's storage. @type {WeakSet<Letter>} */
const saved = new WeakSet();
const savedStates = ["sending", "uploading", "offline", "behind", "cancelled", "held", "stored", "failed"];

/** changes says "change" after each, "answered" with the gates of a typed answer, and "retry" to end a wait. */
export const changes = new EventTarget();

const prefix = () => `belay.outbox.${encodeURIComponent(me.user)}/`;

/** @param {Letter} letter */
const keyOf = (letter) => prefix() + letter.body.input_id;

export const announce = () => changes.dispatchEvent(new Event("change"));

/** @param {string} session */
export const lettersOf = (session) => letters.filter((letter) => letter.session === session);

/** @param {Letter} letter */
export function add(letter) {
  letters.push(letter);
  update(letter, {});
}

/**
 * @param {Letter} letter
 * @param {Partial<Letter>} change
 */
export function update(letter, change) {
  Object.assign(letter, change);
  if (letters.includes(letter)) save(letter);
  announce();
}

/** @param {Letter} letter */
function save(letter) {
  saved.delete(letter);
  if (!savedStates.includes(letter.state)) return localStorage.removeItem(keyOf(letter));
  try {
    localStorage.setItem(keyOf(letter), JSON.stringify(letter));
    saved.add(letter);
  } catch {
    localStorage.removeItem(keyOf(letter));
    if (letter.state === "offline") toast("The browser has no room to save that message, so keep this tab open.");
  }
}

/**
 * forget takes a letter off this page.
 * @param {Letter} letter
 */
export function forget(letter) {
  letters = letters.filter((other) => other !== letter);
  announce();
}

/**
 * dismiss throws a letter away, with its files.
 * @param {Letter} letter
 */
export function dismiss(letter) {
  localStorage.removeItem(keyOf(letter));
  letter.files.forEach(dropFile);
  forget(letter);
}

/**
 * endedElsewhere reports whether another tab has sent or cancelled a letter.
 * @param {Letter} letter
 */
export function endedElsewhere(letter) {
  if (!saved.has(letter)) return false;
  const text = localStorage.getItem(keyOf(letter));
  return text === null || JSON.parse(text).state === "cancelled";
}

/** load takes up what earlier pages left, and returns it. */
export function load() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix()));
  /** @type {Letter[]} */
  const left = keys.map((key) => ({ files: [], posted: true, ...JSON.parse(localStorage[key]) }));
  left.sort((a, b) => a.written - b.written);
  left.forEach(add);
  return left;
}
