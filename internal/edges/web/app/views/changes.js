// What a session did to files, by turn or as a whole, with comments on its lines.

import { api, at, control, may, newID } from "../api.js";
import { button, fill, h, toast } from "../dom.js";
import { icon } from "../icons.js";
import { follow } from "../live.js";
import { send } from "../outbox.js";
import { linesOf, lineView, remarkOn, visible } from "../patch.js";
import { review } from "../review.js";
import { actsOn, steadyButton } from "../steady.js";
import { addView, pageHeader, sessionTabs, setTitle } from "../views.js";
import { titleOf } from "../words.js";

/** @import {Line} from "../patch.js" */
/** @import {Diff, DiffTurn, FileDiff, Head} from "../types.js" */
/** @typedef {ReturnType<typeof review>} Review */

/** Files begin open until about this many lines are on the page, and a file draws this many at a time. */
const linesAtOnce = 1500;

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {{added: number, removed: number}} counts */
const tally = ({ added, removed }) => h("span", { class: "tally" }, h("ins", {}, `+${added}`), h("del", {}, `−${removed}`));

/** @param {FileDiff} file */
const nameOf = (file) => visible(file.from ? `${file.from} → ${file.path}` : file.path);

/** commentable is a line, and under it the comment on it once there is one. @param {Review} comments @param {number} turn @param {string} path @param {Line} line */
function commentable(comments, turn, path, line) {
  if (!may("driver")) return [lineView(line, undefined)];
  /** @type {HTMLTextAreaElement | undefined} */
  let text;
  const makeBox = () => {
    const area = h("textarea", { rows: 2, dir: "auto", "aria-label": `Your comment on ${path}, line ${line.number}`, placeholder: "What should change here?" });
    area.value = comments.textOf(turn, path, line) ?? "";
    area.oninput = () => comments.set({ turn, path, line, text: area.value });
    const remove = () => {
      comments.set({ turn, path, line, text: "" });
      box.remove();
      text = undefined;
    };
    const box = h("div", { class: "comment" }, area, button({ class: "quiet square", "aria-label": "Remove the comment" }, remove, icon("close")));
    text = area;
    return box;
  };
  const row = lineView(line, () => {
    if (!text) row.after(makeBox());
    text?.focus();
  });
  return comments.textOf(turn, path, line) === undefined ? [row] : [row, makeBox()];
}

/** fileView draws its lines only once it is open. @param {Review} comments @param {number} turn @param {FileDiff} file @param {boolean} open */
function fileView(comments, turn, file, open) {
  const remark = remarkOn(file);
  const body = h("div", { class: "lines" });
  const element = h("details", { class: "file", "data-path": file.path, open },
    h("summary", {}, h("span", { class: "name" }, nameOf(file)), h("span", { class: "aside" }, file.status), tally(file)),
    remark && h("p", { class: "aside" }, remark), body);
  /** @type {Line[] | undefined} */
  let rest;
  const more = button({ class: "quiet" }, () => draw(), "Show more");
  const draw = () => {
    rest ??= linesOf(file.patch ?? "");
    body.append(...rest.splice(0, linesAtOnce).flatMap((line) => commentable(comments, turn, file.path, line)), more);
    more.hidden = rest.length === 0;
  };
  element.addEventListener("toggle", () => element.open && !rest && draw());
  if (open) draw();
  return element;
}

/** @param {Review} comments @param {Diff} diff */
function diffView(comments, diff) {
  let room = linesAtOnce;
  const views = diff.files.map((file) => {
    const lines = file.added + file.removed + 10;
    const fits = lines <= room;
    if (fits) room -= lines;
    return fileView(comments, diff.turn ?? 0, file, fits);
  });
  const entry = (/** @type {FileDiff} */ file, /** @type {number} */ i) => {
    const show = () => {
      views[i].open = true;
      views[i].scrollIntoView();
    };
    return h("li", {}, button({ class: "quiet" }, show, h("span", { class: "name" }, nameOf(file)), tally(file)));
  };
  const list = h("details", { class: "file-list", open: diff.files.length <= 20 },
    h("summary", {}, counted(diff.files.length, "file"), tally(diff)), h("ul", {}, ...diff.files.map(entry)));
  return [
    ...(diff.notes ?? []).map((note) => h("p", { class: "remark notice" }, icon("alert"), h("span", {}, visible(note)))),
    diff.files.length ? list : nothing("No changes to files", "What a turn changes is shown here once it has ended."),
    ...views,
  ];
}

