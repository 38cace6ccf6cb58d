// The choices for a new session: its machine, agent, folder and worktree. They are kept with its draft.

import { api, newID } from "./api.js";
import { fill, h } from "./dom.js";
import { fullName, listRunners } from "./runners.js";
import { tabStore } from "./tabstore.js";

const blank = { runner: "", agent: "", workspace: "", isolation: "", base: "", key: "" };

/** @param {(agent: string, ownerRuns: boolean, refusal: string) => void} changed is called when the agent is known or chosen */
export function sessionChoices(changed) {
  const store = tabStore("choices", blank);
  const runner = h("select", { class: "quiet", "aria-label": "Runner", title: "Where the agent runs", hidden: true });
  const agent = h("select", { class: "quiet", "aria-label": "Agent", title: "Agent", hidden: true });
  const workspace = h("input", {
    class: "quiet",
    "aria-label": "Workspace",
    placeholder: "Default folder",
    title: "A folder on the machine that runs the agent",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const isolation = h("select", { class: "quiet", "aria-label": "Worktree" },
    h("option", { value: "" }, "Default isolation"),
    h("option", { value: "worktree" }, "Own worktree"),
    h("option", { value: "none" }, "No worktree"));
  isolation.title = "Whether the session has a git worktree of its own";
  const base = h("input", { class: "quiet", "aria-label": "Base branch", spellcheck: "false", autocapitalize: "off" });
  base.placeholder = "From the current branch";
  let chosen = store.read();
  let ownerRuns = true;
  /** Why the pool runs no agent for this person. */
  let refusal = "";
  /** @type {string[]} */
  let poolAgents = [];
  /** @type {import("./runners.js").Runner[]} */
  let runners = [];

  /** @param {Partial<typeof blank>} change */
  function set(change) {
    chosen = { ...chosen, ...change };
    store.write(chosen);
  }

  function show() {
    agent.hidden = !agent.length;
    base.hidden = isolation.value !== "worktree";
    changed(agent.value, ownerRuns, chosen.runner ? "" : refusal);
  }

  function offerRunners() {
    const labels = new Map([["", "On the server"]]);
    if (chosen.runner) labels.set(chosen.runner, `On ${chosen.runner}`);
    for (const one of runners) labels.set(fullName(one), `On ${fullName(one)}${one.online ? "" : " (offline)"}`);
    fill(runner, ...[...labels].map(([value, text]) => h("option", { value, selected: value === chosen.runner }, text)));
    runner.hidden = labels.size === 1;
    offer();
  }

  function offer() {
    const there = runners.find((one) => fullName(one) === chosen.runner);
    const names = chosen.runner ? (there?.agents ?? []) : poolAgents;
    // One that has gone stays chosen, and is refused aloud. Another must not run in its place.
    const all = new Set([...names, chosen.agent].filter(Boolean));
    fill(agent, ...[...all].map((name) => h("option", { value: name, selected: name === chosen.agent }, name)));
    show();
  }

  for (const [name, control] of Object.entries({ agent, workspace, isolation, base })) {
    control.value = chosen[/** @type {keyof typeof blank} */ (name)];
    control.addEventListener(control instanceof HTMLSelectElement ? "change" : "input", () => {
      set({ [name]: control.value, key: "" });
      show();
    });
  }
  runner.addEventListener("change", () => {
    // Another machine has other agents and folders.
    set({ runner: runner.value, agent: "", workspace: "", key: "" });
    workspace.value = "";
    offer();
  });
  queueMicrotask(offerRunners);
  listRunners().then((all) => {
    runners = all.filter((one) => one.usable);
    offerRunners();
  }, () => {}); // the server will do
  api("GET", "/agents").then(({ agents, refusal: why = "" }) => {
    refusal = why;
    ownerRuns = agents.length > 0 || refusal !== "";
    poolAgents = agents;
    offer();
  }, () => {}); // the default agent will do

  return {
    tools: h("div", { class: "tools" }, agent, workspace),
    worktree: h("div", { class: "isolation" }, runner, isolation, base),
    ownerRuns: () => ownerRuns,
    /** spec has a key, so that asking again after a lost answer finds the same session. Other choices get another. */
    spec() {
      if (!chosen.key) set({ key: `web:${newID()}` });
      return {
        key: chosen.key,
        runner: chosen.runner,
        agent: agent.value,
        workspace: workspace.value.trim(),
        isolation: isolation.value,
        base: base.hidden ? "" : base.value.trim(),
      };
    },
    /** dropKey is for when its session was refused. */
    dropKey: () => set({ key: "" }),
    clear: () => set(blank),
  };
}
