// Who did or allowed what, across sessions.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { addView, pageHeader, setTitle } from "../views.js";

/** @typedef {Partial<Record<"time" | "kind" | "user" | "via" | "session" | "name" | "tool" | "verdict" | "rule" | "detail", string>>} Row */

const kinds = ["prompt", "tool", "verdict", "automatic", "grant", "refusal", "stop", "takeover", "lost", "change", "admin", "damage", "ungated"];

/** @param {string} label @param {HTMLElement} control */
const field = (label, control) => h("label", {}, label, control);

/** @param {string} name @param {string[]} values */
const choice = (name, values) => h("select", { name }, h("option", { value: "" }, "any"), ...values.map((value) => h("option", {}, value)));

/** @param {Row} row */
const line = (row) => h("tr", {},
  h("td", {}, new Date(row.time ?? 0).toLocaleString()),
  h("td", {}, row.kind),
  h("td", {}, row.user, row.via && h("span", { class: "aside" }, ` ${row.via}`)),
  h("td", { dir: "auto" }, row.session && h("a", { href: `#/s/${row.session}/timeline` }, row.name || row.session)),
  h("td", {}, row.verdict && h("b", { "data-tone": { allow: "good", deny: "bad" }[row.verdict] }, `${row.verdict} `), row.tool && h("code", {}, `${row.tool} `),
    row.detail, row.rule && h("div", { class: "aside" }, `by ${row.rule}`)),
);

addView({
  path: "/audit",
  role: "admin",
  nav: { label: "Audit", icon: "shield" },
  mount(page) {
    setTitle("Audit");
    const body = h("tbody"), count = h("p", { class: "aside", role: "status" });
    let latest = 0;
    const search = async (/** @type {Event | undefined} */ event) => {
      event?.preventDefault();
      const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]));
      const mine = ++latest;
      fill(count, "Reading the log…");
      /** @type {{rows?: Row[], total?: number, message?: string}} */
      const { rows = [], total = 0, message } = await api("GET", `/audit?${query}`).catch((error) => error);
      if (mine !== latest) return;
      fill(body, ...rows.reverse().map(line));
      fill(count, message ?? (total > rows.length ? `The latest ${rows.length} of ${total} rows. The command belay audit prints them all.` : `${total} ${total === 1 ? "row" : "rows"}`));
    };
    const form = h("form", { class: "filters", onsubmit: search, onchange: search },
      field("User", h("input", { name: "user" })), field("Session", h("input", { name: "in" })), field("Agent", h("input", { name: "agent" })),
      field("Tool", h("input", { name: "tool" })), field("Kind", choice("kind", kinds)), field("Verdict", choice("verdict", ["allow", "deny", "respond", "skip"])),
      field("Since", h("input", { name: "since", value: "7d" })), field("Until", h("input", { name: "until", placeholder: "2030-01-31" })), h("button", {}, "Search"),
    );
    const head = h("thead", {}, h("tr", {}, ...["Time", "Kind", "Who", "Session", "What"].map((name) => h("th", {}, name))));
    fill(page, pageHeader(h("div", { class: "titles" }, h("h1", {}, "Audit"))), h("div", { class: "scroller" }, h("div", { class: "audit" }, form, count, h("table", {}, head, body))));
    search(undefined);
  },
});
