// Buttons that give a verdict or destroy something. Other people and agents change the page too, so a press
// that was meant for one button can land on another that has just taken its place. Such a button therefore
// takes no press, by pointer, finger or key, until it has been in one place for long enough to be seen there.

import { button, toast } from "./dom.js";

/** @import {Child} from "./dom.js" */
/**
 * @typedef {object} Watch
 * @property {() => unknown} subject what the button acts on
 * @property {unknown} [acting] the subject at the last look
 * @property {DOMRect} [place] where it came to rest in the window, if it is shown
 * @property {number} since when it came there
 * @property {string} [layout] its place in what scrolls, and the size of that
 * @property {number} reflowed when the layout last changed
 */

/** How long a button must be still, in milliseconds: more than it takes to see a change and hold back a press. */
const settling = 600;
/** A shift of this many pixels cannot put one button where another was. */
const slack = 8;

/** @type {WeakMap<Element, Watch>} */
const watches = new WeakMap();

/** @param {Element} element @param {DOMRect} box */
function layoutOf(element, box) {
  const scroller = element.closest(".scroller");
  if (!scroller) return `${box.x} ${box.y}`;
  return [box.x, box.y + scroller.scrollTop, scroller.scrollHeight, scroller.clientHeight].map(Math.round).join(" ");
}

/** look notes where a button is now, and reports whether it has settled. @param {Element} element */
function look(element) {
  const watch = /** @type {Watch} */ (watches.get(element));
  const now = performance.now();
  const box = element.getBoundingClientRect();
  const layout = layoutOf(element, box);
  if (layout !== watch.layout) watch.reflowed = now;
  watch.layout = layout;

  const was = watch.place;
  const shifted = !was || Math.abs(box.x - was.x) > slack || Math.abs(box.y - was.y) > slack;
  // With the layout unchanged, only the reader's own scrolling can have shifted it.
  const moved = shifted && now - watch.reflowed < settling;
  if (!was || moved || watch.subject() !== watch.acting) watch.since = now;
  if (shifted) watch.place = box;
  if (!box.width) watch.place = undefined;
  watch.acting = watch.subject();

  const settled = now - watch.since >= settling;
  if (element.ariaDisabled !== String(!settled)) element.ariaDisabled = String(!settled);
  return settled;
}

const buttons = () => [...document.querySelectorAll("button.steady")];

let lookUntil = 0;

/** wake looks at every button in each frame for a while, so that a still page costs nothing. */
function wake() {
  if (!lookUntil) requestAnimationFrame(frame);
  lookUntil = performance.now() + settling;
}

function frame() {
  const unsettled = buttons().filter((element) => !look(element) && watches.get(element)?.place);
  if (unsettled.length || performance.now() < lookUntil) requestAnimationFrame(frame);
  else lookUntil = 0;
}

const refuse = () => toast("That button had only just moved or appeared, so nothing was done. Check it, and press again.");

new MutationObserver(wake).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
for (const type of ["scroll", "load"]) document.addEventListener(type, wake, { capture: true, passive: true });
window.addEventListener("resize", wake);

// The pointer passes through a button that has not settled, so its parent gets the click.
document.addEventListener("click", ({ target, detail, clientX: x, clientY: y }) => {
  const missed = buttons().some((element) => {
    const box = element.getBoundingClientRect();
    return element.parentElement === target && x >= box.left && x < box.right && y >= box.top && y < box.bottom;
  });
  if (missed && detail === 1) refuse();
});

/**
 * steadyButton is a button that takes no press just after it has appeared or moved.
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {() => unknown} action
 * @param {...Child} children
 */
export function steadyButton(attributes, action, ...children) {
  const element = button({ ...attributes, "aria-disabled": "true" }, () => (look(element) ? action() : refuse()), ...children);
  element.classList.add("steady");
  watches.set(element, { subject: () => undefined, since: 0, reflowed: 0 });
  return element;
}

/**
 * actsOn makes a steady button count as new whenever its subject changes.
 * @param {HTMLButtonElement} element
 * @param {() => unknown} subject
 */
export function actsOn(element, subject) {
  /** @type {Watch} */ (watches.get(element)).subject = subject;
}
