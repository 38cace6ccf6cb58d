// The choices for a new session: its agent, its folder and its worktree. They are kept with its draft.

import { api, newID } from "./api.js";
import { fill, h } from "./dom.js";
import { tabStore } from "./tabstore.js";

const blank = { agent: "", workspace: "", isolation: "", base: "", key: "" };

/** @param {(agent: string, ownerRuns: boolean, refusal: string) => void} changed is called when the agent is known or chosen */
export function sessionChoices(changed) {
  const store = tabStore("choices", blank);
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

  /** @param {Partial<typeof blank>} change */
  function set(change) {
    chosen = { ...chosen, ...change };
    store.write(chosen);
  }

  function show() {
    agent.hidden = !agent.length;
    base.hidden = isolation.value !== "worktree";
    changed(agent.value, ownerRuns, refusal);
  }

  /** @param {string[]} names */
  function offer(names) {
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
  queueMicrotask(() => offer([]));
  api("GET", "/agents").then(({ agents, refusal: why = "" }) => {
    refusal = why;
    ownerRuns = agents.length > 0 || refusal !== "";
    offer(agents);
  }, () => {}); // the default agent will do

  return {
    tools: h("div", { class: "tools" }, agent, workspace),
    worktree: h("div", { class: "isolation" }, isolation, base),
    ownerRuns: () => ownerRuns,
    /** spec has a key, so that asking again after a lost answer finds the same session. Other choices get another. */
    spec() {
      if (!chosen.key) set({ key: `web:${newID()}` });
      return {
        key: chosen.key,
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
