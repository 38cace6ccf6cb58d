// The form on a card that asks questions. The session's owner judges the answers.

import { h, onEnter } from "./dom.js";
import { steadyButton } from "./steady.js";

/** @import {Card} from "./cards.js" */
/** @import {Choice, Question} from "./types.js" */

/**
 * keysFor picks a phone's keyboard. Those for numbers have no minus sign.
 * @param {Question} question
 */
function keysFor({ constraint = {} }) {
  const { type, min = -1 } = constraint;
  if (!type || min < 0) return undefined;
  return type === "integer" ? "numeric" : "decimal";
}

/**
 * @param {Choice} choice
 * @param {HTMLInputElement} box
 */
function choiceLabel({ id, label, description }, box) {
  return h("label", { class: "choice" }, box, h("span", {}, label || id, description && h("small", {}, description)));
}

/**
 * @param {Question} question
 * @param {string} name groups its choices
 * @param {boolean} disabled
 */
function field(question, name, disabled) {
  const choices = question.choices ?? [];
  const type = question.multiple ? "checkbox" : "radio";
  const boxes = choices.map((choice) => h("input", { type, name, value: choice.id }));
  const text = h("input", {
    "aria-label": question.text,
    placeholder: choices.length ? "Or your own answer" : "Your answer",
    inputmode: keysFor(question),
  });
  if (!question.multiple) {
    text.oninput = () => {
      for (const box of boxes) box.checked = false;
    };
    for (const box of boxes) {
      box.oninput = () => {
        text.value = "";
      };
    }
  }
  const element = h("fieldset", { disabled },
    h("legend", {}, question.text, question.constraint?.required && h("span", { class: "aside" }, " · required")),
    ...choices.map((choice, i) => choiceLabel(choice, boxes[i])),
    (question.write_in || !choices.length) && text,
  );
  const response = () => ({
    choices: boxes.filter((box) => box.checked).map((box) => box.value),
    text: text.value.trim(),
  });
  return { element, response };
}

/** @param {Card} card */
export function questions({ session, view, right, answer, warn }) {
  const { id, questions: asked = [] } = view.gate;
  const fields = asked.map((question, i) => field(question, `${session} ${id} ${i}`, !right.allow));
  const elements = fields.map(({ element }) => element);
  if (!right.allow) return elements;

  function submit() {
    const responses = fields.map(({ response }) => response());
    const empty = responses.every(({ choices, text }) => !choices.length && !text);
    if (empty) return warn("Nothing is filled in. Give an answer, or press Skip.");
    return answer({ verdict: "respond", responses });
  }

  const respond = steadyButton({ class: "primary respond" }, submit, "Answer");
  const skip = steadyButton({ class: "pass" }, () => answer({ verdict: "skip" }), "Skip");
  for (const element of elements) onEnter(element, () => respond.click());
  return [...elements, h("div", { class: "actions" }, h("div", { class: "pair even" }, respond, skip))];
}
