// A chart of stacked bars, one for each day. A screen reader gets a summary, and the same figures as a table.

import { fill, h } from "./dom.js";

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {Map<string, number>} values by date
 */

const shortDate = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", timeZone: "UTC" });

/** @param {string} day like 2030-01-31 */
const dateOf = (day) => shortDate.format(new Date(day));

/** ceiling is the least of 1, 2, 4, 6, 8, 10, 20 and so on that is at least value. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10) * unit;
}

/** swatch is the mark of the series at an index. @param {number} index */
export const swatch = (index) => h("span", { class: "swatch", "data-series": index });

/** @param {Series[]} series @param {string} day */
const totalOf = (series, day) => series.reduce((sum, one) => sum + (one.values.get(day) ?? 0), 0);

/** @param {Series[]} series @param {string} day @param {number} top */
function bar(series, day, top) {
  const pieces = series.flatMap((one, index) => {
    const value = one.values.get(day);
    if (!value) return [];
    const piece = h("span", { "data-series": index });
    piece.style.height = `${(100 * value) / top}%`;
    return [piece];
  });
  return h("div", { class: "day", "data-day": day }, ...pieces);
}

/** @param {string} title @param {string[]} days @param {Series[]} series @param {(value: number) => string} format */
function table(title, days, series, format) {
  const headings = ["Day", ...series.map((one) => one.name), "Total"];
  const rows = days.filter((day) => totalOf(series, day) > 0).map((day) =>
    h("tr", {},
      h("th", { scope: "row" }, dateOf(day)),
      ...series.map((one) => h("td", {}, format(one.values.get(day) ?? 0))),
      h("td", {}, format(totalOf(series, day)))));
  return h("details", {},
    h("summary", {}, "Each day's figures"),
    h("div", { class: "wide", tabindex: 0, role: "region", "aria-label": title },
      h("table", {},
        h("thead", {}, h("tr", {}, ...headings.map((name) => h("th", { scope: "col", dir: "auto" }, name)))),
        h("tbody", {}, ...rows.toReversed()))));
}

/**
 * chart needs a value above zero on at least one of the days.
 * @param {string} title
 * @param {string[]} days in order
 * @param {Series[]} series at most six
 * @param {(value: number) => string} format
 */
export function chart(title, days, series, format) {
  const totals = days.map((day) => totalOf(series, day));
  const most = Math.max(...totals);
  const peak = days[totals.indexOf(most)];
  const top = ceiling(most);
  const sum = totals.reduce((a, b) => a + b);
  const summary = `${title}: ${format(sum)} in all. The most was ${format(most)}, on ${dateOf(peak)}.`;

  const bars = days.map((day) => bar(series, day, top));
  const legend = h("ul", { class: "legend" });
  const chosen = h("p", { class: "chosen" });
  /** choose shows a day's figures in the legend. @param {string} day */
  const choose = (day) => {
    for (const one of bars) one.classList.toggle("current", one.dataset.day === day);
    fill(chosen, h("b", {}, dateOf(day)), ` ${format(totalOf(series, day))}`);
    fill(legend, ...series.map((one, index) =>
      h("li", {}, swatch(index), h("bdi", {}, one.name),
        h("span", { class: "aside" }, format(one.values.get(day) ?? 0)))));
  };
  // A bar may be narrower than a finger, so the whole plot takes the pointer.
  const point = (/** @type {PointerEvent} */ event) => {
    const box = plot.getBoundingClientRect();
    const day = days[Math.floor(((event.clientX - box.left) / box.width) * days.length)];
    if (day) choose(day);
  };
  const plot = h("div", { class: "plot", onpointerdown: point, onpointermove: point }, ...bars);
  choose(days[totals.findLastIndex((total) => total > 0)]);

  const dates = [days[0], days[Math.floor(days.length / 2)], days[days.length - 1]];
  return h("figure", { class: "chart" },
    h("div", { class: "drawing", role: "img", "aria-label": summary },
      h("div", { class: "scale" }, ...[top, top / 2, 0].map((value) => h("span", {}, format(value)))),
      plot,
      h("div", { class: "dates" }, ...dates.map((day) => h("span", {}, dateOf(day))))),
    h("div", { class: "key" }, chosen, legend),
    table(title, days, series, format));
}
