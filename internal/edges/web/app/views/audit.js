// Who did or allowed what, across sessions. The address holds the filters and the page.

import { api } from "../api.js";
import { button, fill, h } from "../dom.js";
import { addView, pageHeader, setTitle } from "../views.js";

/**
 * @typedef {"user" | "via" | "session" | "name" | "title" | "tool" | "verdict" | "rule" | "detail"} TextField
 * @typedef {{id: string, time: string, kind: string, seq: number, cut?: boolean}} Facts
 * @typedef {Facts & Partial<Record<TextField, string>>} Row
 * @typedef {{rows: Row[], total: number, newer: number, older?: string}} Page
 */

const kinds = [
  "prompt", "tool", "verdict", "automatic", "grant", "refusal", "stop",
  "takeover", "lost", "change", "admin", "damage", "ungated",
];

/** @type {{name: string, label: string, hint?: string, choices?: string[]}[]} */
const filters = [
  { name: "search", label: "Text", hint: "Part of a command" },
  { name: "in", label: "Session", hint: "Title, name or id" },
  { name: "since", label: "Since", hint: "7d, 09:30, a date" },
  { name: "until", label: "Until", hint: "Now" },
  { name: "user", label: "User" },
  { name: "agent", label: "Agent" },
  { name: "tool", label: "Tool" },
  { name: "kind", label: "Kind", choices: kinds },
  { name: "verdict", label: "Verdict", choices: ["allow", "deny", "respond", "skip"] },
];

/** Times are shown and filtered in one zone: the browser's, or UTC if that has no name. */
const ownZone = new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
const zone = /^(?!Etc\/Unknown)[A-Z]/.test(ownZone) ? ownZone : "UTC";

/** Swedish dates read 2030-01-31 09:30:00, which is what `belay audit` prints and the filters take. */
const dateTime = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "medium", timeZone: zone });

/** The start of a long text is four lines, or 200 characters. */
const opening = /^(?:[^\n]*\n){0,3}[^\n]*/;
const openingLength = 200;

/** detail is a row's text. A long one has a button for the rest. @param {Row} row */
function detail(row) {
  let whole = row.detail ?? "";
  const start = [...(opening.exec(whole)?.[0] ?? "")].slice(0, openingLength).join("");
  if (start === whole && !row.cut) return [h("span", { class: "text" }, whole)];

  const text = h("span", { class: "text" }, start + "…");
  let fetched = !row.cut;
  const toggle = async () => {
    if (!fetched) whole = (await api("GET", `/audit/row?id=${encodeURIComponent(row.id)}`)).detail;
    fetched = true;
    const open = more.ariaExpanded !== "true";
    more.ariaExpanded = String(open);
    fill(text, open ? whole : start + "…");
    fill(more, open ? "Show less" : "Show all");
    if (!open) more.scrollIntoView({ block: "nearest" });
  };
  const more = button({ class: "quiet whole", "aria-expanded": "false" }, toggle, "Show all");
  return [text, more];
}

/** @param {Row} row */
function sessionCell(row) {
  const label = row.title || row.name || row.session;
  return h("td", { class: "where" },
    row.session && h("a", { href: `#/s/${row.session}/timeline/${row.seq}`, dir: "auto" }, label),
    row.name !== label && row.name && h("span", { class: "aside", dir: "auto" }, row.name),
  );
}

/** @param {Row} row */
function line(row) {
  const time = h("time", { datetime: row.time, title: row.time }, dateTime.format(new Date(row.time)));
  return h("tr", {},
    h("td", { class: "when" }, time),
    h("td", { class: "kind" }, row.kind),
    h("td", { class: "actor" }, row.user, row.via && h("span", { class: "aside" }, ` ${row.via}`)),
    sessionCell(row),
    h("td", { class: "what" },
      row.verdict && h("b", { "data-verdict": row.verdict }, `${row.verdict} `),
      row.tool && h("span", { class: "aside" }, `${row.tool} `),
      ...detail(row),
      row.rule && h("div", { class: "aside" }, `by ${row.rule}`),
    ),
  );
}

