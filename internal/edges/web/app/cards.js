// Cards for what waits on a person: gates, and a lost turn.

import { bus, control, may, Problem } from "./api.js";
import { cardDraft } from "./carddrafts.js";
import { build, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { keepUnsent } from "./outbox.js";
import { questions } from "./questions.js";
import { steadyButton } from "./steady.js";
import { verdicts } from "./verdicts.js";
import { clock } from "./words.js";

/** @import {Gate, GateView, Right, Rights} from "./types.js" */
/**
 * @typedef {object} Card what a gate's controls work with
 * @property {string} session
 * @property {GateView} view
 * @property {Right} right
 * @property {(answer: Record<string, unknown>) => Promise<boolean>} answer is false if the answer does not fit
 * @property {(text: string) => void} warn says something on the card, which stays open
 */

/** @type {Record<string, [icon: string, heading: string]>} */
const kinds = {
  permission: ["shield", "Allow this?"],
  plan: ["think", "Approve this plan?"],
  question: ["question", "The agent asks"],
  budget: ["alert", "Spend more?"],
};

/**
 * rightAt goes by the role alone if the rights are not known, as for a card from the past.
 * @param {Gate} gate
 * @param {Rights} [rights]
 * @returns {Right}
 */
export function rightAt(gate, rights) {
  const question = gate.kind === "question";
  if (rights) return question ? rights.questions : rights.approvals;
  const able = may(question ? "driver" : "approver");
  return { allow: able, deny: able, grant: able };
}

/**
 * gateCard answers only its own gate, by id. The bus says "answered" when it has.
 * @param {string} session
 * @param {GateView} view
 * @param {string} [folder] where the session works
 * @param {Rights} [rights]
 */
export function gateCard(session, view, folder, rights) {
  const { gate, title, blocks, plan } = view;
  const problem = h("p", { class: "problem", role: "alert" });
  const warn = (/** @type {string} */ text) => void fill(problem, text);

  /** @type {Card["answer"]} */
  async function answer(given) {
    // The card may go before the answer comes, and its words would then count as unsent.
    const words = draft.take();
    try {
      await control(session, { kind: "answer", answer: { gate: gate.id, ...given } });
    } catch (error) {
      const code = error instanceof Problem ? error.code : "";
      if (code !== "gate_settled" && code !== "gate_closed") draft.save();
      else if (words) keepUnsent(session, words, `The request ${gate.id} closed before you sent this.`);
      if (code !== "invalid") throw error;
      warn(`${/** @type {Problem} */ (error).message}.`);
      return false;
    }
    if (card.contains(document.activeElement) || document.activeElement === document.body) refocus();
    card.inert = true;
    bus.dispatchEvent(new Event("answered"));
    return true;
  }

  const [symbol, heading] = kinds[plan ? "plan" : gate.kind] ?? kinds.permission;
  const right = rightAt(gate, rights);
  const controls = gate.kind === "question" ? questions : verdicts;
  const card = h("section", { class: "card gate", "aria-label": `${heading} ${title}`, "data-gate": gate.id },
    h("header", {},
      icon(symbol),
      h("h2", {}, heading),
      h("span", { class: "subject" }, !plan && title),
      h("span", { class: "aside" }, h("code", {}, gate.id), gate.expires && ` · Expires ${clock(gate.expires)}`)),
    blocks && h("div", { class: "call" }, ...blocks.map(build)),
    folder && gate.tool && !plan && h("p", { class: "aside folder" }, "In ", h("code", {}, folder)),
    !right.allow && right.waiting && h("p", { class: "aside who-may" }, right.waiting),
    ...controls({ session, view, right, answer, warn }),
    problem,
  );
  const draft = cardDraft(session, gate.id, card);
  return card;
}

/** refocus keeps a keyboard's place when a card goes. On a phone it would raise the keys. */
function refocus() {
  if (matchMedia("(pointer: fine)").matches) document.querySelector("textarea")?.focus();
}

/** @param {string} session @param {number} generation @param {string} [leftovers] @param {Rights} [rights] */
export function lostCard(session, generation, leftovers, rights) {
  const prompts = !rights?.no_prompts;
  const settle = (/** @type {string} */ kind) => () => control(session, { kind, generation }).then(refocus);
  return h("section", { class: "card lost", "aria-label": "A lost turn" },
    h("header", {}, icon("alert"), h("h2", {}, "This turn was cut off")),
    h("p", {}, "The process that ran it stopped, so nobody knows how much of it was done. Belay will not run it again by itself, and later prompts wait."),
    leftovers && h("pre", { class: "leftovers" }, leftovers),
    may("driver") && h("div", { class: "options" },
      prompts && steadyButton({ class: "primary continue" }, settle("continue"), "Continue"),
      prompts && h("span", {}, "The agent checks what was done, and goes on."),
      steadyButton({ class: "discard" }, settle("discard"), "Discard"), h("span", {}, "Go on without this turn. Its changes to files stay."),
    ),
  );
}
