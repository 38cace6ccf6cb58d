// Calling the edge. The cookie signs each request.

/** @import {BlobName, Me, Role} from "./types.js" */

/** Problem is a refusal, or a failure to reach the edge. */
export class Problem extends Error {
  /** retryAfter is how many seconds the edge asked for before another try, if it did. */
  retryAfter = 0;

  /** @param {string} code @param {string} detail */
  constructor(code, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.code = code;
  }
}

/** passing reports whether trying again may help. @param {unknown} error */
export const passing = (error) => !(error instanceof Problem) || ["unavailable", "user_changed"].includes(error.code);

/** bus carries signed-out, user-changed, and sessions when the list of them may have changed. */
export const bus = new EventTarget();

/** me is filled in before any view is shown. */
export const me = /** @type {Me} */ ({});

const roles = ["viewer", "driver", "approver", "admin"];

/** may only decides what to offer: the edge and the session decide what is allowed. @param {Role} role */
export const may = (role) => roles.indexOf(me.role) >= roles.indexOf(role);

/** newID makes an input id. randomUUID is missing from pages served without TLS. */
export const newID = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (b) => b.toString(16).padStart(2, "0")).join("");

/**
 * problemOf also notices that the browser is no longer signed in as the page shows.
 * @param {{code?: string, detail?: string}} body
 */
export function problemOf(body) {
  if (body.code === "unauthenticated" && me.user) bus.dispatchEvent(new Event("signed-out"));
  if (body.code === "user_changed") bus.dispatchEvent(new CustomEvent("user-changed", { detail: body.detail }));
  return new Problem(body.code ?? "unavailable", body.detail ?? "Belay cannot be reached.");
}

/**
 * shownUser has the edge refuse a request if the cookie has become another user's, or the role has changed.
 * @returns {Record<string, string>}
 */
export const shownUser = () => (me.user ? { "Belay-Shown-User": `${me.role} ${encodeURIComponent(me.user)}` } : {});

/**
 * refusalOf reads an answer that is not a success. It may be a proxy's.
 * @param {number} status
 * @param {{code?: string, detail?: string} | null} body
 * @param {string | null} retryAfter
 */
export function refusalOf(status, body, retryAfter) {
  const tooLarge = { code: "too_large", detail: "That is too large to send." };
  const problem = problemOf(body ?? (status === 413 ? tooLarge : {}));
  problem.retryAfter = Number(retryAfter) || 0;
  return problem;
}

/**
 * request throws a Problem unless the answer is a success.
 * @param {string} path
 * @param {RequestInit} init
 */
export async function request(path, init) {
  const headers = { ...shownUser(), ...init.headers };
  const response = await fetch("/v1" + path, { ...init, headers }).catch(() => null);
  if (!response) throw problemOf({});
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw refusalOf(response.status, body, response.headers.get("Retry-After"));
}

/**
 * api sends and reads JSON.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function api(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  const signal = AbortSignal.timeout(60_000);
  const response = await request(path, { method, headers, body: JSON.stringify(body), signal });
  return response.json().catch(() => Promise.reject(problemOf({})));
}

/** at is the path of a session, or of something in it. @param {string} session */
export const at = (session, rest = "") => `/sessions/${encodeURIComponent(session)}${rest}`;

/** @param {string} session @param {BlobName} blob */
export const blobURL = (session, blob) => "/v1" + at(session, `/blobs/${encodeURIComponent(blob.sha256)}?size=${blob.size}`);

/** The ids of controls that got no answer, by content, so that pressing again repeats the same command. @type {Map<string, string>} */
const inDoubt = new Map();

/**
 * control sends a command and waits for an owner's decision.
 * @param {string} session
 * @param {{kind: string} & Record<string, unknown>} command
 */
export async function control(session, command) {
  const content = session + JSON.stringify(command);
  // Settings can be changed back, so the same change twice is not a repeat.
  if (!inDoubt.has(content) || command.kind === "configure") inDoubt.set(content, newID());
  try {
    const receipt = await api("POST", at(session, "/commands?wait=10s"), { ...command, input_id: inDoubt.get(content) });
    if (receipt.status === "accepted") throw new Problem("unavailable", "That is stored, and will be done when an owner is running.");
    inDoubt.delete(content);
    bus.dispatchEvent(new Event("sessions"));
  } catch (error) {
    if (!passing(error)) inDoubt.delete(content);
    throw error;
  }
}

/**
 * configure changes settings, and asks first where the operator wants that.
 * @param {string} session
 * @param {Record<string, unknown>} change
 */
export async function configure(session, change) {
  try {
    await control(session, { kind: "configure", change });
  } catch (error) {
    if (!(error instanceof Problem) || error.code !== "confirmation_required") throw error;
    if (confirm(error.message)) await control(session, { kind: "configure", change, confirm: true });
  }
}

/**
 * rest waits for a time, or until the network or the tab comes back.
 * @param {number} milliseconds
 * @param {[EventTarget, string][]} wakers other events that end it
 * @returns {Promise<void>}
 */
export function rest(milliseconds, ...wakers) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const wake = () => {
      over.abort();
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    wakers.push([window, "online"], [document, "visibilitychange"]);
    for (const [target, type] of wakers) target.addEventListener(type, wake, { signal: over.signal });
  });
}
