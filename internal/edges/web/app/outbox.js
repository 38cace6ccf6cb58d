// Sending messages, each session's in the order written. A message gets its input id once,
// so no retry, reload or second tab can make a second turn.

import { api, at, bus, control, newID, passing, Problem, rest } from "./api.js";
import { commandIn } from "./commands.js";
import { toast } from "./dom.js";
import { draftOf } from "./drafts.js";
import { readFile } from "./files.js";
import { add, announce, changes, dismiss, endedElsewhere, forget, lettersOf, load, update } from "./letters.js";
import { upload } from "./upload.js";

/** @import {Content} from "./drafts.js" */
/** @import {Letter} from "./letters.js" */
/** @import {Gate} from "./types.js" */

export { changes };

/** The sessions whose letters are being sent. @type {Set<string>} */
const busy = new Set();
/** @type {WeakMap<Letter, AbortController>} */
const uploads = new WeakMap();

/** @param {Letter} letter */
const unsent = (letter) => ["sending", "uploading", "offline", "behind"].includes(letter.state);

/** @param {string} session */
const showing = (session) => location.hash.startsWith(`#/s/${session}`);

/**
 * @param {string} session
 * @param {Content} content
 * @param {Gate[]} gates
 * @returns {Letter}
 */
function write(session, { text, files }, gates) {
  return {
    session,
    written: Date.now(),
    body: { input_id: newID(), text, attachments: [], gates },
    files,
    state: files.length ? "uploading" : "sending",
    command: Boolean(commandIn(text)),
    posted: false,
  };
}

/**
 * @param {string} session
 * @param {Content} content
 * @param {Gate[]} gates those that were on the page when it was begun
 */
export function send(session, content, gates) {
  for (const letter of lettersOf(session)) {
    if (letter.state === "answered") dismiss(letter);
  }
  add(write(session, content, gates));
  work(session);
}

/**
 * keepUnsent shows words that were typed and went nowhere, until their writer edits or dismisses them.
 * @param {string} session
 * @param {string} text
 * @param {string} why
 */
export function keepUnsent(session, text, why) {
  add({ ...write(session, { text, files: [] }, []), state: "failed", note: why });
}

/**
 * repeatsWaiting reports whether content is the same as the last message, and that is still waiting for the edge.
 * @param {string} session
 * @param {Content} content
 */
export function repeatsWaiting(session, { text, files }) {
  const last = lettersOf(session).findLast(unsent);
  return last?.state === "offline" && last.body.text === text && !last.files.length && !files.length;
}

/**
 * sendNow ends a letter's wait.
 * @param {Letter} letter
 */
export function sendNow(letter) {
  if (letter.state === "held") update(letter, { state: "sending" });
  work(letter.session);
}

/**
 * cancel stops a letter from being sent.
 * @param {Letter} letter
 */
export function cancel(letter) {
  const mayHaveArrived = letter.posted && (unsent(letter) || letter.state === "held");
  update(letter, { state: "cancelled" });
  uploads.get(letter)?.abort();
  if (!mayHaveArrived) dismiss(letter);
  work(letter.session);
}

/**
 * takeBack cancels a letter, and puts its text and files in a message box.
 * @param {Letter} letter
 * @param {string} draft
 */
export function takeBack(letter, draft) {
  const { files } = letter;
  letter.files = [];
  draftOf(draft).restore({ text: letter.body.text, files });
  cancel(letter);
}

/**
 * expireHints drops advice on how to answer gates that have all closed. Words that went with it stay.
 * @param {string} session
 * @param {Gate[]} open
 */
export function expireHints(session, open) {
  const isOpen = (/** @type {Gate} */ gate) => open.some((other) => other.id === gate.id);
  for (const letter of lettersOf(session)) {
    if (!letter.hint || letter.body.gates.some(isOpen)) continue;
    const saysMore = letter.state === "failed" && /\S\s+\S/.test(letter.body.text);
    if (saysMore) update(letter, { hint: false, note: "This answer was not sent, and its request has closed." });
    else dismiss(letter);
  }
}

/** resume sends what an earlier page could not. */
export function resume() {
  for (const letter of load()) {
    // An owner may yet refuse it. Sent again under its id, it gives the receipt.
    if (letter.state === "stored") update(letter, { state: "sending" });
    else if (unsent(letter) && letter.command) update(letter, { state: "held" });
    // The loop looks only after this one has ended, and so finds every command held.
    queueMicrotask(() => work(letter.session));
  }
}

/**
 * work sends a session's letters until none is left. If it is at that already, it ends any wait.
 * @param {string} session
 */
async function work(session) {
  if (busy.has(session)) return void changes.dispatchEvent(new Event("retry"));
  busy.add(session);
  let delay = 300;
  for (let letter = nextOf(session); letter; letter = nextOf(session)) {
    const recalling = letter.state === "cancelled";
    try {
      await (recalling ? recall(letter) : post(letter));
      delay = 300;
    } catch (error) {
      if (!recalling && !unsent(letter)) continue; // it was cancelled meanwhile
      if (!passing(error)) {
        fail(letter, /** @type {Problem} */ (error));
        continue;
      }
      holdBack(session);
      const asked = error instanceof Problem ? error.retryAfter * 1000 * (1 + Math.random()) : 0;
      await rest(Math.max(delay, asked), [changes, "retry"]);
      delay = Math.min(2 * delay, 4000);
    }
  }
  for (const letter of lettersOf(session).filter(unsent)) update(letter, { state: "behind" });
  busy.delete(session);
}

