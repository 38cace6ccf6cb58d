// What turns have cost, by day, and the caps. The address holds the choices.

import { api, may } from "../api.js";
import { capsSection, dollars } from "../caps.js";
import { chart } from "../chart.js";
import { fill, h } from "../dom.js";
import { addView, pageHeader, setTitle } from "../views.js";

/** @import {Series} from "../chart.js" */

/**
 * @typedef {object} Total
 * @property {string} key
 * @property {string} day
 * @property {number} turns
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number} cached_tokens
 * @property {number} cost
 * @property {string} [currency]
 */
/** @typedef {{name: string, turns: number, tokens: number, cost: number, totals: Total[]}} Group */

/** @type {Record<string, {label: string, options: [string, string][]}>} */
const choices = {
  by: { label: "Split by", options: [["user", "User"], ["agent", "Agent"], ["route", "Route"]] },
  show: { label: "Show", options: [["cost", "Cost"], ["tokens", "Tokens"]] },
  days: { label: "Period", options: [["7", "7 days"], ["30", "30 days"], ["90", "90 days"]] },
};

/** The chart has this many series of their own, and one more for the rest. */
const ownSeries = 5;

const ownZone = new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
const zone = /^(?!Etc\/Unknown)[A-Z]/.test(ownZone) ? ownZone : "UTC";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** lastDays ends with today. @param {number} count */
function lastDays(count) {
  const today = Date.parse(new Date().toLocaleDateString("sv-SE", { timeZone: zone }));
  return Array.from({ length: count }, (_, i) => new Date(today - (count - 1 - i) * 864e5).toISOString().slice(0, 10));
}

/** @param {Total} total */
const tokensOf = (total) => total.input_tokens + total.output_tokens + total.cached_tokens;

/** @param {Total} total */
const inDollars = (total) => !total.currency || total.currency === "USD";

/** @param {Total} total */
const costOf = (total) => (inDollars(total) ? total.cost : 0);

/** @param {string} name @param {Total[]} totals @returns {Group} */
function group(name, totals) {
  const sum = (/** @type {(total: Total) => number} */ of) => totals.reduce((so, total) => so + of(total), 0);
  return { name, totals, turns: sum((total) => total.turns), tokens: sum(tokensOf), cost: sum(costOf) };
}

/** @param {Group[]} groups the largest first @param {(total: Total) => number} measure @returns {Series[]} */
function seriesOf(groups, measure) {
  const rest = groups.slice(ownSeries);
  const others = group(`${rest.length} others`, rest.flatMap((one) => one.totals));
  return (rest.length > 1 ? [...groups.slice(0, ownSeries), others] : groups).map(({ name, totals }) => {
    const values = new Map();
    for (const total of totals) values.set(total.day, (values.get(total.day) ?? 0) + measure(total));
    return { name, values };
  });
}

/** @param {string} by @param {Group[]} groups @param {Group} all */
function totalsTable(by, groups, all) {
  const row = (/** @type {Group} */ { name, turns, tokens, cost }) => h("tr", {},
    h("th", { scope: "row" }, h("bdi", {}, name)),
    h("td", {}, turns.toLocaleString("en")),
    h("td", {}, compact.format(tokens)),
    h("td", {}, cost ? dollars(cost) : "none"));
  const headings = [by[0].toUpperCase() + by.slice(1), "Turns", "Tokens", "Cost"];
  return h("table", { class: "totals", "aria-label": `Totals by ${by}` },
    h("thead", {}, h("tr", {}, ...headings.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, ...groups.map(row)),
    groups.length > 1 && h("tfoot", {}, row(all)));
}

/** @param {Total[]} totals @param {Record<string, string>} chosen @param {string[]} days */
function report(totals, { by, show }, days) {
  if (totals.length === 0) return [];
  const measure = show === "cost" ? "cost" : "tokens";
  const keys = [...new Set(totals.map((total) => total.key))];
  const groups = keys
    .map((key) => group(key || "People", totals.filter((total) => total.key === key)))
    .sort((a, b) => b[measure] - a[measure] || b.tokens - a.tokens);
  const all = group("All", totals);
  const drawn = groups.filter((one) => one[measure] > 0);
  const series = seriesOf(drawn, measure === "cost" ? costOf : tokensOf);
  const format = measure === "cost" ? dollars : (/** @type {number} */ tokens) => compact.format(tokens);
  const title = `${measure === "cost" ? "Cost" : "Tokens"} for each day, by ${by}`;
  const foreign = [...new Set(totals.filter((total) => !inDollars(total)).map((total) => total.currency))];
  return [
    drawn.length > 0 && chart(title, days, series, format),
    drawn.length === 0 && h("p", {}, `No agent has reported ${measure === "cost" ? "a cost" : "tokens"} in that time.`),
    totalsTable(by, groups, all),
    foreign.length > 0 &&
      h("p", { class: "aside" }, `Costs in ${foreign.join(", ")} are left out; belay spend has them.`),
  ];
}

/** @param {string} name @param {string} wanted @param {string} fallback */
function field(name, wanted, fallback) {
  const { label, options } = choices[name];
  const select = h("select", { name }, ...options.map(([value, text]) => h("option", { value }, text)));
  select.value = options.some(([value]) => value === wanted) ? wanted : fallback;
  return h("label", {}, label, select);
}

/** @param {HTMLElement} page @param {Record<string, string>} _ @param {AbortSignal} left */
function mount(page, _, left) {
  setTitle("Spending");
  const given = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  const defaults = { by: may("admin") ? "user" : "agent", show: "cost", days: "30" };
  const status = h("p", { class: "aside", role: "status" });
  const body = h("div", { class: "report" });
  let latest = 0;
  let timer = 0;

  const read = () => Object.fromEntries([...form.querySelectorAll("select")].map(({ name, value }) => [name, value]));
  async function load() {
    clearTimeout(timer);
    const mine = ++latest;
    const chosen = read();
    const days = lastDays(Number(chosen.days));
    const query = new URLSearchParams({ by: chosen.by, since: days[0], tz: zone, daily: "true" });
    /** @type {{totals: Total[], indexing?: number} | Error} */
    const answer = await api("GET", `/spending?${query}`).catch((error) => error);
    if (mine !== latest || left.aborted) return;
    if (answer instanceof Error) {
      fill(status, h("span", { class: "problem" }, answer.message));
      fill(body);
      return;
    }
    const totals = answer.totals.filter((total) => days.includes(total.day));
    fill(body, ...report(totals, chosen, days));
    const whose = may("admin") ? "Everyone's turns" : "Your turns";
    const shown = `${whose}, by the day that they started on in ${zone}.`;
    fill(status, totals.length ? shown : "No turn has run in that time.");
    if (answer.indexing === undefined) return;
    fill(status, `The index is being built (${Math.floor(100 * answer.indexing)}%), so some turns may be missing.`);
    timer = setTimeout(load, 1000);
  }

  const change = () => {
    history.replaceState(null, "", `#/spending?${new URLSearchParams(read())}`);
    load();
  };
  const fields = Object.entries(defaults).map(([name, fallback]) => field(name, given.get(name) ?? "", fallback));
  const form = h("form", { class: "choices", "aria-label": "What to show", onchange: change }, ...fields);
  left.addEventListener("abort", () => clearTimeout(timer));
  fill(page,
    pageHeader(h("div", { class: "titles" }, h("h1", {}, "Spending"))),
    h("div", { class: "scroller" }, h("div", { class: "column spending" }, form, status, body, capsSection())));
  load();
}

addView({ path: "/spending", nav: { label: "Spending", icon: "chart" }, mount });
