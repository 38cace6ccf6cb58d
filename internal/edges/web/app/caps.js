// The caps on spending, the nearest first, and an admin's way to lift one.

import { api, may } from "./api.js";
import { button, fill, h } from "./dom.js";

/**
 * @typedef {object} Cap
 * @property {string} spender
 * @property {string} pool
 * @property {"daily" | "monthly"} period
 * @property {number} limit
 * @property {number} spent
 * @property {boolean} reached
 * @property {string} ends
 * @property {string} time_zone
 * @property {string} [lifted_by]
 * @property {number} [lifted_to]
 * @property {Record<string, number>} [unpriced]
 */

/** How many are shown before the rest are asked for. */
const firstCaps = 6;

/** dollars keeps four places of an amount below a cent. @param {number} amount */
export function dollars(amount) {
  const places = amount > 0 && amount < 0.01 ? 4 : 2;
  return "$" + amount.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places });
}

/** @param {Cap} cap */
const allowed = (cap) => (cap.lifted_by ? Math.max(cap.limit, cap.lifted_to ?? Infinity) : cap.limit);

/** @param {Cap} cap */
const share = (cap) => cap.spent / allowed(cap);

/** @param {Cap} cap */
function until(cap) {
  /** @type {Intl.DateTimeFormatOptions} */
  const style = { dateStyle: "medium", timeStyle: "short", timeZone: cap.time_zone };
  return `${new Date(cap.ends).toLocaleString(undefined, style)} (${cap.time_zone})`;
}

/** @param {Cap} cap */
function notes(cap) {
  const unpriced = Object.entries(cap.unpriced ?? {}).map(([agent, turns]) =>
    h("p", { class: "unpriced" }, `${turns === 1 ? "1 turn" : `${turns} turns`} of ${agent} had no cost to count.`));
  return [
    h("p", { class: "aside" },
      cap.reached && h("b", { class: "problem" }, may("admin") ? "Reached. " : "Reached; only an admin can lift it. "),
      cap.lifted_by && `Lifted from ${dollars(cap.limit)} by ${cap.lifted_by}. `,
      `Starts again ${until(cap)}.`),
    ...unpriced,
  ];
}

/** @param {Cap} cap @param {string} name @param {() => Promise<void>} lifted */
function liftForm(cap, name, lifted) {
  const amount = h("input", { type: "number", min: cap.limit, step: "any", required: true, inputmode: "decimal" });
  const lift = async (/** @type {number} */ to) => {
    await api("POST", "/caps/lifts", { spender: cap.spender, period: cap.period, to });
    await lifted();
  };
  const raise = button({ class: "primary" }, () => amount.reportValidity() && lift(amount.valueAsNumber), "Lift");
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    raise.click();
  };
  return h("details", { class: "lift" },
    h("summary", { "aria-label": `Lift the cap: ${name}` }, "Lift"),
    h("form", { onsubmit: submit },
      h("label", {}, "New cap in dollars, until it starts again", amount),
      raise,
      button({}, () => lift(0), "No limit")));
}

/** @param {Cap} cap @param {boolean} pools @param {() => Promise<void>} lifted */
function entry(cap, pools, lifted) {
  const period = pools ? `${cap.period} in pool ${cap.pool}` : cap.period;
  const name = `${cap.spender}, ${period}`;
  const limited = allowed(cap) < Infinity;
  const figures = `${dollars(cap.spent)} ${limited ? `of ${dollars(allowed(cap))}` : "with no limit"}`;
  const percent = Math.min(Math.floor(100 * share(cap)), 100);
  const level = h("span");
  level.style.width = `${percent}%`;
  const meter = { role: "meter", "aria-label": name, "aria-valuenow": percent, "aria-valuetext": figures };
  const state = cap.reached ? "reached" : percent >= 80 ? "near" : "";
  return h("li", { "data-state": state },
    h("div", { class: "figures" },
      h("span", {}, h("b", {}, h("bdi", {}, cap.spender)), h("span", { class: "aside" }, ` ${period}`)),
      h("span", {}, figures)),
    limited && h("div", { class: "meter", ...meter }, level),
    ...notes(cap),
    may("admin") && liftForm(cap, name, lifted));
}

/** capsSection stays hidden if no cap applies. */
export function capsSection() {
  const heading = h("h2", { tabindex: -1 }, "Caps");
  const status = h("p", { class: "aside", role: "status" });
  const list = h("ul");
  const more = button({ class: "quiet", hidden: true }, () => {
    count = Infinity;
    return load();
  }, "Show all");
  const section = h("section", { class: "caps", hidden: true }, heading, status, list, more);
  let count = firstCaps;

  /** @param {Cap} cap */
  const lifted = async (cap) => {
    await load();
    fill(status, `The ${cap.period} cap of ${cap.spender} is lifted.`);
    heading.focus(); // the form has gone
  };

  async function load() {
    /** @type {Cap[]} */
    const caps = (await api("GET", "/caps")).caps;
    const pools = caps.some((cap) => cap.pool !== caps[0].pool);
    // A lifted cap stays in view, though it may now be far from reached.
    const rank = (/** @type {Cap} */ cap) => (cap.lifted_by && !cap.reached ? 1 : share(cap) + Number(cap.reached));
    const shown = caps.toSorted((a, b) => rank(b) - rank(a)).slice(0, count);
    fill(list, ...shown.map((cap) => entry(cap, pools, () => lifted(cap))));
    more.hidden = shown.length === caps.length;
    section.hidden = caps.length === 0;
  }

  load().catch((error) => {
    section.hidden = false;
    fill(status, `The caps cannot be shown. ${error.message}`);
  });
  return section;
}
