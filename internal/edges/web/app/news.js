// What waits for this person, and what has happened that they have not read.
// The sidebar, the tab's title and the first page all show it.

import { api, at, bus, may } from "./api.js";
import { keepFresh, refresh } from "./fresh.js";
import { dismiss } from "./push.js";
import { setCount } from "./title.js";

/** @import {Summary, Waiting} from "./types.js" */

/** news is as last read. The bus says "news" after each read. */
export const news = {
  loaded: false,
  /** The gates and lost turns that this person can settle. @type {Waiting[]} */
  waiting: [],
  moreWaiting: false,
  /** @type {Summary[]} */
  unread: [],
  moreUnread: false,
  /** Their sessions that are not at rest. @type {Summary[]} */
  active: [],
};

/** waitingCount counts cards: each gate, and each lost turn. */
export const waitingCount = () => news.waiting.reduce((sum, item) => sum + Math.max(item.gates.length, 1), 0);

/** wanted lists the sessions that call for attention. */
const wanted = () => [...news.waiting.map((item) => item.session.id), ...news.unread.map((session) => session.id)];

async function read() {
  const [waiting, overview] = await Promise.all([
    may("driver") ? api("GET", "/waiting") : { sessions: [] },
    api("GET", "/overview"),
  ]);
  const before = wanted();
  news.loaded = true;
  news.waiting = waiting.sessions;
  news.moreWaiting = Boolean(waiting.more);
  news.unread = overview.unread;
  news.moreUnread = Boolean(overview.more);
  news.active = overview.active;

  const now = new Set(wanted());
  for (const session of before) {
    if (!now.has(session)) dismiss(session);
  }
  setCount(waitingCount() + news.unread.length, news.moreWaiting || news.moreUnread);
  bus.dispatchEvent(new Event("news"));
}

export function watchNews() {
  keepFresh(read);
}

/** markRead names the turn that was shown, so that a later ending stays unread. @param {Summary} session */
export async function markRead(session) {
  await api("POST", at(session.id, "/read"), { turn: session.turns });
  refresh();
}
