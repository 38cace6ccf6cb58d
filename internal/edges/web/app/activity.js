// What a conversation's page says about its session's state.

import { may } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import {Picture} from "./live.js" */
/** @import {Head} from "./types.js" */

/**
 * placeholder is for the message box.
 * @param {Picture} picture
 */
export function placeholder({ head, gates, rights }) {
  if (!may("driver")) return "You can read this session. Type / for commands.";
  if (gates.length === 1 && gates[0].gate.kind === "question") return "Answer above, or type your answer";
  if (gates.length === 1 && rights.approvals.allow) return "Type allow or deny, or queue a message";
  if (rights.no_prompts) return "Type / for commands";
  return head.status === "idle" ? "Send a message, or type / for commands" : "Queue another message";
}

/**
 * activity is the line under the last turn.
 * @param {Head} head
 */
export function activity(head) {
  if (head.deleted) return `This session is gone: ${head.deleted}.`;
  if (head.offline) return ""; // a card says so
  if (head.stopping) return "Stopping…";
  if (head.status === "running") return "Working…";
  if (head.waiting || !head.held) return head.waiting;
  return "A restore is holding earlier prompts. An admin releases or discards them with the command belay held.";
}

/**
 * @param {string} kind
 * @param {string} symbol
 * @param {string} text
 */
const remark = (kind, symbol, text) => h("p", { class: `remark ${kind}` }, icon(symbol), h("span", {}, text));

/**
 * background lists what the agent has running between turns, or says why that was stopped.
 * @param {Head} head
 */
export function background(head) {
  if (head.native) return [remark("notice", "alert", `${head.native}.`)];
  if (head.tasks) return head.tasks.map((task) => remark("task", "execute", `In the background: ${task.title}`));
  return head.tasks_stopped && head.status === "idle" ? [remark("notice", "alert", head.tasks_stopped)] : [];
}

/**
 * refusal says why the pool would take no prompt from this person.
 * @param {Picture} picture
 */
export function refusal({ head, rights }) {
  const told = rights.no_prompts && may("driver") && !head.deleted;
  return told ? [remark("notice", "alert", `You cannot send prompts here: ${rights.no_prompts}.`)] : [];
}

/**
 * whereabouts is the line under the title.
 * @param {Head} head
 */
export function whereabouts({ archived, agent, runner, workspace, branch, members }) {
  return [archived && "Archived", agent, runner && `on ${runner}`, workspace, branch, members && "shared"].filter(Boolean).join(" · ");
}
