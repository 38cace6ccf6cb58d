// The sidebar's list of sessions, and the box that searches it.

import { age } from "./ages.js";
import { api, me } from "./api.js";
import { arrange, button, fill, h, toast } from "./dom.js";
import { keepFresh } from "./fresh.js";
import { icon } from "./icons.js";
import { outcomeOf } from "./outcome.js";
import { statuses, titleOf } from "./words.js";

/** @import {Summary} from "./types.js" */

const pageLength = 40;

/** drawRow fills a row again, so that one that has the focus keeps it. @param {HTMLElement} row @param {Summary} s */
function drawRow(row, s) {
  const outcome = s.status === "idle" ? outcomeOf(s) : null;
  const state = s.status === "idle" ? outcome?.label : statuses[s.status];
  const details = [
    state,
    s.offline && "Runner offline",
    s.background && "Background work",
    s.archived && "Archived",
    s.title && s.name,
    s.creator.user !== me.user && s.creator.user,
    s.agent,
  ];
  row.dataset.status = s.status;
  row.dataset.ending = outcome?.kind ?? "";
  row.classList.toggle("unread", Boolean(s.unread));
  row.title = outcome?.kind === "failed" ? (s.last_reason ?? "") : "";
  fill(row,
    outcome ? icon(outcome.icon) : h("span", { class: "dot" }),
    h("span", { class: "name", dir: "auto" }, titleOf(s)),
    age(s.updated),
    h("span", { class: "detail" }, details.filter(Boolean).join(" · ")),
    s.unread && h("span", { class: "unread-mark", role: "img", "aria-label": "Unread" }),
  );
}

/** rowsIn returns a function that shows sessions in a parent. @param {HTMLElement} parent */
function rowsIn(parent) {
  /** @type {Map<string, {row: HTMLElement, drawn: string}>} */
  let shown = new Map();
  return (/** @type {Summary[]} */ sessions) => {
    const before = shown;
    shown = new Map();
    for (const session of sessions) {
      const old = before.get(session.id);
      const row = old?.row ?? h("a", { class: "row", href: `#/s/${session.id}` });
      const drawn = JSON.stringify(session);
      if (drawn !== old?.drawn) drawRow(row, session);
      shown.set(session.id, { row, drawn });
    }
    arrange(parent, [...shown.values()].map(({ row }) => row));
  };
}

/**
 * @param {{search: string, archived: boolean, pages: number}} wanted
 * @returns {Promise<{sessions: Summary[], more: boolean}>}
 */
async function readSessions({ search, archived, pages }) {
  const query = new URLSearchParams({ search, limit: String(pageLength) });
  query.set("archived", archived ? "only" : String(search !== ""));
  const sessions = [];
  for (let read = 1; ; read++) {
    const page = await api("GET", `/sessions?${query}`);
    sessions.push(...page.sessions);
    if (!page.next || read === pages) return { sessions, more: Boolean(page.next) };
    query.set("cursor", page.next);
  }
}

/** @param {() => void} drawn is called after the rows have changed */
export function sessionList(drawn) {
  const wanted = { search: "", archived: false, pages: 1 };
  const input = h("input", {
    type: "search",
    placeholder: "Find a session",
    "aria-label": "Search sessions",
    "aria-keyshortcuts": "Control+K",
  });
  const rows = h("div", { class: "rows" });
  const showRows = rowsIn(rows);
  const heading = h("h2", {}, "Recent");
  const none = h("p", { class: "aside", hidden: true });
  const more = button({ class: "quiet", hidden: true }, () => want({ pages: wanted.pages + 1 }), "Show more");
  const toggleArchived = () => want({ archived: !wanted.archived, pages: 1 });
  const archive = button({ class: "quiet archived" }, toggleArchived, "Archived");
  const fullText = h("a", { class: "link full-text", hidden: true });

  /** Only the latest read is shown: an earlier one may be for other text, and may answer later. */
  let latest = 0;

  async function load() {
    const own = ++latest;
    const { sessions, more: hasMore } = await readSessions({ ...wanted });
    if (own === latest) show(sessions, hasMore);
    return sessions;
  }

  /** @param {Summary[]} sessions @param {boolean} hasMore */
  function show(sessions, hasMore) {
    showRows(sessions);
    more.hidden = !hasMore;
    fill(heading, wanted.archived ? "Archived" : wanted.search ? "Matches" : "Recent");
    fill(archive, wanted.archived ? "Show recent" : "Archived");
    const empty = wanted.archived ? "No session is archived." : "No sessions yet.";
    fill(none, wanted.search ? "No name, title or id matches." : empty);
    none.hidden = sessions.length > 0;
    drawn();
  }

  /** @param {Partial<typeof wanted>} change */
  function want(change) {
    Object.assign(wanted, change);
    return load();
  }

  function search() {
    const text = input.value.trim();
    fullText.hidden = !text;
    fullText.href = `#/search?${new URLSearchParams({ q: text })}`;
    fill(fullText, icon("read"), "Search inside conversations");
    return want({ search: text, pages: 1 });
  }

  /** openMatch asks afresh, since the rows on the page may be for the text before. */
  async function openMatch() {
    const typed = input.value;
    const [first] = await search();
    if (input.value !== typed) return;
    if (first) location.assign(`#/s/${first.id}`);
    else if (!fullText.hidden) location.assign(fullText.hash);
    document.body.classList.remove("drawer");
  }

  /** @param {KeyboardEvent} event */
  function navigate(event) {
    if (event.key === "Enter" && event.target === input && !event.isComposing) openMatch().catch(toast);
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    const stops = [input, ...rows.querySelectorAll("a"), fullText];
    const from = stops.findIndex((stop) => stop === event.target);
    if (from < 0) return;
    event.preventDefault();
    stops[from + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }

  input.oninput = () => search().catch(toast);
  keepFresh(async () => void (await load()));
  return {
    input,
    elements: [
      h("label", { class: "search", onkeydown: navigate }, icon("search"), input),
      h("div", { class: "list-heading" }, heading, archive),
      h("div", { class: "list", onkeydown: navigate }, rows, none, more, fullText),
    ],
  };
}
