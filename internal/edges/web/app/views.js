// The pages. Each script in views/ is loaded without being listed anywhere, and
// calls addView. Each sheet in styles/ is loaded in the same way.

import { may } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { setTitle } from "./title.js";

/**
 * @typedef {object} View
 * @property {string} path what follows the #, like "/s/:session/timeline"
 * @property {(page: HTMLElement, params: Record<string, string>, left: AbortSignal) => void} mount fills an empty page
 * @property {import("./types.js").Role} [role] the least that is offered the view
 * @property {{label: string, icon: string}} [nav] puts a link in the sidebar
 * @property {string} [tab] puts a link in a session's header; the path must have :session
 */

/** @type {View[]} */
const views = [];

/** @param {View} view */
export function addView(view) {
  views.push(view);
}

export const offered = () => views.filter((view) => may(view.role ?? "viewer"));

/** pageHeader is the bar at the top of a page, with a phone's way to the sidebar. @param {...import("./dom.js").Child} children */
export function pageHeader(...children) {
  const open = () => {
    document.body.classList.add("drawer");
    document.querySelector("nav")?.focus();
  };
  return h("header", { class: "bar" }, h("button", { class: "quiet square menu", "aria-label": "Sessions", onclick: open }, icon("menu")), ...children);
}

/**
 * sessionTabs links a session's views, if it has more than one.
 * @param {string} session
 */
export function sessionTabs(session) {
  const tabs = offered()
    .filter((view) => view.tab)
    .map((view) => ({ label: view.tab, href: "#" + view.path.replace(":session", encodeURIComponent(session)) }))
    .sort((a, b) => a.href.length - b.href.length);
  const current = tabs.findLast((tab) => location.hash.startsWith(tab.href));
  const links = tabs.map((tab) => h("a", { href: tab.href, "aria-current": tab === current && "page" }, tab.label));
  return tabs.length > 1 && h("div", { class: "tabs" }, ...links);
}

/**
 * showRefusal replaces the page of a session that is gone, or is not this person's to see.
 * @param {HTMLElement} page
 * @param {unknown} error
 */
export function showRefusal(page, error) {
  setTitle("Session");
  fill(page, pageHeader(), h("div", { class: "empty" },
    h("h1", {}, "This session cannot be shown"),
    h("p", {}, error instanceof Error ? error.message : String(error))));
}

/** staleBanner says that a page is behind, while it is shown. @param {string} text */
export function staleBanner(text) {
  return h("p", { class: "banner", role: "alert", hidden: true }, h("span", { class: "dot" }), text);
}

export { setTitle };

/** @param {View} view @param {string[]} given */
function match(view, given) {
  const wanted = view.path.split("/");
  if (wanted.length !== given.length || wanted.some((part, i) => !part.startsWith(":") && part !== given[i])) return null;
  try {
    return Object.fromEntries(wanted.flatMap((part, i) => (part.startsWith(":") ? [[part.slice(1), decodeURIComponent(given[i])]] : [])));
  } catch {
    return null; // a broken escape
  }
}

/** route shows the view that the address names, now and whenever it changes. @param {HTMLElement} main */
export function route(main) {
  let current = new AbortController();
  const show = () => {
    current.abort();
    current = new AbortController();
    const page = h("div", { class: "page" });
    fill(main, page);
    for (const view of offered()) {
      const params = match(view, (location.hash.slice(1).split("?")[0] || "/").split("/"));
      if (params) return view.mount(page, params, current.signal);
    }
    fill(page, pageHeader(), h("div", { class: "empty" }, h("h1", {}, "There is no such page"), h("a", { href: "#/" }, "Go to the start")));
  };
  addEventListener("hashchange", show);
  show();
}
