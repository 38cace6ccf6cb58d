// Finding turns by what was said or done in them.

import { api } from "../api.js";
import { button, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { addView, pageHeader, setTitle } from "../views.js";
import { clock } from "../words.js";

/**
 * @typedef {object} Hit
 * @property {string} session_id
 * @property {string} [name]
 * @property {string} [title]
 * @property {number} generation
 * @property {string} started
 * @property {string} snippet
 * @property {string[]} [matches]
 */
/** @typedef {{hits: Hit[], next?: string, indexing?: number}} Result */

/** How long typing must pause before it is searched for. */
const typingPause = 250;

const hint = "Finds words in prompts, replies, commands and file names, in every session that you can see.";

/**
 * marked returns a snippet's text, with each match in a mark.
 * @param {Hit} hit
 */
function marked({ snippet, matches = [] }) {
  if (matches.length === 0) return [snippet];
  const literals = matches
    .toSorted((a, b) => b.length - a.length)
    .map((match) => match.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pieces = snippet.split(new RegExp(`(${literals.join("|")})`));
  return pieces.map((piece, i) => (i % 2 ? h("mark", {}, piece) : piece));
}

/** @param {Hit} hit */
function entry(hit) {
  const href = `#/s/${encodeURIComponent(hit.session_id)}/turn/${hit.generation}`;
  return h("li", {}, h("a", { class: "hit", href },
    h("span", { class: "name", dir: "auto" }, hit.title || hit.name || "New session"),
    h("span", { class: "aside" }, `Turn ${hit.generation} · ${clock(hit.started)}`),
    h("p", { dir: "auto" }, ...marked(hit))));
}

/** @param {Result} result @param {number} shown */
function summary({ next, indexing }, shown) {
  if (indexing !== undefined) {
    return `The index is being built (${Math.floor(100 * indexing)}%), so some turns may be missing.`;
  }
  if (shown === 0) return "No turn holds all of those words.";
  if (next) return `The latest ${shown} turns`;
  return shown === 1 ? "1 turn" : `${shown} turns`;
}

/**
 * @param {HTMLElement} page
 * @param {Record<string, string>} _
 * @param {AbortSignal} left
 */
function mount(page, _, left) {
  const input = h("input", { type: "search", placeholder: "Words to find", "aria-label": "Words to find" });
  const status = h("p", { class: "aside", role: "status" });
  const list = h("ol", { class: "hits" });
  const more = button({ class: "quiet", hidden: true }, () => search(next), "Show more");
  let next = "";
  let latest = 0;
  let timer = 0;

  /** @param {string} cursor is empty for a new search */
  async function search(cursor) {
    clearTimeout(timer);
    const mine = ++latest;
    const q = input.value.trim();
    // Back from a hit comes to these results.
    history.replaceState(null, "", q ? `#/search?${new URLSearchParams({ q })}` : "#/search");
    setTitle(q ? `Search for ${q}` : "Search");
    /** @type {Result} */
    let result = { hits: [] };
    let problem = "";
    try {
      if (q) result = await api("GET", `/search?${new URLSearchParams({ q, cursor })}`);
    } catch (error) {
      problem = /** @type {Error} */ (error).message;
    }
    if (mine !== latest || left.aborted) return;
    if (!cursor) fill(list);
    list.append(...result.hits.map(entry));
    if (!cursor || !problem) next = result.next ?? "";
    more.hidden = !next || result.indexing !== undefined;
    fill(status, problem || (q ? summary(result, list.children.length) : hint));
    if (result.indexing !== undefined) searchAfter(1000);
  }

  /** @param {number} milliseconds */
  function searchAfter(milliseconds) {
    clearTimeout(timer);
    timer = setTimeout(() => search(""), milliseconds);
  }

  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    search("");
  };
  input.addEventListener("input", () => {
    more.hidden = true;
    searchAfter(typingPause);
  });
  left.addEventListener("abort", () => clearTimeout(timer));
  const form = h("form", { role: "search", onsubmit: submit }, icon("search"), input);
  fill(page,
    pageHeader(h("div", { class: "titles" }, h("h1", {}, "Search"))),
    h("div", { class: "scroller" }, h("div", { class: "column finder" }, form, status, list, more)));
  input.value = new URLSearchParams(location.hash.replace(/^[^?]*/, "")).get("q") ?? "";
  input.focus();
  search("");
}

addView({ path: "/search", nav: { label: "Search turns", icon: "search" }, mount });
