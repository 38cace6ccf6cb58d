// The dialog with a session's details and settings.

import { configure, control, may, rest } from "./api.js";
import { button, fill, h } from "./dom.js";
import { forkSession } from "./fork.js";
import { grants } from "./grants.js";
import { icon } from "./icons.js";
import { entry } from "./rows.js";
import { sharing } from "./sharing.js";
import { actsOn, steadyButton } from "./steady.js";
import { gateTimeout } from "./timeout.js";
import { usage } from "./words.js";

/** @import {Head} from "./types.js" */

/** @param {Head} head */
function factsOf(head) {
  const values = {
    Name: head.name,
    Agent: head.agent,
    Workspace: head.workspace,
    Branch: head.branch,
    "Fork of": head.fork && h("a", { href: `#/s/${head.fork.session}` }, head.fork.session),
    Usage: usage(head.usage),
    Id: head.id,
  };
  return Object.entries(values).flatMap(([label, value]) => (value ? [h("dt", {}, label), h("dd", {}, value)] : []));
}

/**
 * details returns a dialog that stays up to date while it is open.
 * @param {string} session
 */
export function details(session) {
  /** @type {Head} */
  let shown;
  const title = h("input", { "aria-label": "Title" });
  const facts = h("dl");
  const members = sharing(session);
  const allowed = grants(session);
  const timeout = gateTimeout(session);
  const archive = steadyButton({ class: "archive" }, () => configure(session, { archived: !shown.archived }));
  actsOn(archive, () => shown?.archived);
  const fork = button({ class: "fork" }, () => forkSession(session, 0, shown.turns), "Fork");
  const remove = may("admin") && steadyButton({ class: "danger" }, erase, "Delete");
  const close = button({ class: "quiet square", "aria-label": "Close" }, () => element.close(), icon("close"));

  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: "details", "aria-labelledby": "details-title" }, h("div", {},
    h("header", {}, h("h2", { id: "details-title" }, "Session"), close),
    may("driver") && entry(title, "Rename", (value) => configure(session, { title: value })),
    facts,
    members.element,
    timeout.element,
    allowed.element,
    may("driver") && h("div", { class: "pair" }, fork, archive, remove),
  ));
  element.onmousedown = (event) => {
    if (event.target === element) element.close(); // that is its backdrop
  };

  async function erase() {
    const generation = shown.turns;
    if (!confirm("Delete this session and all its history? This cannot be undone.")) return;
    await control(session, { kind: "delete", generation });
    location.hash = "#/";
  }

  /** @param {Head} head */
  function show(head) {
    if (!element.open) return;
    shown = head;
    fill(facts, ...factsOf(head));
    members.show(head);
    timeout.show(head);
    allowed.show(head);
    fill(archive, head.archived ? "Unarchive" : "Archive");
  }

  let watching = false;
  async function watchGrants() {
    if (watching) return;
    watching = true;
    while (element.open && element.isConnected) {
      await allowed.load().catch(() => {}); // the page says when the edge cannot be reached
      await rest(2000, [element, "toggle"]);
    }
    watching = false;
  }

  /** @param {Head} head */
  async function open(head) {
    title.value = head.title ?? "";
    element.showModal();
    show(head);
    watchGrants();
    await members.loadUsers();
  }

  /** @param {boolean} offered */
  function offerFork(offered) {
    fork.hidden = !offered;
  }

  return { element, show, open, offerFork };
}