/** @param {Page} page */
function summary({ rows, total, newer }) {
  const number = (/** @type {number} */ n) => n.toLocaleString("en");
  let count = `Rows ${number(newer + 1)} to ${number(newer + rows.length)} of ${number(total)}`;
  if (!rows.length) count = total ? "No older rows" : "No rows pass these filters";
  else if (rows.length === total) count = total === 1 ? "1 row" : `${number(total)} rows`;
  return `${count}. Times are in ${zone}.`;
}

/** @param {typeof filters[number]} filter @param {string} value */
function field({ name, label, hint, choices }, value) {
  // An address may name several kinds at once.
  const options = choices && [...new Set(["", ...choices, value])];
  const control = options
    ? h("select", { name }, ...options.map((option) => h("option", { value: option }, option || "any")))
    : h("input", { name, placeholder: hint, autocapitalize: "none", autocomplete: "off", spellcheck: "false" });
  control.value = value;
  return h("label", { "data-filter": name }, label, control);
}

/** @param {URLSearchParams} query @param {string} [cursor] */
function address(query, cursor) {
  const changed = new URLSearchParams(query);
  if (cursor) changed.set("cursor", cursor);
  else changed.delete("cursor");
  return `#/audit?${changed}`;
}

/** @param {HTMLElement} page @param {Record<string, string>} _ @param {AbortSignal} left */
function mount(page, _, left) {
  setTitle("Audit");
  const mark = location.hash.indexOf("?");
  let query = new URLSearchParams(mark < 0 ? "since=7d" : location.hash.slice(mark));
  let latest = 0;
  let soon = 0;

  const status = h("p", { class: "aside", role: "status" });
  const download = h("a", { class: "download", download: true, hidden: true }, "Download CSV");
  const body = h("tbody");
  const pages = h("div", { class: "pages" });
  const headings = ["Time", "Kind", "Who", "Session", "What"].map((name) => h("th", { scope: "col" }, name));
  const table = h("table", { hidden: true }, h("thead", {}, h("tr", {}, ...headings)), body);

  const load = async () => {
    const mine = ++latest;
    const asked = new URLSearchParams(query);
    asked.set("tz", zone);
    status.classList.remove("problem");
    fill(status, "Reading the log…");
    /** @type {Page | Error} */
    const answer = await api("GET", `/audit?${asked}`).catch((error) => error);
    if (mine !== latest || left.aborted) return;
    const failed = answer instanceof Error;
    const { rows = [], newer = 0, older = "" } = failed ? {} : answer;
    status.classList.toggle("problem", failed);
    fill(status, failed ? answer.message : summary(answer));
    fill(body, ...rows.toReversed().map(line));
    fill(pages,
      newer > 0 && h("a", { href: address(query) }, "Newest"),
      older && h("a", { class: "older", href: address(query, older) }, "Older"),
    );
    asked.delete("cursor");
    download.href = `/v1/audit.csv?${asked}`;
    download.hidden = !rows.length;
    table.hidden = !rows.length;
  };

  /** search stays on this page, so that the focus does too. @param {Event} event */
  const search = (event) => {
    event.preventDefault();
    const given = [...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
    query = new URLSearchParams(given);
    if (location.hash !== address(query)) history.pushState(null, "", address(query));
    // Enter in a changed field is a change and then a submit, which need one reading of the log.
    clearTimeout(soon);
    soon = setTimeout(load);
  };
  const form = h("form", { class: "filters", "aria-label": "Filters", onsubmit: search, onchange: search },
    ...filters.map((filter) => field(filter, query.get(filter.name) ?? "")),
    h("button", {}, "Search"),
  );

  const scroller = h("div", { class: "scroller" },
    h("div", { class: "audit" }, form, h("div", { class: "found" }, status, download), table, pages),
  );
  // Back then returns to the row whose link was followed.
  table.onclick = () => history.replaceState({ scrollTop: scroller.scrollTop }, "");
  fill(page, pageHeader(h("div", { class: "titles" }, h("h1", {}, "Audit"))), scroller);
  const scrollTop = history.state?.scrollTop ?? 0;
  load().then(() => scroller.scrollTo(0, scrollTop));
}

addView({ path: "/audit", role: "admin", nav: { label: "Audit", icon: "shield" }, mount });
