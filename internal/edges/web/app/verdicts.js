// The controls of a card that asks for permission, for a plan's approval or for more budget.

import { h, onEnter } from "./dom.js";
import { keepUnsent } from "./outbox.js";
import { steadyButton } from "./steady.js";

/** @import {Card} from "./cards.js" */

/** @param {string} tool */
function scopes(tool) {
  return h("select", { "aria-label": "What to allow" },
    h("option", { value: "" }, "Just this once"),
    h("option", { value: "tool" }, `Every use of ${tool} here, for a while`),
    h("option", { value: "all" }, "Every tool here, for a while"),
    h("option", { value: "dir" }, "All my sessions in this folder, for a while"),
  );
}

/** @param {Card} card */
export function verdicts({ session, view, right, answer, warn }) {
  if (!right.deny) return [];
  const { gate, plan } = view;
  const [yes, no] = plan ? ["Approve", "Send back"] : ["Allow", "Deny"];
  const scope = right.grant && gate.tool && !plan ? scopes(gate.tool.name) : undefined;
  const reason = h("input", {
    placeholder: plan ? "Or say what to change" : "Or say what to do instead",
    "aria-label": plan ? "Comments to send the plan back with" : "A reason to give with a denial",
  });
  let warnedOf = "";

  // Someone who writes "only in staging" and allows has not meant to allow it everywhere.
  async function permit() {
    const words = reason.value.trim();
    if (words && words !== warnedOf) {
      warnedOf = words;
      return warn(`The agent gets your words only with ${no}. Press ${yes} again to go ahead without them.`);
    }
    const taken = await answer({ verdict: "allow", grant: scope?.value });
    if (taken && words) keepUnsent(session, words, `This did not go to the agent with ${yes}.`);
  }

  const deny = steadyButton({ class: "deny" }, () => answer({ verdict: "deny", reason: reason.value.trim() }), no);
  const allow = steadyButton({ class: "primary allow" }, permit, yes);
  onEnter(reason, () => reason.value && deny.click());
  return [
    h("div", { class: "actions" },
      right.allow && h("div", { class: "pair" }, allow, scope),
      h("div", { class: "pair wide" }, gate.tool && reason, deny)),
  ];
}
