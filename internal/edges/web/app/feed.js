// Hearing that the list of sessions, or what waits, may have changed.
//
// A browser allows only six connections to a host, so its tabs share one feed. The
// leader reads it and tells the others, and when it closes or falls silent another
// takes over. Web Locks would be simpler, but pages served without TLS lack them.

import { bus, newID, problemOf, request, rest } from "./api.js";

/** @typedef {{type: "hello" | "bye"} | {type: "state", leader: string, online: boolean, changed: boolean}} Message */

/** The edge sends something every ten seconds, so a connection or a leader this quiet is dead. */
const silence = 25_000;
/** How long a tab waits to hear from a leader before it leads. */
const election = 150;
/** The bus is told at most this often. */
const spacing = 300;

const id = newID();
const tabs = new BroadcastChannel("belay.feed");
/** It is set while this tab leads. @type {AbortController | undefined} */
let leading;
let online = true;
let takeover = 0;
let cooling = false;
let owed = false;

/** announce tells the bus at once, or else as soon as it may. */
function announce() {
  owed = cooling;
  if (cooling) return;
  cooling = true;
  setTimeout(() => {
    cooling = false;
    if (owed) announce();
  }, spacing);
  bus.dispatchEvent(new Event("sessions"));
}

/** @param {boolean} up @param {boolean} changed */
function show(up, changed) {
  online = up;
  document.body.classList.toggle("offline", !up);
  if (changed) announce();
}

/** share is show for every tab. @param {boolean} up @param {boolean} changed */
function share(up, changed) {
  show(up, changed);
  tabs.postMessage({ type: "state", leader: id, online: up, changed });
}

/**
 * read follows one connection to its end. Each begins with a reset, so none needs a cursor.
 * @param {AbortSignal} signal
 * @param {(changed: boolean) => void} heard
 */
async function read(signal, heard) {
  const response = await request("/feed", { signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (;;) {
    const { value, done } = await reader.read();
    if (done) return;
    const events = (text + value).split("\n\n");
    text = events.pop() ?? "";
    const problem = events.find((event) => event.startsWith("event: problem\n"));
    if (problem) throw problemOf(JSON.parse(problem.slice(problem.indexOf("{"))));
    heard(events.some((event) => event.startsWith("id: ") || event.startsWith("event: reviews\n")));
  }
}

/** @param {AbortSignal} deposed */
async function lead(deposed) {
  let delay = 200;
  while (!deposed.aborted) {
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    let timer = setTimeout(drop, silence);
    addEventListener("offline", drop, { signal: attempt.signal });
    deposed.addEventListener("abort", drop, { signal: attempt.signal });
    let reached = false;
    let worked = false;
    try {
      await read(attempt.signal, (changed) => {
        clearTimeout(timer);
        timer = setTimeout(drop, silence);
        reached = true;
        worked ||= changed;
        share(true, changed);
      });
    } catch {
      // The next try may do better, and problemOf has told the page of a sign-out.
    }
    clearTimeout(timer);
    drop();
    if (deposed.aborted) return;
    // An edge that answers but has no feed still has lists, so each try stands in for a poll.
    share(reached, reached && !worked);
    delay = worked ? 200 : Math.min(2 * delay, 2000);
    await rest(delay * (0.5 + Math.random()));
  }
}

/** leadAfter has this tab take over, unless it hears from a leader first. @param {number} milliseconds */
function leadAfter(milliseconds) {
  leading?.abort();
  leading = undefined;
  clearTimeout(takeover);
  takeover = setTimeout(() => {
    leading = new AbortController();
    lead(leading.signal);
  }, milliseconds);
}

/** @param {MessageEvent<Message>} event */
function hear({ data }) {
  if (data.type !== "state") {
    if (leading) share(online, false);
    else if (data.type === "bye") leadAfter(election * Math.random());
    return;
  }
  // Of two leaders, the one with the lesser id stays.
  if (leading && id < data.leader) return share(online, data.changed);
  leadAfter(silence);
  show(data.online, data.changed);
}

function join() {
  tabs.onmessage = hear;
  tabs.postMessage({ type: "hello" });
  leadAfter(election);
}

/** leave also serves a page that is frozen, or kept for the Back button. */
function leave() {
  tabs.onmessage = null;
  clearTimeout(takeover);
  if (leading) tabs.postMessage({ type: "bye" });
  leading?.abort();
  leading = undefined;
}

/**
 * watchSessions follows the feed for as long as the tab is open. It has the bus say
 * "sessions" after each change, and gives the body the class offline while Belay
 * cannot be reached. Call it once.
 */
export function watchSessions() {
  const rejoin = () => {
    join();
    announce();
  };
  addEventListener("pagehide", leave);
  addEventListener("pageshow", (event) => event.persisted && rejoin());
  document.addEventListener("freeze", leave);
  document.addEventListener("resume", rejoin);
  join();
}
