// One turn: the prompt, and all that came of it.

import { arrange, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { attachment, bubble, partView, wholeLink } from "./parts.js";
import { clock, who } from "./words.js";

/** @import {PartView} from "./parts.js" */
/** @import {Part, Turn} from "./types.js" */

/** @type {Record<string, string>} */
const deeds = { continue: "continued the lost turn", retry: "tried again", compress: "asked to shorten the context" };

/**
 * @param {string} session
 * @param {Turn} turn
 */
function prompt(session, { input, started, generation }) {
  const link = { href: `#/s/${session}/turn/${generation}`, title: `Link to turn ${generation}` };
  const time = h("a", link, h("time", { datetime: started }, clock(started)));
  if (input.kind === "unprompted") {
    return h("p", { class: "byline unprompted" }, `The agent went on by itself, for ${who(input.by)}`, time);
  }
  return h("div", { class: "prompt" },
    h("p", { class: "byline" }, h("b", {}, who(input.by)), input.after_expiry ? "carried on" : deeds[input.kind], time),
    input.text && input.kind !== "continue" && bubble(input.text),
    input.attachments && h("div", { class: "files" }, ...input.attachments.map((file) => attachment(session, file))),
    wholeLink(session, input.whole),
  );
}

/** @param {NonNullable<Turn["plan"]>} steps */
function plan(steps) {
  const done = steps.filter((step) => step.status === "completed").length;
  const items = steps.map(({ status, text }) => {
    const mark = h("span", { class: "mark", role: "img", "aria-label": status.replace("_", " ") });
    if (status === "completed") mark.append(icon("check"));
    return h("li", { "data-status": status }, mark, text);
  });
  return [h("p", { class: "byline" }, h("b", {}, "Plan"), `${done} of ${steps.length} done`), h("ol", {}, ...items)];
}

/**
 * @param {string} session
 * @param {Turn} turn
 */
function changed(session, { changes, generation }) {
  if (!changes) return [];
  return [
    h("a", { href: `#/s/${session}/changes?turn=${generation}` }, icon("edit"), changes.heading),
    h("pre", {}, changes.files.join("\n")),
  ];
}

/** @type {Record<string, string>} */
const endings = { cancelled: "Stopped", failed: "Failed", refused: "Refused", discarded: "Lost" };

/**
 * ending says how a turn ended, unless that was well. A reason may begin with the outcome's own word.
 * @param {Turn} turn
 */
function ending({ outcome = "", reason = "", parts }) {
  const denial = /^the command was denied /.test(reason) && parts.some((part) => part.status === "denied");
  if (denial) return h("span", { class: "ending" }, h("b", {}, "Denied"), ", so the command was not run");
  const word = endings[outcome];
  if (!word) return undefined;
  const repeats = reason.startsWith(`${word.toLowerCase()} `);
  const rest = repeats ? reason.slice(word.length) : reason && `: ${reason}`;
  return h("span", { class: "ending" }, h("b", {}, word), rest);
}

/**
 * @param {string} session
 * @param {Turn} first
 */
export function turnView(session, first) {
  const steps = h("div", { class: "plan", hidden: true });
  const parts = h("div", { class: "parts" });
  const files = h("div", { class: "changed", hidden: true });
  const footer = h("footer");
  const element = h("article", { class: "turn", "data-generation": first.generation });
  fill(element, prompt(session, first), steps, parts, files, footer);
  /** By key, which a part keeps when a verdict is put before it, so that an open fold stays open. */
  let views = /** @type {Map<string, {view: PartView, part: Part}>} */ (new Map());

  /** @param {Part[]} list */
  function showParts(list) {
    const before = views;
    views = new Map();
    for (const part of list) {
      const had = before.get(part.key);
      const view = had?.view ?? partView(session, part);
      if (had?.part !== part) view.show(part);
      view.element.dataset.depth = String(Math.min(part.depth ?? 0, 3));
      views.set(part.key, { view, part });
    }
    arrange(parts, [...views.values()].map(({ view }) => view.element));
  }

  return {
    element,
    turn: first,
    show(/** @type {Turn} */ turn) {
      this.turn = turn;
      showParts(turn.parts);
      fill(steps, ...plan(turn.plan ?? []));
      steps.hidden = !turn.plan?.length;
      fill(files, ...changed(session, turn));
      files.hidden = !turn.changes;
      element.dataset.outcome = turn.outcome ?? "";
      fill(footer, ending(turn), turn.footer && h("span", {}, turn.footer));
    },
  };
}
