// The parts of a turn: replies, output, reasoning, tool calls, verdicts and notices.

import { blobURL } from "./api.js";
import { arrange, build, copyButton, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { size } from "./words.js";

/** @import {Attachment, BlobName, Part, Tree} from "./types.js" */
/** @typedef {{element: HTMLElement, show: (part: Part) => void}} PartView */

/**
 * @param {string} session
 * @param {Attachment} file
 */
export function attachment(session, file) {
  const href = blobURL(session, file.blob);
  if (/^image\/(png|jpeg|gif|webp)$/.test(file.media_type)) {
    const image = h("img", { src: href, alt: file.name || "An image", loading: "lazy" });
    return h("a", { class: "picture", href, target: "_blank" }, image);
  }
  const label = `${file.name || "A file"} · ${size(file.blob.size)}`;
  return h("a", { class: "chip", href, download: file.name || "attachment" }, icon("read"), label);
}

/**
 * @param {string} session
 * @param {BlobName | undefined} whole
 */
export function wholeLink(session, whole) {
  if (!whole) return undefined;
  const label = `This is only the start. Download the whole (${size(whole.size)})`;
  return h("a", { class: "whole", href: blobURL(session, whole), download: "whole.json" }, label);
}

/**
 * bubble holds a person's words. One that may have to scroll takes the keyboard's focus.
 * @param {...(Node | string)} words
 */
export function bubble(...words) {
  const element = h("div", { class: "bubble", dir: "auto" }, ...words);
  const text = element.textContent ?? "";
  if (text.length > 300 || text.split("\n").length > 8) element.tabIndex = 0;
  return element;
}

/**
 * painter keeps parent showing some blocks, and builds only those that are new.
 * @param {HTMLElement} parent
 */
function painter(parent) {
  /** @type {WeakMap<object, Element>} */
  const built = new WeakMap();
  const elementOf = (/** @type {Tree} */ block) => {
    if (typeof block === "string") return h("span", {}, block);
    const element = built.get(block) ?? /** @type {Element} */ (build(block));
    built.set(block, element);
    return element;
  };
  return (/** @type {Part} */ part) => arrange(parent, (part.blocks ?? []).map(elementOf));
}

/**
 * tally counts the lines that a call's diffs add and remove.
 * @param {Tree[]} blocks
 */
function tally(blocks) {
  const lines = blocks.flatMap((block) => (block[1] === "diff" ? block[3].slice(2) : []));
  if (!lines.length) return undefined;
  const count = (/** @type {string} */ kind) => lines.filter((line) => line[1] === kind).length;
  return h("span", { class: "tally" }, h("ins", {}, `+${count("added")}`), h("del", {}, `−${count("removed")}`));
}

/** @type {Record<string, string>} */
const callStates = { pending: "waiting", "in progress": "running", failed: "failed", denied: "denied" };

/**
 * fold is reasoning or a tool call. Its body is built only while it is open.
 * @param {string} session
 * @param {Part} part
 * @returns {PartView}
 */
function fold(session, part) {
  const isCall = part.kind === "tool";
  const summary = h("summary");
  const body = h("div", isCall ? { class: "call", tabindex: 0 } : { class: "prose" });
  const foot = h("div");
  const element = h("details", { class: `fold ${part.kind}` }, summary, body, foot);
  const paint = painter(body);

  function showBody() {
    if (!element.open) return;
    paint(part);
    fill(foot, wholeLink(session, part.whole));
  }

  element.addEventListener("toggle", showBody);
  return {
    element,
    show(next) {
      part = next;
      element.dataset.status = part.status ?? "";
      const state = callStates[part.status ?? ""];
      fill(summary,
        icon(isCall ? part.tool ?? "tool" : "think"),
        h("span", { class: "label" }, part.label),
        tally(part.blocks ?? []),
        state && h("span", { class: "state" }, state));
      showBody();
    },
  };
}

/** @returns {PartView} */
function reply() {
  const element = h("div", { class: "prose reply", dir: "auto" });
  return { element, show: painter(element) };
}

/**
 * output is what a command printed.
 * @returns {PartView}
 */
function output() {
  const text = h("pre", { class: "reply", tabindex: 0 });
  const copy = navigator.clipboard && copyButton(() => text.textContent ?? "");
  return { element: h("figure", { class: "output" }, text, copy), show: painter(text) };
}

/**
 * remark is any part that is a line or a picture.
 * @param {string} session
 * @param {string} kind
 * @returns {PartView}
 */
function remark(session, kind) {
  const element = h("div", { class: kind === "steer" ? "prompt" : `remark ${kind}` });
  return {
    element,
    show(part) {
      element.dataset.status = part.status ?? "";
      element.classList.toggle("beside", Boolean(part.beside));
      if (part.image) {
        fill(element, attachment(session, part.image));
      } else if (kind === "steer") {
        const byline = h("p", { class: "byline" }, h("b", {}, part.label), "added");
        fill(element, byline, bubble(...(part.blocks ?? []).map(build)), wholeLink(session, part.whole));
      } else {
        const refused = part.status === "deny" || part.status === "skip";
        const mark = refused ? "close" : "check";
        fill(element, icon(kind === "verdict" ? mark : "alert"), h("span", {}, part.label));
      }
    },
  };
}

/**
 * @param {string} session
 * @param {Part} first
 * @returns {PartView}
 */
export function partView(session, first) {
  if (first.kind === "tool" || first.kind === "thought") return fold(session, first);
  if (first.kind === "text") return first.printed ? output() : reply();
  return remark(session, first.kind);
}
