// The first page: starting a session.

import { api, at, bus, newID, passing } from "../api.js";
import { sessionChoices } from "../choices.js";
import { commandIn } from "../commands.js";
import { composer } from "../composer.js";
import { fill, h, toast } from "../dom.js";
import { draftOf, newSession } from "../drafts.js";
import { send } from "../outbox.js";
import { replyCard } from "../pending.js";
import { addView, pageHeader, setTitle } from "../views.js";
import { mountOverview } from "./overview.js";

/** @import {Content} from "../drafts.js" */

/** With arguments, these commands prompt a new session or set it up. The others must not leave an empty one. */
const startingCommands = ["plan", "queue", "mode", "model", "agent", "instructions", "title", "budget", "share"];

/**
 * @param {HTMLElement} page
 * @param {AbortSignal} left
 */
function start(page, left) {
  const advice = h("p", { class: "aside" });
  const problem = h("p", { class: "problem", role: "alert" });
  const replies = h("div", { class: "replies", "aria-live": "polite" });
  const choices = sessionChoices(advise);
  const box = composer({ page, draft: newSession, tools: choices.tools, submit });

  /**
   * @param {string} agent
   * @param {boolean} ownerRuns
   * @param {string} refusal
   */
  function advise(agent, ownerRuns, refusal) {
    box.text.placeholder = agent === "shell" ? "echo hello from Belay" : "Describe a task, or ask a question";
    if (refusal) fill(advice, `You cannot start a session here: ${refusal}.`);
    else if (!ownerRuns) fill(advice, "No owner is running. What you send is stored, and runs when one starts.");
    else if (agent === "shell") fill(advice, "The shell agent runs each message as a command, once you allow it.");
    else fill(advice, "The session is stored as it goes. Close this tab whenever you like.");
  }

  /** @param {string} session */
  function go(session) {
    bus.dispatchEvent(new Event("sessions"));
    if (!left.aborted) location.hash = `#/s/${session}`;
  }

  /**
   * runAlone reports whether the content was a command that needs no session, which it has then run.
   * @param {Content} content
   */
  async function runAlone({ text, files }) {
    const command = commandIn(text);
    if (!command || (command.args && startingCommands.includes(command.name))) return false;
    const { reply, attach, needs_session: needsSession } = await api("POST", "/commands", { input_id: newID(), text });
    if (needsSession) return false;
    draftOf(newSession).remove({ text, files: [] });
    if (files.length) toast("That command takes no attachments, so they stay in the box for a new session.");
    if (attach) go(attach);
    else fill(replies, replyCard(text, h("pre", {}, reply), () => fill(replies)));
    return true;
  }

  /** create waits for an owner to accept the folder and the agent, if one is there to do so. */
  async function create() {
    const { id } = await api("POST", "/sessions", choices.spec());
    if (choices.ownerRuns()) await api("POST", at(id, "/commands?wait=5s"), { kind: "open", input_id: "new" });
    return id;
  }

  /** @param {Content} content */
  async function submit(content) {
    fill(problem);
    try {
      if (await runAlone(content)) return false;
      const session = await create();
      choices.clear();
      send(session, content, []);
      go(session);
      return true;
    } catch (error) {
      if (passing(error)) throw error;
      choices.dropKey();
      fill(problem, /** @type {Error} */ (error).message);
      return false;
    }
  }

  setTitle("New session");
  const heading = h("h1", {}, "What shall we work on?");
  const form = h("div", { class: "start" }, heading, box.element, problem, choices.worktree, advice, replies);
  fill(page, pageHeader(), form);
  mountOverview(page, left);
}

addView({
  path: "/",
  role: "driver",
  nav: { label: "New session", icon: "plus" },
  mount: (page, _, left) => start(page, left),
});

addView({
  path: "/",
  mount(page, _, left) {
    setTitle("Sessions");
    fill(page, pageHeader(), h("div", { class: "empty" }, h("h1", {}, "Choose a session"), h("p", {}, "As a viewer, you can read those that are shared with you.")));
    mountOverview(page, left);
  },
});
