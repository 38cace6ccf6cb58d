// What a session did to files, by turn or as a whole, with comments on its lines.

import { api, at, control, may } from "../api.js";
import { counted, diffView, nothing } from "../diff.js";
import { button, fill, h, toast } from "../dom.js";
import { forkSession } from "../fork.js";
import { follow } from "../live.js";
import { send } from "../outbox.js";
import { review } from "../review.js";
import { actsOn, steadyButton } from "../steady.js";
import { addView, pageHeader, sessionTabs, setTitle, showRefusal } from "../views.js";
import { titleOf } from "../words.js";

/** @import {Diff, DiffTurn, Head, Rights} from "../types.js" */

/** @param {DiffTurn} turn */
function turnOption({ generation, reverted, prompt }) {
  const firstLine = prompt.split("\n")[0].slice(0, 60);
  return h("option", { value: generation }, `Turn ${generation}${reverted ? " (undone)" : ""}: ${firstLine}`);
}

/** actions are the buttons that change files or make a fork. @param {string} session @param {number} turn */
function actions(session, turn) {
  /** @type {Head | undefined} */
  let head;
  let doubtful = false;
  let barred = false;
  // The fences are those of what is on the page, so a press never reaches a turn that has not been seen.
  const fences = () => ({ generation: head?.turns, revision: head?.settings.revision });
  const undo = steadyButton({ class: "undo", hidden: true }, async () => {
    if (doubtful && !confirm("These changes may hold someone else's work. Take them all back?")) return;
    await control(session, { kind: "undo", count: 1, files: true, confirm: doubtful, ...fences() });
    toast("The turn is undone, and its files are back as they were.");
  }, "Undo with files");
  const takeUndoBack = () => control(session, { kind: "redo", ...fences() });
  const redo = steadyButton({ class: "redo", hidden: true }, takeUndoBack, "Redo");
  for (const element of [undo, redo]) actsOn(element, () => JSON.stringify(fences()));
  const fork = button({ class: "fork" }, () => forkSession(session, turn), "Fork here");
  fork.hidden = !turn || !may("driver");
  return {
    elements: [undo, redo, fork],
    /** @param {Rights} rights */
    offer(rights) {
      barred = Boolean(rights.no_file_changes);
      fork.hidden = !turn || !may("driver") || Boolean(rights.no_prompts);
    },
    /** @param {Head} now @param {DiffTurn[]} turns */
    show(now, turns) {
      head = now;
      doubtful = turns.some((t) => t.generation === turn && t.doubtful);
      const idle = may("approver") && !barred && now.status === "idle";
      undo.hidden = !idle || !turn || turn !== now.tip;
      redo.hidden = !idle || !now.undos;
    },
  };
}

/** @param {HTMLElement} page @param {string} session @param {AbortSignal} left */
function changes(page, session, left) {
  const turn = Number(new URLSearchParams(location.hash.split("?")[1]).get("turn")) || 0;
  const query = turn ? `?turn=${turn}` : "";
  const heading = h("h1", { dir: "auto" }, "Changes");
  const column = h("div", { class: "review" });
  const picker = h("select", { "aria-label": "Whose changes" });
  picker.onchange = () => (location.hash = `#/s/${session}/changes${picker.value && `?turn=${picker.value}`}`);
  const download = h("a", { href: "/v1" + at(session, `/patch${query}`), download: true, hidden: true }, "Patch");
  const buttons = actions(session, turn);

  const count = h("span", { role: "status" });
  const showCount = () => {
    fill(count, counted(comments.count(), "comment"));
    dock.hidden = comments.count() === 0;
  };
  const comments = review(session, showCount);
  const submit = () => {
    send(session, { text: comments.prompt(), files: [] }, []);
    comments.clear();
    location.hash = `#/s/${session}`;
  };
  const discard = () => {
    if (!confirm("Discard all your comments?")) return;
    comments.clear();
    for (const box of column.querySelectorAll(".comment button")) /** @type {HTMLElement} */ (box).click();
  };
  const dock = h("div", { class: "review-dock" },
    count,
    button({ class: "quiet" }, discard, "Discard"),
    button({ class: "primary send-review" }, submit, "Send to the agent"));
  showCount();

  /** @param {DiffTurn[]} turns */
  function offer(turns) {
    const listed = !turn || turns.some((t) => t.generation === turn);
    fill(picker,
      h("option", { value: "" }, "The whole session"),
      !listed && h("option", { value: turn }, `Turn ${turn}`),
      ...turns.map(turnOption));
    picker.value = turn ? String(turn) : "";
  }

  let shown = "";
  let latest = 0;
  /** @param {Head} head */
  async function load(head) {
    const mine = ++latest;
    const whole = api("GET", at(session, "/diff"));
    try {
      /** @type {[Diff, Diff]} */
      const [all, diff] = await Promise.all([whole, turn ? api("GET", at(session, `/diff${query}`)) : whole]);
      if (mine !== latest) return;
      offer(all.turns);
      buttons.show(head, all.turns);
      download.hidden = !diff.files.some((file) => file.patch);
      // Drawing again would lose the reader's place, and a comment's focus.
      const text = JSON.stringify([diff.files, diff.notes]);
      if (text !== shown) fill(column, ...diffView(comments, diff));
      shown = text;
    } catch (error) {
      if (mine !== latest) return;
      shown = "";
      offer([]);
      fill(column, nothing("There is no diff to show", /** @type {Error} */ (error).message));
    }
  }

  fill(page,
    pageHeader(h("div", { class: "titles" }, heading), sessionTabs(session)),
    h("div", { class: "review-tools" }, picker, download, ...buttons.elements),
    h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Changes" }, column), dock);
  let loaded = "";
  return follow(session, left, ({ head, rights }) => {
    buttons.offer(rights);
    setTitle(`Changes · ${titleOf(head)}`);
    fill(heading, titleOf(head));
    const atRest = head.status === "idle" || head.status === "lost";
    const version = JSON.stringify([head.turns, atRest, head.settings.revision]);
    if (version !== loaded) load(head);
    loaded = version;
  }, (up) => {
    if (!up) loaded = ""; // a load may have failed meanwhile
  });
}

addView({
  path: "/s/:session/changes",
  tab: "Changes",
  async mount(page, { session }, left) {
    try {
      await changes(page, session, left);
    } catch (error) {
      showRefusal(page, error);
    }
  },
});
