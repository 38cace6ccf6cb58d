// How a session's latest turn ended, as lists and cards show it.

import { control, may } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { steadyButton } from "./steady.js";

/** @import {Summary} from "./types.js" */
/** @typedef {{kind: "completed" | "failed" | "expired" | "denied" | "stopped", icon: string, label: string}} Outcome */

/** @param {number} count */
const requests = (count) => (count === 1 ? "1 request" : `${count} requests`);

/**
 * outcomeOf is null unless the latest turn has ended.
 * @param {Summary} session
 * @returns {Outcome | null}
 */
export function outcomeOf({ status, last_outcome: outcome, denied, expired }) {
  if (!outcome || (status !== "idle" && status !== "queued")) return null;
  if (outcome === "failed") return { kind: "failed", icon: "alert", label: "Failed" };
  if (outcome === "refused") return { kind: "failed", icon: "alert", label: "Refused" };
  if (outcome === "discarded") return { kind: "stopped", icon: "stop", label: "Discarded" };
  if (expired) return { kind: "expired", icon: "clock", label: `${requests(expired)} expired` };
  if (denied) return { kind: "denied", icon: "shield", label: `${requests(denied)} denied` };
  if (outcome === "completed") return { kind: "completed", icon: "check", label: "Completed" };
  return { kind: "stopped", icon: "stop", label: "Stopped" };
}

/** @param {Summary} session */
export const canCarryOn = (session) => Boolean(session.expired) && session.status === "idle" && may("driver");

/** carryOnButton names its turn, so a second press, here or elsewhere, starts nothing. @param {Summary} session */
export function carryOnButton(session) {
  const carryOn = () => control(session.id, { kind: "continue", generation: session.turns });
  return steadyButton({ class: "primary carry-on" }, carryOn, "Carry on");
}

/** @param {Summary} session */
export function expiredCard(session) {
  return h("section", { class: "card expired", "aria-label": "An expired request" },
    h("header", {}, icon("clock"), h("h2", {}, "Nobody answered in time")),
    h("div", { class: "options" },
      carryOnButton(session),
      h("span", {}, "The agent asks again, and goes on. This allows nothing by itself."),
    ),
  );
}
