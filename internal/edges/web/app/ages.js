// Ages such as "5m", which keep themselves true with no request.

import { h } from "./dom.js";
import { ago, clock } from "./words.js";

/** @param {string} time */
export const age = (time) => h("time", { class: "age", datetime: time, title: clock(time) }, ago(time));

function redraw() {
  if (document.hidden) return;
  for (const element of /** @type {NodeListOf<HTMLTimeElement>} */ (document.querySelectorAll("time.age"))) {
    const text = ago(element.dateTime);
    if (element.textContent !== text) element.textContent = text;
  }
}

setInterval(redraw, 5000);
document.addEventListener("visibilitychange", redraw);
