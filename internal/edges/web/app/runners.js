// Remote runners: the machines, other than the server's, that a session can be on.

import { api, control, may } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { steadyButton } from "./steady.js";

/** @import {Head} from "./types.js" */

/**
 * @typedef {object} Runner
 * @property {string} name
 * @property {string} user
 * @property {boolean} online
 * @property {boolean} usable
 * @property {string} [seen]
 * @property {string} [host]
 * @property {string[]} [agents]
 * @property {string[]} [workspaces]
 * @property {string[]} [allow]
 */

/** @returns {Promise<Runner[]>} */
export const listRunners = async () => (await api("GET", "/runners")).runners;

/** fullName is how a new session asks for a runner. @param {Runner} runner */
export const fullName = ({ user, name }) => `${user}/${name}`;

/**
 * offlineCard says that a session waits for its runner, and offers a way out of a turn that is under way.
 * @param {string} session
 * @param {Head} head
 */
export function offlineCard(session, head) {
  const inTurn = head.status === "running" || head.status === "waiting";
  const giveUp = () => control(session, { kind: "discard", generation: head.turns });
  const outlook = head.stopping
    ? "The agent may still be at work there. It is stopped when the runner is back."
    : "The session goes on when it is back.";
  return h("section", { class: "card offline", "aria-label": "The runner is offline" },
    h("header", {}, icon("clock"), h("h2", {}, `The runner ${head.runner} is offline`)),
    h("p", {}, outlook),
    inTurn && may("driver") && h("div", { class: "options" },
      steadyButton({ class: "give-up" }, giveUp, "Give up"),
      h("span", {}, "Go on without this turn. Its changes to files stay."),
    ),
  );
}
