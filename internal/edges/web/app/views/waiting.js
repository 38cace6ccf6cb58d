// Everything that waits for this person, across sessions.

import { bus } from "../api.js";
import { gateCard, lostCard } from "../cards.js";
import { fill, h, keyed } from "../dom.js";
import { refresh } from "../fresh.js";
import { icon } from "../icons.js";
import { news } from "../news.js";
import { canCarryOn, expiredCard } from "../outcome.js";
import { addView, pageHeader, setTitle } from "../views.js";
import { titleOf, who } from "../words.js";

/** @import {Input, Summary} from "../types.js" */
/** @typedef {{key: string, session: Summary, input?: Input, review?: boolean, card: () => HTMLElement}} Item */

/** items lists each gate, lost turn and unread expiry. @returns {Item[]} */
function items() {
  /** @type {Item[]} */
  const all = [];
  for (const { session, input, gates, rights, leftovers, review } of news.waiting) {
    for (const view of gates) {
      const card = () => gateCard(session.id, view, session.workspace, rights);
      all.push({ key: `${session.id} ${view.gate.id} ${view.gate.expires}`, session, input, review, card });
    }
    if (gates.length === 0) {
      const card = () => lostCard(session.id, session.turns, leftovers, rights);
      all.push({ key: `${session.id} lost ${session.turns}`, session, input, card });
    }
  }
  for (const session of news.unread.filter(canCarryOn)) {
    all.push({ key: `${session.id} expired ${session.turns}`, session, card: () => expiredCard(session) });
  }
  return all;
}

/**
 * reviewEntry has all that a reviewer is given, since they cannot open the session.
 * @param {Summary} session
 * @param {Input} input
 * @param {HTMLElement} card
 */
function reviewEntry(session, input, card) {
  return h("article", { class: "wanted to-review" },
    h("b", { dir: "auto" }, `${input.by.user} needs a review`),
    h("p", { class: "aside" }, [session.name, session.agent, session.workspace].filter(Boolean).join(" · ")),
    h("blockquote", { dir: "auto", tabindex: 0, "aria-label": "The prompt" }, input.text),
    card,
  );
}

/** @param {Item} item */
function entry({ session, input, review, card }) {
  if (review && input) return reviewEntry(session, input, card());
  return h("article", { class: "wanted" },
    h("a", { href: `#/s/${session.id}`, dir: "auto" }, titleOf(session)),
    input && h("p", { class: "aside" }, `${who(input.by)}: ${input.text}`),
    card(),
  );
}

/** @param {HTMLElement} page @param {AbortSignal} left */
function waiting(page, left) {
  const list = h("div", { class: "column" });
  const show = keyed(list, (/** @type {Item} */ item) => item.key, entry);
  const more = h("p", { class: "column aside", hidden: true }, "There are more, which appear as these are settled.");
  const none = h("div", { class: "empty", hidden: true },
    icon("check"),
    h("h2", {}, "Nothing is waiting for you"),
    h("p", {}, "Permissions, questions and lost turns from all your sessions show up here, and so does whatever you are to review."),
  );
  /** New cards go at the end, so that none takes another's place under the pointer. @type {Map<string, number>} */
  const order = new Map();
  const rank = (/** @type {Item} */ item) => order.get(item.key) ?? 0;

  function draw() {
    const all = items();
    for (const { key } of all) {
      if (!order.has(key)) order.set(key, order.size);
    }
    show(all.sort((a, b) => rank(a) - rank(b)));
    more.hidden = !news.moreWaiting;
    none.hidden = !news.loaded || all.length > 0;
  }

  setTitle("Waiting for me");
  fill(page,
    pageHeader(h("div", { class: "titles" }, h("h1", {}, "Waiting for me"))),
    h("div", { class: "scroller" }, list, more, none),
  );
  bus.addEventListener("news", draw, { signal: left });
  refresh();
  draw();
}

addView({
  path: "/waiting",
  role: "driver",
  nav: { label: "Waiting for me", icon: "inbox" },
  mount: (page, _, left) => waiting(page, left),
});
