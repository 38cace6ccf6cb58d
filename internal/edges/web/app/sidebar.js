// The sidebar: links to the views, the list of sessions, and the user's own controls.

import { api, bus, me } from "./api.js";
import { button, fill, h, toast } from "./dom.js";
import { watchSessions } from "./feed.js";
import { refresh } from "./fresh.js";
import { icon } from "./icons.js";
import { news, waitingCount, watchNews } from "./news.js";
import { canCarryOn } from "./outcome.js";
import { forget, resumePush } from "./push.js";
import { sessionList } from "./sessionlist.js";
import { offered } from "./views.js";

const closeDrawer = () => document.body.classList.remove("drawer");

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  const choice = next === system ? "" : next;
  root.dataset.theme = choice;
  localStorage.setItem("belay.theme", choice);
}

async function signOut() {
  await forget().catch(() => {}); // the edge sends nothing after the sign-out in any case
  await api("POST", "/sign-out");
  sessionStorage.clear();
  location.assign("/");
}

function brand() {
  return h("a", { class: "brand", href: "#/" },
    h("img", { src: "/app/icon.svg", alt: "", width: 24, height: 24 }),
    "Belay",
    h("span", { class: "offline-mark", role: "status" }, "Reconnecting…"),
  );
}

/** These links come first, and the others after them. */
const leading = ["/", "/waiting"];

/** links leads to each view that asks for it. */
function links() {
  const count = h("span", { class: "count" });
  bus.addEventListener("news", () => {
    const waiting = waitingCount() + news.unread.filter(canCarryOn).length;
    fill(count, waiting > 0 && `${waiting}${news.moreWaiting ? "+" : ""}`);
    document.body.classList.toggle("wanted", waiting + news.unread.length > 0);
  });
  const rank = (/** @type {string} */ path) => (leading.includes(path) ? leading.indexOf(path) : leading.length);
  const views = offered().sort((a, b) => rank(a.path) - rank(b.path));
  return views.map(({ nav, path }) =>
    nav && h("a", { class: "link", href: "#" + path }, icon(nav.icon), nav.label, path === "/waiting" && count));
}

function footer() {
  /** @param {string} label */
  const named = (label) => ({ class: "quiet square", "aria-label": label, title: label });
  return h("footer", {},
    h("span", { class: "name" }, me.user, me.user !== me.role && h("span", { class: "aside" }, ` · ${me.role}`)),
    h("a", { ...named("Tokens"), href: "#/tokens" }, icon("key")),
    h("a", { ...named("Notifications"), href: "#/notifications" }, icon("bell")),
    button(named("Switch between light and dark"), switchTheme, icon("theme")),
    button(named("Sign out"), signOut, icon("leave")),
  );
}

/** markCurrent marks the links that lead to the page, or to the session that it is of. @param {HTMLElement} nav */
function markCurrent(nav) {
  const here = location.hash.split("?")[0] || "#/";
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = here === link.hash || here.startsWith(link.hash + "/") ? "page" : null;
  }
}

export function sidebar() {
  const nav = h("nav", { "aria-label": "Sessions", tabindex: -1 });
  const list = sessionList(() => markCurrent(nav));
  fill(nav, brand(), ...links(), ...list.elements, footer());
  nav.addEventListener("click", (event) => {
    if (event.target instanceof Element && event.target.closest("a")) closeDrawer();
  });
  addEventListener("hashchange", () => markCurrent(nav));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") closeDrawer();
    if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    document.body.classList.add("drawer");
    list.input.select();
  });
  // The feed may have missed a mark that another device made while Belay was reconnecting to its store.
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  watchSessions();
  watchNews();
  resumePush().catch((error) => toast(`Notifications have stopped on this device. ${error.message}`));
  return [nav, h("div", { class: "scrim", onclick: closeDrawer })];
}
