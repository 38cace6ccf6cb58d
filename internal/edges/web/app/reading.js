// What a session's page does for someone who has come back to it.

import { bus } from "./api.js";
import { h, keyed } from "./dom.js";
import { markRead, news } from "./news.js";
import { canCarryOn, expiredCard, outcomeOf } from "./outcome.js";

/** @import {Picture} from "./live.js" */
/** @import {Summary} from "./types.js" */

/** Someone who has not touched the page for this long may have walked away from it. */
const attention = 60_000;

/**
 * reading marks each ending as read once it is on a page that someone is at, goes to
 * the card that the address names, and offers to carry on after an expired request.
 * @param {HTMLElement} page
 * @param {AbortSignal} left
 * @param {(card: Element) => void} scrollTo
 */
export function reading(page, left, scrollTo) {
  const element = h("div");
  const showOffer = keyed(element, (/** @type {Summary} */ session) => String(session.turns), expiredCard);
  let wantedGate = new URLSearchParams(location.hash.split("?")[1]).get("gate");
  /** @type {Summary | undefined} */
  let shown;
  let marked = 0;
  let touched = Date.now();

  function mark() {
    const away = document.hidden || Date.now() - touched > attention;
    if (away || !shown || !outcomeOf(shown) || marked >= shown.turns) return;
    marked = shown.turns;
    markRead(shown).catch(() => (marked = 0)); // the next news tries again
  }

  function goToGate() {
    const card = [...page.querySelectorAll("[data-gate]")].find((e) => e.getAttribute("data-gate") === wantedGate);
    wantedGate = null;
    if (!(card instanceof HTMLElement)) return;
    card.tabIndex = -1;
    card.focus({ preventScroll: true });
    if (card.previousElementSibling) scrollTo(card); // the page opens at its first card by itself
  }

  function notePresence() {
    touched = Date.now();
    mark();
  }

  for (const type of ["visibilitychange", "keydown", "pointerdown", "pointermove", "wheel"]) {
    document.addEventListener(type, notePresence, { signal: left, passive: true });
  }
  bus.addEventListener("news", () => news.unread.some(({ id }) => id === shown?.id) && mark(), { signal: left });
  return {
    element,
    /** show follows the drawing of the picture. @param {Picture} picture */
    show({ head }) {
      shown = head;
      showOffer(canCarryOn(head) ? [head] : []);
      if (wantedGate) goToGate();
      mark();
    },
  };
}
