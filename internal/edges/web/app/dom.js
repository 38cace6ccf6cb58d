// Building DOM nodes. Text only ever becomes a text node: the page's security
// policy makes the browser refuse innerHTML.

/** @import {Tree} from "./types.js" */
/** @typedef {Node | string | false | null | undefined} Child */

/**
 * h makes an element. An attribute that begins with "on" is a listener, and one that is false or undefined is left out.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * fill replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter(/** @returns {child is Node | string} */ (child) => Boolean(child)));
  return element;
}

/**
 * arrange gives a parent just these children. Those that it has already stay put, and keep their focus and scrolling.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let at = parent.firstElementChild;
  for (const child of children) {
    if (child === at) at = at.nextElementSibling;
    else parent.insertBefore(child, at);
  }
}

/**
 * keyed returns a function that shows a list in parent, and makes an item's element again only when its key changes.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => string} key
 * @param {(item: T) => Element} make
 */
export function keyed(parent, key, make) {
  /** @type {Map<string, Element>} */
  let shown = new Map();
  return (/** @type {T[]} */ items) => {
    shown = new Map(items.map((item) => [key(item), shown.get(key(item)) ?? make(item)]));
    arrange(parent, [...shown.values()]);
  };
}

const tags = new Set([
  ..."a blockquote code del div em figcaption figure h2 h3 h4 h5 h6 hr li ol p pre span strong ul".split(" "),
  ..."table tbody td th thead tr".split(" "),
]);

/**
 * build makes the nodes of a tree that the edge has drawn.
 * @param {Tree} tree
 * @returns {Node}
 */
export function build(tree) {
  if (typeof tree === "string") return document.createTextNode(tree);
  const [tag, attribute, ...children] = tree;
  const element = document.createElement(tags.has(tag) ? tag : "span");
  if (element instanceof HTMLAnchorElement) {
    const link = { href: attribute, title: attribute, target: "_blank", rel: "noopener noreferrer" };
    if (/^(https?|mailto):/.test(attribute)) Object.assign(element, link);
  } else if (element instanceof HTMLOListElement) {
    element.start = Number(attribute);
  } else if (attribute) {
    element.className = attribute;
  }
  if (tag === "pre" || attribute === "table") element.tabIndex = 0; // so that the keyboard can scroll it
  for (const child of children) element.append(build(child));
  if (tag === "figure" && attribute === "code" && navigator.clipboard) {
    element.append(copyButton(() => element.querySelector("pre")?.textContent ?? ""));
  }
  return element;
}

/**
 * onEnter has Enter in a field press a button, unless that Enter ends composed text.
 * @param {HTMLElement} field
 * @param {() => void} press
 */
export function onEnter(field, press) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    press();
  });
}

/** @param {() => string} text */
export function copyButton(text) {
  const button = h("button", { type: "button", class: "copy", "aria-label": "Copy" });
  button.onclick = async () => {
    await navigator.clipboard.writeText(text());
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  };
  return button;
}

const toasts = h("div", { class: "toasts", role: "alert" });

/** toast shows an error or a message for a while. @param {unknown} what */
export function toast(what) {
  const item = h("p", {}, what instanceof Error ? what.message : String(what));
  (document.querySelector("dialog[open]") ?? document.body).append(toasts);
  toasts.append(item);
  setTimeout(() => item.remove(), 7000);
}

/**
 * button runs an action once at a time, and shows its failure. The second click of a double click does
 * nothing, because by then the button under the pointer may be another one.
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {() => unknown} action
 * @param {...Child} children
 */
export function button(attributes, action, ...children) {
  const element = h("button", { type: "button", ...attributes }, ...children);
  element.onclick = async (event) => {
    if (event.detail > 1 || element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(error);
    }
    element.ariaBusy = null;
  };
  return element;
}