/** @param {string} heading @param {string} text */
const nothing = (heading, text) => h("div", { class: "empty" }, h("h2", {}, heading), h("p", {}, text));

/** @param {DiffTurn} turn */
const turnLabel = (turn) => `Turn ${turn.generation}${turn.reverted ? " (undone)" : ""}: ${turn.prompt.split("\n")[0].slice(0, 60)}`;

/** actions are the buttons that change files or make a fork. @param {string} session @param {number} turn */
function actions(session, turn) {
  /** @type {Head | undefined} */
  let head;
  let doubtful = false;
  // The fences are those of what is on the page, so a press never reaches a turn that has not been seen.
  const fences = () => ({ generation: head?.turns, revision: head?.settings.revision });
  const undo = steadyButton({ class: "undo", hidden: true }, async () => {
    if (doubtful && !confirm("These changes may hold someone else's work. Take them all back?")) return;
    await control(session, { kind: "undo", count: 1, files: true, confirm: doubtful, ...fences() });
    toast("The turn is undone, and its files are back as they were.");
  }, "Undo with files");
  const redo = steadyButton({ class: "redo", hidden: true }, () => control(session, { kind: "redo", ...fences() }), "Redo");
  for (const element of [undo, redo]) actsOn(element, () => JSON.stringify(fences()));
  const forkID = newID();
  const fork = button({ class: "fork", hidden: !turn || !may("driver") }, async () => {
    const { id } = await api("POST", at(session, "/forks"), { input_id: forkID, turn });
    location.hash = `#/s/${id}`;
  }, "Fork here");
  return {
    elements: [undo, redo, fork],
    /** @param {Head} now @param {DiffTurn[]} turns */
    show(now, turns) {
      head = now;
      doubtful = turns.some((t) => t.generation === turn && t.doubtful);
      const idle = may("approver") && now.status === "idle";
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
    send(session, comments.prompt(), [], []);
    comments.clear();
    location.hash = `#/s/${session}`;
  };
  const discard = () => {
    if (!confirm("Discard all your comments?")) return;
    comments.clear();
    for (const box of column.querySelectorAll(".comment button")) /** @type {HTMLElement} */ (box).click();
  };
  const dock = h("div", { class: "review-dock" }, count, button({ class: "quiet" }, discard, "Discard"), button({ class: "primary send-review" }, submit, "Send to the agent"));
  showCount();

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
      const listed = all.turns.some((t) => t.generation === turn) || !turn;
      fill(picker, h("option", { value: "" }, "The whole session"), !listed && h("option", { value: turn }, `Turn ${turn}`),
        ...all.turns.map((t) => h("option", { value: t.generation }, turnLabel(t)))).value = turn ? String(turn) : "";
      buttons.show(head, all.turns);
      download.hidden = !diff.files.some((file) => file.patch);
      // Drawing again would lose the reader's place, and a comment's focus.
      const text = JSON.stringify([diff.files, diff.notes]);
      if (text !== shown) fill(column, ...diffView(comments, diff));
      shown = text;
    } catch (error) {
      if (mine !== latest) return;
      shown = "";
      fill(picker, h("option", { value: "" }, "The whole session"), turn > 0 && h("option", { value: turn, selected: true }, `Turn ${turn}`));
      fill(column, nothing("There is no diff to show", /** @type {Error} */ (error).message));
    }
  }

  fill(page,
    pageHeader(h("div", { class: "titles" }, heading), sessionTabs(session)),
    h("div", { class: "review-tools" }, picker, download, ...buttons.elements),
    h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Changes" }, column), dock);
  let loaded = "";
  return follow(session, left, ({ head }) => {
    setTitle(`Changes · ${titleOf(head)}`);
    fill(heading, titleOf(head));
    const version = JSON.stringify([head.turns, head.status === "idle" || head.status === "lost", head.settings.revision]);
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
      fill(page, pageHeader(), nothing("This session cannot be shown", /** @type {Error} */ (error).message));
    }
  },
});
