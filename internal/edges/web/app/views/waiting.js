// Everything that waits for this person, across sessions.

import { bus } from "../api.js";
import { gateCard, lostCard } from "../cards.js";
import { fill, h, keyed } from "../dom.js";
import { icon } from "../icons.js";
import { waiting } from "../sidebar.js";
import { addView, pageHeader, setTitle } from "../views.js";
import { titleOf, who } from "../words.js";

/** @import {GateView, Waiting} from "../types.js" */
/** @typedef {Waiting & {view?: GateView}} Item a gate, or else the session's lost turn */

/** @param {Item} item */
const keyOf = ({ session, view }) => `${session.id} ${view?.gate.id ?? session.turns}`;

/** @param {Item} item */
const entry = ({ session, input, view, leftovers }) => h("article", { class: "wanted" },
  h("a", { href: `#/s/${session.id}`, dir: "auto" }, titleOf(session)),
  h("p", { class: "aside" }, `${who(input.by)}: ${input.text}`),
  view ? gateCard(session.id, view) : lostCard(session.id, session.turns, leftovers),
);

addView({
  path: "/waiting",
  role: "driver",
  nav: { label: "Waiting for me", icon: "inbox" },
  mount(page, _, left) {
    setTitle("Waiting for me");
    const list = h("div", { class: "column" }), show = keyed(list, keyOf, entry);
    const none = h("div", { class: "empty", hidden: true }, icon("check"), h("h2", {}, "Nothing is waiting for you"), h("p", {}, "Permissions, questions and lost turns from all your sessions show up here."));
    /** New cards go at the end, so that none takes another's place under the pointer. @type {Map<string, number>} */
    const order = new Map();
    const rank = (/** @type {Item} */ item) => order.get(keyOf(item)) ?? 0;
    const draw = () => {
      const items = waiting.sessions.flatMap((/** @type {Item} */ item) => (item.gates.length ? item.gates.map((view) => ({ ...item, view })) : [item]));
      for (const item of items) if (!order.has(keyOf(item))) order.set(keyOf(item), order.size);
      show(items.sort((a, b) => rank(a) - rank(b)));
      none.hidden = !waiting.read || items.length > 0;
    };
    fill(page, pageHeader(h("div", { class: "titles" }, h("h1", {}, "Waiting for me"))), h("div", { class: "scroller" }, list, none));
    bus.addEventListener("waiting", draw, { signal: left });
    bus.dispatchEvent(new Event("sessions"));
    draw();
  },
});
