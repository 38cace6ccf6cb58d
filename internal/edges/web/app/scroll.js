// Where a conversation is scrolled to. The page follows its end until the reader scrolls away. A card
// that is taller than the view is followed only to its top, so that a plan is read from its start.

import { button, fill } from "./dom.js";
import { icon } from "./icons.js";

/** The room left above something that is scrolled to, in pixels. */
const margin = 12;

/**
 * @param {HTMLElement} scroller
 * @param {HTMLElement} content
 * @param {AbortSignal} left
 */
export function follower(scroller, content, left) {
  let following = true;
  /** Where the page or the reader last left it. */
  let last = 0;
  /** The card that was shown last, which the reader has taken over if `begun`. @type {Element | null} */
  let card = null;
  let begun = false;
  const jump = button({ class: "square jump", hidden: true }, onJump);

  const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
  const topOf = (/** @type {Element} */ element) =>
    element.getBoundingClientRect().top - scroller.getBoundingClientRect().top - margin;
  const cardIsBelow = () => card !== null && topOf(card) > scroller.clientHeight - 4 * margin;

  function place() {
    scroller.scrollTop = scroller.scrollHeight;
    if (card && !begun) scroller.scrollTop += Math.min(topOf(card), 0);
    last = scroller.scrollTop;
  }

  function showJump() {
    const label = cardIsBelow() ? "A request is waiting" : "Go to the end";
    jump.hidden = atEnd() && !cardIsBelow();
    if (jump.ariaLabel === label) return;
    jump.ariaLabel = label;
    jump.classList.toggle("urgent", cardIsBelow());
    fill(jump, icon("down"), cardIsBelow() && label);
  }

  /** noteScroll learns what the reader has done. Content that shrinks moves the view too, but only to the end. */
  function noteScroll() {
    const moved = scroller.scrollTop - last;
    last = scroller.scrollTop;
    if (Math.abs(moved) < 1) return;
    if (card && !cardIsBelow() && (moved > 0 || !atEnd())) begun = true;
    following = atEnd() || (following && moved > 0 && !card);
  }

  /** keep is for after the content has changed. */
  function keep() {
    noteScroll(); // the scroll event comes a frame late, so the reader may have moved already
    const first = content.querySelector(".gate:not([inert]), .lost");
    if (first !== card) begun = false;
    card = first;
    if (following) place();
    showJump();
  }

  function follow() {
    noteScroll();
    following = true;
    keep();
  }

  function toEnd() {
    keep();
    begun = true;
    follow();
  }

  function onJump() {
    if (!cardIsBelow()) return toEnd();
    begun = false;
    follow();
  }

  /** @param {Element} element */
  function showTop(element) {
    scroller.scrollTop += topOf(element);
    last = scroller.scrollTop;
    following = atEnd();
    showJump();
  }

  scroller.addEventListener("scroll", () => {
    noteScroll();
    showJump();
  }, { passive: true });
  // Opening a fold is a wish to read it, not to be carried past it.
  scroller.addEventListener("click", ({ target }) => {
    const opens = target instanceof Element && target.closest("details:not([open]) > summary");
    if (opens && scroller.scrollHeight > scroller.clientHeight) following = false;
  });
  // A phone's keyboard shrinks the view, and must not push the field out of it.
  content.addEventListener("focusin", ({ target }) => {
    if (target instanceof Node && card?.contains(target)) begun = true;
  });
  const sizes = new ResizeObserver(keep);
  sizes.observe(content);
  sizes.observe(scroller);
  left.addEventListener("abort", () => sizes.disconnect());
  return { jump, keep, follow, toEnd, showTop };
}
