// Cards for what waits on a person: gates, and a lost turn.

import { control, may } from "./api.js";
import { build, h } from "./dom.js";
import { icon } from "./icons.js";
import { steadyButton } from "./steady.js";
import { clock } from "./words.js";

/** @import {Gate, GateView, Question} from "./types.js" */
/** @typedef {(answer: Record<string, unknown>) => Promise<void>} Answer */

/** @param {Gate} gate @param {Answer} answer @param {boolean} [plan] */
function verdicts(gate, answer, plan) {
  if (!may("approver")) return [h("p", { class: "aside" }, "Waiting for someone with the approver role.")];
  const tool = plan ? undefined : gate.tool;
  const scope = tool && h("select", { "aria-label": "What to allow" },
    h("option", { value: "" }, "Just this once"),
    h("option", { value: "tool" }, `Every use of ${tool.name} here, for a while`),
    h("option", { value: "all" }, "Every tool here, for a while"),
    h("option", { value: "dir" }, "All my sessions in this folder, for a while"),
  );
  /** @type {HTMLInputElement} */
  const reason = h("input", {
    placeholder: plan ? "Or say what to change" : "Or say what to do instead",
    "aria-label": plan ? "Comments to send the plan back with" : "A reason to give with a denial",
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && reason.value && deny.click(),
  });
  const deny = steadyButton({ class: "deny" }, () => answer({ verdict: "deny", reason: reason.value.trim() }), plan ? "Send back" : "Deny");
  const allow = steadyButton({ class: "primary allow" }, () => answer({ verdict: "allow", grant: scope?.value }), plan ? "Approve" : "Allow");
  return [h("div", { class: "actions" }, h("div", { class: "pair" }, allow, scope), h("div", { class: "pair wide" }, gate.tool && reason, deny))];
}

/** @param {Question} question @param {string} name */
function field(question, name) {
  const choices = question.choices ?? [];
  const boxes = choices.map((choice) => h("input", { type: question.multiple ? "checkbox" : "radio", name, value: choice.id }));
  const text = h("input", { "aria-label": question.text, placeholder: choices.length ? "Or your own answer" : "Your answer" });
  if (!question.multiple) {
    text.oninput = () => boxes.forEach((box) => (box.checked = false));
    for (const box of boxes) box.onchange = () => (text.value = "");
  }
  const element = h("fieldset", {},
    h("legend", {}, question.text),
    ...choices.map((choice, i) => h("label", { class: "choice" }, boxes[i], h("span", {}, choice.label || choice.id, choice.description && h("small", {}, choice.description)))),
    (question.write_in || !choices.length) && text,
  );
  return { element, response: () => ({ choices: boxes.filter((box) => box.checked).map((box) => box.value), text: text.value.trim() }) };
}

/** @param {Gate} gate @param {Answer} answer @param {string} session */
function questions(gate, answer, session) {
  const fields = (gate.questions ?? []).map((question, i) => field(question, `${session} ${gate.id} ${i}`));
  for (const { element } of fields) element.disabled = !may("driver");
  return [
    ...fields.map(({ element }) => element),
    may("driver") && h("div", { class: "actions" }, h("div", { class: "pair" },
      steadyButton({ class: "primary respond" }, () => answer({ verdict: "respond", responses: fields.map((f) => f.response()) }), "Answer"),
      steadyButton({}, () => answer({ verdict: "skip" }), "Skip"),
    )),
  ];
}

/** @type {Record<string, [icon: string, heading: string]>} */
const kinds = { permission: ["shield", "Allow this?"], question: ["question", "The agent asks"], budget: ["alert", "Spend more?"] };

/** gateCard answers only its own gate, by id. @param {string} session @param {GateView} view */
export function gateCard(session, { gate, title, blocks, plan }) {
  /** @type {Answer} */
  const answer = async (given) => {
    await control(session, { kind: "answer", answer: { gate: gate.id, ...given } });
    if (card.contains(document.activeElement) || document.activeElement === document.body) refocus();
    card.inert = true;
  };
  const [symbol, heading] = plan ? ["think", "Approve this plan?"] : kinds[gate.kind] ?? kinds.permission;
  const card = h("section", { class: "card gate", "aria-label": `${heading} ${title}`, "data-gate": gate.id },
    h("header", {}, icon(symbol), h("h2", {}, heading), h("span", { class: "subject" }, !plan && title), gate.expires && h("span", { class: "aside" }, `Expires ${clock(gate.expires)}`)),
    blocks && h("div", { class: "call" }, ...blocks.map(build)),
    ...(gate.kind === "question" ? questions(gate, answer, session) : verdicts(gate, answer, plan)),
  );
  return card;
}

/** refocus keeps a keyboard's place when a card goes. On a phone it would raise the keys. */
function refocus() {
  if (matchMedia("(pointer: fine)").matches) document.querySelector("textarea")?.focus();
}

/** @param {string} session @param {number} generation @param {string} [leftovers] */
export function lostCard(session, generation, leftovers) {
  const settle = (/** @type {string} */ kind) => () => control(session, { kind, generation }).then(refocus);
  return h("section", { class: "card lost", "aria-label": "A lost turn" },
    h("header", {}, icon("alert"), h("h2", {}, "This turn was cut off")),
    h("p", {}, "The process that ran it stopped, so nobody knows how much of it was done. Belay will not run it again by itself, and later prompts wait."),
    leftovers && h("pre", { class: "leftovers" }, leftovers),
    may("driver") && h("div", { class: "options" },
      steadyButton({ class: "primary continue" }, settle("continue"), "Continue"), h("span", {}, "The agent checks what was done, and goes on."),
      steadyButton({ class: "discard" }, settle("discard"), "Discard"), h("span", {}, "Go on without this turn. Its changes to files stay."),
    ),
  );
}
