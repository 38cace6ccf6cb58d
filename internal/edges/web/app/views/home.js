// The first page: starting a session.

import { api, newID } from "../api.js";
import { composer, upload } from "../composer.js";
import { fill, h } from "../dom.js";
import { send } from "../outbox.js";
import { addView, pageHeader, setTitle } from "../views.js";

/** @param {HTMLElement} page */
function start(page) {
  // With a key, asking again after a failure finds the same session. That keeps
  // the agent and folder that it began with, so other choices need another key.
  /** @type {Map<string, string>} */
  const keys = new Map();
  const agent = h("select", { class: "quiet", "aria-label": "Agent", title: "Agent", hidden: true });
  const workspace = h("input", { class: "quiet", "aria-label": "Workspace", placeholder: "Default folder", title: "A folder on the machine that runs the agent", spellcheck: "false" });
  const isolation = h("select", { class: "quiet", "aria-label": "Worktree", title: "Whether the session has a git worktree of its own" },
    h("option", { value: "" }, "Default isolation"), h("option", { value: "worktree" }, "Own worktree"), h("option", { value: "none" }, "No worktree"));
  const base = h("input", { class: "quiet", "aria-label": "Base branch", placeholder: "From the current branch", spellcheck: "false", hidden: true });
  isolation.onchange = () => (base.hidden = isolation.value !== "worktree");
  const advice = h("p", { class: "aside" });
  const box = composer({
    draft: "new", tools: h("div", { class: "tools" }, agent, workspace),
    async submit(text, files) {
      const choices = { agent: agent.value, workspace: workspace.value.trim(), isolation: isolation.value, base: base.hidden ? "" : base.value.trim() };
      const chosen = JSON.stringify(choices);
      if (!keys.has(chosen)) keys.set(chosen, `web:${newID()}`);
      const { id } = await api("POST", "/sessions", { key: keys.get(chosen), ...choices });
      send(id, text, await upload(id, files), []);
      location.hash = `#/s/${id}`;
    },
  });
  agent.onchange = () => {
    const shell = agent.value === "shell";
    box.text.placeholder = shell ? "echo hello from Belay" : "Describe a task, or ask a question";
    fill(advice, shell ? "The shell agent runs each message as a command, once you allow it." : "The session is stored as it goes. Close this tab whenever you like.");
  };
  agent.dispatchEvent(new Event("change"));
  api("GET", "/agents").then((/** @type {{agents: string[]}} */ { agents }) => {
    fill(agent, ...agents.map((name) => h("option", { value: name }, name))).hidden = !agents.length;
    if (agents.length) agent.dispatchEvent(new Event("change"));
    else fill(advice, "No owner is running. What you send is stored, and runs when one starts.");
  }, () => {}); // the default agent will do
  fill(page, pageHeader(), h("div", { class: "start" }, h("h1", {}, "What shall we work on?"), box.element, h("div", { class: "isolation" }, isolation, base), advice));
}

addView({ path: "/", role: "driver", nav: { label: "New session", icon: "plus" }, mount: (page) => (setTitle("New session"), start(page)) });

addView({
  path: "/",
  mount(page) {
    setTitle("Sessions");
    fill(page, pageHeader(), h("div", { class: "empty" }, h("h1", {}, "Choose a session"), h("p", {}, "As a viewer, you can read those that are shared with you.")));
  },
});