/**
 * nextOf is the letter to deal with now. None passes a command that is held, since it was written for the session
 * as that command leaves it.
 * @param {string} session
 */
function nextOf(session) {
  const letters = lettersOf(session);
  const first = letters.find((letter) => unsent(letter) || ["held", "cancelled"].includes(letter.state));
  return first?.state === "held" ? letters.find((letter) => letter.state === "cancelled") : first;
}

/**
 * holdBack is for when the edge cannot be reached. A command means the session as it is now, so it does not wait.
 * @param {string} session
 */
function holdBack(session) {
  for (const letter of lettersOf(session)) {
    if (unsent(letter) && letter.state !== "offline") update(letter, { state: letter.command ? "held" : "offline" });
  }
}

/**
 * @param {Letter} letter
 * @param {Problem} problem
 */
function fail(letter, { code, message }) {
  const hint = letter.body.gates.length > 0 && !letter.command && (code === "ambiguous" || code === "invalid");
  update(letter, { state: "failed", note: message, hint });
  if (!showing(letter.session)) toast(`A message to another session was not sent, and is kept there. ${message}`);
}

/** @param {Letter} letter */
async function post(letter) {
  if (endedElsewhere(letter)) return forget(letter);
  await uploadFiles(letter);
  if (!unsent(letter)) return;
  if (endedElsewhere(letter)) return forget(letter);
  if (!letter.posted) update(letter, { posted: true });
  const outcome = await api("POST", at(letter.session, "/messages"), letter.body);
  if (!unsent(letter)) return;
  letter.state = "stored";
  conclude(letter, outcome).catch((error) => fail(letter, error));
}

/** @param {Letter} letter */
async function uploadFiles(letter) {
  const { session, files, body } = letter;
  const cancelled = new AbortController();
  uploads.set(letter, cancelled);
  const progress = (/** @type {number} */ fraction) => {
    letter.progress = (body.attachments.length + fraction) / files.length;
    if (letter.state === "offline") update(letter, { state: "uploading" });
    else announce();
  };
  for (const ref of files.slice(body.attachments.length)) {
    const file = await readFile(ref);
    // A file that has changed on the disk cannot be read, and sending it would look like a broken network.
    const readable = await file?.slice(0, 1).arrayBuffer().catch(() => null);
    if (!file || !readable) throw new Problem("file_gone", `${ref.name} can no longer be read. Attach it again.`);
    if (!unsent(letter)) return;
    body.attachments.push(await upload(session, file, progress, cancelled.signal));
  }
}

/**
 * conclude follows a letter that the edge has taken, until an owner has decided on it.
 * @param {Letter} letter
 * @param {{receipt?: any, reply?: string, attach?: string, attachments_unused?: boolean}} outcome
 */
async function conclude(letter, { receipt, reply, attach, attachments_unused: unused }) {
  const { session, body } = letter;
  const next = attach && showing(session) ? attach : session;
  if (unused) {
    draftOf(next).restore({ text: "", files: letter.files });
    letter.files = [];
    toast("That command takes no attachments, so they are back in the message box.");
  }
  if (next !== session) location.hash = `#/s/${next}`;
  while (receipt?.status === "accepted") {
    update(letter, { state: "stored" });
    try {
      receipt = await api("GET", at(session, `/receipts/${body.input_id}?until=decided&wait=20s`));
    } catch (error) {
      if (!passing(error)) throw error;
      await rest(1000);
    }
  }
  bus.dispatchEvent(new Event("sessions"));
  if (receipt?.outcome === "refused") throw new Problem("refused", `Refused: ${receipt.reason}`);
  if (receipt?.kind === "answer") changes.dispatchEvent(new CustomEvent("answered", { detail: body.gates }));
  if (reply) return update(letter, { state: "answered", note: reply, hint: !letter.command });
  if (!receipt || receipt.kind === "answer") return dismiss(letter);
  // It stays a moment longer, so that it does not blink out before the session shows it.
  update(letter, { state: "queued" });
  setTimeout(() => dismiss(letter), 2000);
}

/**
 * recall deals with a cancelled letter that may have arrived, though its answer did not.
 * @param {Letter} letter
 */
async function recall(letter) {
  try {
    const receipt = await api("GET", at(letter.session, `/receipts/${letter.body.input_id}`));
    if (receipt.status === "accepted" || receipt.status === "queued") {
      await control(letter.session, { kind: "cancel", target: receipt.admission_id });
    } else if (receipt.outcome !== "cancelled") {
      toast("A message that you cancelled had already reached Belay, so it was acted on.");
    }
  } catch (error) {
    if (passing(error)) throw error;
    if (/** @type {Problem} */ (error).code !== "not_found") toast(error);
  }
  dismiss(letter);
}
