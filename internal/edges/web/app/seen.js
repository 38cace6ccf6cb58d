// Which cards a person could have had in mind when they began to type. Only those
// can be answered by the text, so it never settles a card that came meanwhile.

/** @import {Gate} from "./types.js" */

/** How long after a card has gone someone may still begin to answer it, in milliseconds. */
const reaction = 2000;

export function seenCards() {
  /** @type {Gate[]} */
  let showing = [];
  /** @type {{gate: Gate, at: number}[]} */
  let gone = [];
  /** The cards at the first key of the text in the box. @type {Gate[] | null} */
  let atFirstKey = null;
  /** Gates that were answered from this page, whose going surprises nobody. @type {Set<unknown>} */
  const own = new Set();

  return {
    /** @param {Gate[]} gates those that are on the page now */
    show(gates) {
      const now = performance.now();
      const left = showing.filter((old) => !gates.some((gate) => gate.id === old.id));
      gone = [...gone.filter((card) => now - card.at < reaction), ...left.map((gate) => ({ gate, at: now }))];
      showing = gates;
    },
    /** @param {string | null | undefined} id */
    answered(id) {
      own.add(id);
    },
    /** @param {string} text what is in the box after an edit */
    typed(text) {
      if (!text) {
        atFirstKey = null;
        return;
      }
      const justGone = gone.filter((card) => !own.has(card.gate.id) && performance.now() - card.at < reaction);
      atFirstKey ??= [...justGone.map((card) => card.gate), ...showing];
    },
    /** cards are those that the text in the box can answer. */
    cards: () => atFirstKey ?? [],
  };
}
