// The pages. Each script in views/ is loaded without being listed anywhere, and
// calls addView. Each sheet in styles/ is loaded in the same way.

import { may } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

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

/** sessionTabs links a session's views, if it has more than one. @param {string} session */
export function sessionTabs(session) {
  const tabs = offered().filter((view) => view.tab).sort((a, b) => a.path.length - b.path.length).map((view) => {
    const href = "#" + view.path.replace(":session", encodeURIComponent(session));
    return h("a", { href, "aria-current": href === location.hash.split("?")[0] && "page" }, view.tab);
  });
  return tabs.length > 1 && h("div", { class: "tabs" }, ...tabs);
}

/** @param {string} text */
export function setTitle(text) {
  document.title = `${text} · Belay`;
}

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
