// One turn: the prompt, and all that came of it.

import { blobURL } from "./api.js";
import { arrange, build, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { clock, size, who } from "./words.js";

/** @import {Attachment, BlobName, Input, Part, Tree, Turn} from "./types.js" */

/** @param {string} session @param {Attachment} file */
function attachment(session, file) {
  const href = blobURL(session, file.blob);
  if (/^image\/(png|jpeg|gif|webp)$/.test(file.media_type)) {
    return h("a", { class: "picture", href, target: "_blank" }, h("img", { src: href, alt: file.name || "An image", loading: "lazy" }));
  }
  return h("a", { class: "chip", href, download: file.name || "attachment" }, icon("read"), `${file.name || "A file"} · ${size(file.blob.size)}`);
}

/** @param {string} session @param {BlobName | undefined} whole */
const wholeLink = (session, whole) =>
  whole && h("a", { class: "whole", href: blobURL(session, whole), download: "whole.json" }, `This is only the start. Download the whole (${size(whole.size)})`);

/** @type {Record<string, string>} */
const deeds = { continue: "continued the lost turn", retry: "tried again", compress: "asked to shorten the context" };

/** @param {string} session @param {Input} input @param {string} time */
function prompt(session, input, time) {
  if (input.kind === "unprompted") {
    return h("p", { class: "byline unprompted" }, `The agent went on by itself, for ${who(input.by)}`, h("time", { datetime: time }, clock(time)));
  }
  return h("div", { class: "prompt" },
    h("p", { class: "byline" }, h("b", {}, who(input.by)), deeds[input.kind], h("time", { datetime: time }, clock(time))),
    input.text && input.kind !== "continue" && h("div", { class: "bubble", dir: "auto" }, input.text),
    input.attachments && h("div", { class: "files" }, ...input.attachments.map((file) => attachment(session, file))),
    wholeLink(session, input.whole),
  );
}

/** painter keeps parent showing some blocks, and builds only those that are new. @param {HTMLElement} parent */
function painter(parent) {
  /** @type {WeakMap<object, Element>} */
  const built = new WeakMap();
  return (/** @type {Tree[]} */ blocks) => arrange(parent, blocks.map((block) => {
    if (typeof block === "string") return h("span", {}, block);
    if (!built.has(block)) built.set(block, /** @type {Element} */ (build(block)));
    return /** @type {Element} */ (built.get(block));
  }));
}

/** tally counts the lines that a call's diffs add and remove. @param {Tree[]} blocks */
function tally(blocks) {
  const lines = blocks.flatMap((block) => (block[1] === "diff" ? block[3].slice(2) : []));
  const count = (/** @type {string} */ kind) => lines.filter((line) => line[1] === kind).length;
  return lines.length > 0 && h("span", { class: "tally" }, h("ins", {}, `+${count("added")}`), h("del", {}, `−${count("removed")}`));
}

/** @type {Record<string, string>} */
const callStates = { pending: "waiting", in_progress: "running", failed: "failed" };

/** fold is reasoning or a tool call. Its body is built only while it is open. @param {string} session @param {Part} part */
function fold(session, part) {
  const summary = h("summary"), body = h("div", { class: part.kind === "tool" ? "call" : "prose" }), foot = h("div");
  const element = h("details", { class: `fold ${part.kind}` }, summary, body, foot);
  const paint = painter(body);
  const open = () => element.open && (paint(part.blocks ?? []), fill(foot, wholeLink(session, part.whole)));
  element.addEventListener("toggle", open);
  return {
    element,
    show(/** @type {Part} */ next) {
      part = next;
      element.dataset.status = part.status ?? "";
      const state = callStates[part.status ?? ""];
      fill(summary, icon(part.kind === "tool" ? part.tool ?? "tool" : "think"), h("span", { class: "label" }, part.label), tally(part.blocks ?? []), state && h("span", { class: "state" }, state));
      open();
    },
  };
}

/**
 * @param {string} session
 * @param {Part} first
 * @returns {{element: HTMLElement, show: (part: Part) => void}}
 */
function partView(session, first) {
  if (first.kind === "tool" || first.kind === "thought") return fold(session, first);
  if (first.kind === "text") {
    const element = h("div", { class: "prose reply", dir: "auto" }), paint = painter(element);
    return { element, show: (part) => paint(part.blocks ?? []) };
  }
  const element = h("div", { class: first.kind === "steer" ? "prompt" : `remark ${first.kind}`, "data-status": first.status });
  const show = (/** @type {Part} */ part) => {
    if (part.image) fill(element, attachment(session, part.image));
    else if (part.kind === "steer") {
      const bubble = h("div", { class: "bubble", dir: "auto" }, ...(part.blocks ?? []).map(build));
      fill(element, h("p", { class: "byline" }, h("b", {}, part.label), "added"), bubble, wholeLink(session, part.whole));
    } else fill(element, icon(part.kind !== "verdict" ? "alert" : part.status === "deny" ? "close" : "check"), h("span", {}, part.label));
  };
  return { element, show };
}

/** @param {NonNullable<Turn["plan"]>} steps */
const plan = (steps) => [
  h("p", { class: "byline" }, h("b", {}, "Plan"), `${steps.filter((step) => step.status === "completed").length} of ${steps.length} done`),
  h("ol", {}, ...steps.map((step) =>
    h("li", { "data-status": step.status }, h("span", { class: "mark", role: "img", "aria-label": step.status.replace("_", " ") }, step.status === "completed" && icon("check")), step.text))),
];

/** @param {string} session @param {Turn} turn */
const changed = (session, { changes, generation }) => (changes ? [
  h("a", { href: `#/s/${session}/changes?turn=${generation}` }, icon("edit"), changes.heading),
  h("pre", {}, changes.files.join("\n")),
] : []);

/** @type {Record<string, string>} */
const endings = { cancelled: "Stopped", failed: "Failed", refused: "Refused", discarded: "Lost" };

/** @param {string} session @param {Turn} first */
export function turnView(session, first) {
  const steps = h("div", { class: "plan", hidden: true }), parts = h("div", { class: "parts" }), footer = h("footer");
  const files = h("div", { class: "changed", hidden: true });
  const element = h("article", { class: "turn", "data-generation": first.generation }, prompt(session, first.input, first.started), steps, parts, files, footer);
  /** @type {(ReturnType<typeof partView> & {part?: Part})[]} */
  let views = [];
  return {
    element,
    turn: first,
    show(/** @type {Turn} */ turn) {
      this.turn = turn;
      views = turn.parts.map((part, i) => {
        const view = views[i]?.part?.kind === part.kind ? views[i] : partView(session, part);
        if (views[i]?.part !== part) view.show(part);
        view.element.dataset.depth = String(Math.min(part.depth ?? 0, 3));
        return { ...view, part };
      });
      arrange(parts, views.map((view) => view.element));
      fill(steps, ...plan(turn.plan ?? [])).hidden = !turn.plan?.length;
      fill(files, ...changed(session, turn)).hidden = !turn.changes;
      element.dataset.outcome = turn.outcome ?? "";
      const ending = endings[turn.outcome ?? ""];
      fill(footer, ending && h("span", { class: "ending" }, h("b", {}, ending), turn.reason && `: ${turn.reason}`), turn.footer && h("span", {}, turn.footer));
    },
  };
}
