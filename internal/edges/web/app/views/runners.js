// The runners that a person can use, and whether each is online.

import { age } from "../ages.js";
import { rest } from "../api.js";
import { fill, h } from "../dom.js";
import { fullName, listRunners } from "../runners.js";
import { addView, pageHeader, setTitle } from "../views.js";

/** @import {Runner} from "../runners.js" */

const refreshEvery = 3000;

/** @param {Runner} runner */
function state({ online, seen }) {
  if (online) return ["Online"];
  return seen ? ["Offline · ", age(seen)] : ["Never connected"];
}

/** @param {Runner} runner */
function drawRunner(runner) {
  const allowed = (runner.allow ?? []).map((name) => (name === "*" ? "everyone" : name));
  const facts = [
    ["Machine", runner.host],
    ["Agents", runner.agents?.join(", ")],
    ["Folders", runner.workspaces?.join(", ")],
    ["For", [runner.user, ...allowed].join(", ")],
  ].filter(([, value]) => value);
  return h("li", { class: runner.online ? "online" : "" },
    h("header", {}, h("span", { class: "dot" }), h("h2", {}, fullName(runner)),
      h("span", { class: "aside" }, ...state(runner))),
    h("dl", {}, ...facts.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, value)])),
  );
}

/**
 * @param {HTMLElement} page
 * @param {AbortSignal} left
 */
async function showRunners(page, left) {
  setTitle("Runners");
  const list = h("ul");
  const note = h("p", { class: "aside", role: "status" });
  fill(page,
    pageHeader(h("div", { class: "titles" }, h("h1", {}, "Runners"))),
    h("div", { class: "scroller" }, h("div", { class: "column runners" }, list, note)));
  let drawn = "";
  while (!left.aborted) {
    try {
      const runners = await listRunners();
      if (JSON.stringify(runners) !== drawn) fill(list, ...runners.map(drawRunner));
      drawn = JSON.stringify(runners);
      fill(note, "A runner runs sessions on someone's own machine. An admin makes its token with ",
        h("code", {}, "belay token create USER --runner NAME"), ", and ", h("code", {}, "belay runner"), " starts it.");
    } catch (error) {
      fill(note, /** @type {Error} */ (error).message);
    }
    await rest(refreshEvery);
  }
}

addView({
  path: "/runners",
  role: "driver",
  nav: { label: "Runners", icon: "execute" },
  mount: (page, _, left) => showRunners(page, left),
});
