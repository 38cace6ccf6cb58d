// The sidebar: links to the views, and the sessions with their status.

import { api, bus, may, me, rest } from "./api.js";
import { button, fill, h, keyed } from "./dom.js";
import { icon } from "./icons.js";
import { offered } from "./views.js";
import { ago, lastTurn, statuses, titleOf } from "./words.js";

/** @import {Summary, Waiting} from "./types.js" */

/** What waits for this person, as last read. The bus says "waiting" after each read. @type {{sessions: Waiting[], more?: boolean, read?: true}} */
export let waiting = { sessions: [] };

const pollEvery = 2000;
const pageLength = 40;

/** poll reads while the tab is shown: every so often, and whenever the bus says so. @param {() => Promise<void>} read */
async function poll(read) {
  let stale = false;
  bus.addEventListener("sessions", () => (stale = true));
  for (let first = true; ; first = false) {
    stale = false;
    if (first || !document.hidden) await read().then(() => document.body.classList.remove("offline"), () => document.body.classList.add("offline"));
    await rest(150);
    if (!stale) await rest(pollEvery, [bus, "sessions"]);
  }
}

/** @param {Summary} s */
function row(s) {
  const detail = [s.status === "idle" ? lastTurn(s) : statuses[s.status], s.background && "Background work", s.archived && "Archived", s.title && s.name, s.creator.user !== me.user && s.creator.user, s.agent];
  return h("a", { class: "row", href: `#/s/${s.id}`, "data-status": s.status },
    h("span", { class: "dot" }),
    h("span", { class: "name", dir: "auto" }, titleOf(s)),
    h("time", {}, ago(s.updated)),
    h("span", { class: "detail" }, detail.filter(Boolean).join(" · ")),
  );
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem("belay.theme", (root.dataset.theme = next === system ? "" : next));
}

async function signOut() {
  await api("POST", "/sign-out");
  sessionStorage.clear();
  location.assign("/");
}

export function sidebar() {
  let pages = 1;
  const refresh = () => bus.dispatchEvent(new Event("sessions"));
  const close = () => document.body.classList.remove("drawer");
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search sessions", "aria-keyshortcuts": "Control+K", oninput: () => ((pages = 1), refresh()) });
  const list = h("div", { class: "rows" });
  const show = keyed(list, (/** @type {Summary} */ s) => JSON.stringify([s.id, s.status, lastTurn(s), s.background, s.title, s.archived, s.agent, ago(s.updated)]), row);
  const none = h("p", { class: "aside", hidden: true });
  const more = button({ class: "quiet", hidden: true }, () => (pages++, refresh()), "Show more");
  const count = h("span", { class: "count" });
  const links = offered().flatMap(({ nav, path }) =>
    nav ? [h("a", { class: "link", href: "#" + path }, icon(nav.icon), nav.label, path === "/waiting" && count)] : []);
  links.sort((a, b) => Number(b.hash === "#/") - Number(a.hash === "#/"));

  const nav = h("nav", { "aria-label": "Sessions", tabindex: -1, onclick: (event) => event.target.closest("a") && close() },
    h("a", { class: "brand", href: "#/" }, h("img", { src: "/app/icon.svg", alt: "", width: 24, height: 24 }), "Belay", h("span", { class: "offline-mark", role: "status" }, "Reconnecting…")),
    ...links,
    h("label", { class: "search" }, icon("search"), search),
    h("div", { class: "list" }, list, none, more),
    h("footer", {},
      h("span", { class: "name" }, me.user, me.user !== me.role && h("span", { class: "aside" }, ` · ${me.role}`)),
      button({ class: "quiet square", "aria-label": "Switch between light and dark", title: "Light or dark" }, switchTheme, icon("theme")),
      button({ class: "quiet square", "aria-label": "Sign out", title: "Sign out" }, signOut, icon("leave")),
    ),
  );
  const mark = () => {
    for (const a of nav.querySelectorAll("a")) a.ariaCurrent = (location.hash || "#/") === a.hash || location.hash.startsWith(a.hash + "/") ? "page" : null;
  };
  addEventListener("hashchange", mark);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") close();
    if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    document.body.classList.add("drawer");
    search.select();
  });
  nav.addEventListener("keydown", (event) => {
    const stops = [search, ...list.querySelectorAll("a")];
    const from = stops.findIndex((stop) => stop === event.target);
    if (event.key === "Enter" && from === 0) stops[1]?.click();
    if (from < 0 || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    event.preventDefault();
    stops[from + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  });

  poll(async () => {
    const query = new URLSearchParams({ search: search.value.trim(), archived: String(search.value !== ""), limit: String(pageLength), cursor: "" });
    const sessions = [];
    for (let n = 0; n < pages && (n === 0 || query.get("cursor")); n++) {
      const page = await api("GET", `/sessions?${query}`);
      sessions.push(...page.sessions);
      query.set("cursor", page.next ?? "");
    }
    show(sessions);
    more.hidden = !query.get("cursor");
    fill(none, query.get("search") ? "No session matches." : "No sessions yet.").hidden = sessions.length > 0;
    mark();
  });
  if (may("driver")) poll(async () => {
    waiting = { ...(await api("GET", "/waiting")), read: true };
    const total = waiting.sessions.reduce((sum, item) => sum + Math.max(item.gates.length, 1), 0);
    fill(count, total > 0 && `${total}${waiting.more ? "+" : ""}`);
    document.body.classList.toggle("wanted", total > 0);
    bus.dispatchEvent(new Event("waiting"));
  });
  return [nav, h("div", { class: "scrim", onclick: close })];
}
