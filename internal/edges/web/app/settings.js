// A session's settings: the pickers under the message box, and the details dialog.

import { api, at, configure, control, may, me, newID } from "./api.js";
import { button, fill, h, keyed, toast } from "./dom.js";
import { icon } from "./icons.js";
import { actsOn, steadyButton } from "./steady.js";
import { clock, usage, who } from "./words.js";

/** @import {Choice, Head} from "./types.js" */
/** @typedef {{id: string, name: string, current: string, choices: Choice[]}} Picker */

const modes = [
  { id: "plan", label: "Plan first" },
  { id: "default", label: "Ask first" },
  { id: "accept_edits", label: "Accept edits" },
  { id: "dont_ask", label: "Edit anywhere" },
];

/** pickers choose the mode, the model and the agent's other options. @param {string} session */
export function pickers(session) {
  const element = h("div", { class: "tools" });
  const show = keyed(element, (/** @type {Picker} */ p) => JSON.stringify(p), ({ id, name, current, choices }) => {
    const listed = choices.some((choice) => choice.id === current) ? choices : [{ id: current, label: current || name }, ...choices];
    const select = h("select", { class: "quiet", "aria-label": name, title: name, disabled: !may("driver") },
      ...listed.map((choice) => h("option", { value: choice.id, selected: choice.id === current }, choice.label || choice.id)));
    select.onchange = async () => {
      await configure(session, id ? { options: { [id]: select.value } } : { mode: select.value }).catch(toast);
      select.value = current; // if the change was made, the session replaces this picker
    };
    return select;
  });
  return {
    element,
    show: (/** @type {Head} */ { settings, offers }) => show([
      { id: "", name: "Mode", current: settings.mode, choices: modes },
      ...(offers.options ?? []).map((o) => ({ id: o.id, name: o.name ?? o.id, current: settings.options?.[o.id] ?? o.current ?? "", choices: o.choices ?? [] })),
    ]),
  };
}

/**
 * entry is a field and the button that acts on it.
 * @param {HTMLInputElement} input
 * @param {string} label
 * @param {(value: string) => Promise<unknown>} act
 */
function entry(input, label, act) {
  const go = button({}, () => input.value.trim() && act(input.value.trim()), label);
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) go.click();
  };
  return h("div", { class: "pair wide" }, input, go);
}

/** @typedef {{id: string, text: string, action?: false | {label: string, title?: string, run: () => unknown}}} Row */

/** rows shows a list whose buttons stay put while the session changes. @param {Element} list */
const rows = (list) => keyed(list, (/** @type {Row} */ row) => JSON.stringify(row), ({ text, action }) =>
  h("li", {}, h("span", {}, text), action && steadyButton({ class: "quiet", "aria-label": action.title }, action.run, action.label)));

/** details returns a dialog that stays up to date while it is open. @param {string} session */
export function details(session) {
  const title = h("input", { "aria-label": "Title" }), guest = h("input", { list: "users", "aria-label": "User to share with", placeholder: "A user, or * for everyone" });
  const users = h("datalist", { id: "users" }), facts = h("dl"), members = h("ul"), grantList = h("ul");
  const grants = h("section", {}, h("h3", {}, "Allowed in advance"), grantList);
  const acts = h("div", { class: "pair" });
  const share = entry(guest, "Share", async (name) => {
    if (name !== "*" && users.children.length && ![...users.options].some((option) => option.value === name)) throw new Error(`There is no user ${name}.`);
    await configure(session, { share: [name] });
    guest.value = "";
  });
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: "details", "aria-labelledby": "details-title", onmousedown: (event) => event.target === element && element.close() }, h("div", {},
    h("header", {}, h("h2", { id: "details-title" }, "Session"), button({ class: "quiet square", "aria-label": "Close" }, () => element.close(), icon("close"))),
    may("driver") && entry(title, "Rename", (value) => configure(session, { title: value })),
    facts,
    h("section", {}, h("h3", {}, "Who can see it"), members, share, users),
    grants, acts,
  ));

  /** @type {Head} */
  let shown;
  const showMembers = rows(members);
  const showGrants = rows(grantList);
  const fork = async () => (location.hash = `#/s/${(await api("POST", at(session, "/forks"), { input_id: newID() })).id}`);
  const erase = async () => {
    const generation = shown.turns;
    if (!confirm("Delete this session and all its history? This cannot be undone.")) return;
    await control(session, { kind: "delete", generation });
    location.hash = "#/";
  };
  const archive = steadyButton({}, () => configure(session, { archived: !shown.archived }));
  actsOn(archive, () => shown?.archived);
  fill(acts, may("driver") && button({}, fork, "Fork"), may("driver") && archive, may("admin") && steadyButton({ class: "danger" }, erase, "Delete"));

  /** @param {Head} head */
  function show(head) {
    if (!element.open) return;
    shown = head;
    const mine = may("admin") || (may("driver") && head.creator.user === me.user);
    const values = { Name: head.name, Agent: head.agent, Workspace: head.workspace, Branch: head.branch, Usage: usage(head.usage), Id: head.id };
    fill(facts, ...Object.entries(values).flatMap(([label, value]) => (value ? [h("dt", {}, label), h("dd", {}, value)] : [])));
    showMembers([
      { id: "", text: `${head.creator.user} (its creator), and all admins` },
      ...(head.members ?? []).map((name) => ({
        id: name,
        text: name === "*" ? "Everyone" : name,
        action: mine && { label: "Remove", title: `Stop sharing with ${name}`, run: () => configure(session, { unshare: [name] }) },
      })),
    ]);
    share.hidden = !mine;
    const live = (head.grants ?? []).filter((grant) => Date.parse(grant.expires) > Date.now() && grant.scope !== "dir");
    showGrants(live.map((grant) => ({
      id: grant.id,
      text: `${grant.tool ?? "Every tool"}, by ${who(grant.by)}, until ${clock(grant.expires)}`,
      action: may("driver") && { label: "Revoke", run: () => control(session, { kind: "revoke", target: grant.id }) },
    })));
    grants.hidden = !live.length;
    fill(archive, head.archived ? "Unarchive" : "Archive");
  }

  /** @param {Head} head */
  async function open(head) {
    title.value = head.title ?? "";
    element.showModal();
    show(head);
    if (may("driver")) fill(users, ...(await api("GET", "/users")).users.map((/** @type {{name: string}} */ user) => h("option", { value: user.name })));
  }
  return { element, show, open };
}
