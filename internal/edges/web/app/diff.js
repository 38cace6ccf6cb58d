// A diff, file by file, with the comments on its lines.

import { may } from "./api.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";
import { linesOf, lineView, remarkOn, visible } from "./patch.js";

/** @import {Line} from "./patch.js" */
/** @import {Diff, FileDiff} from "./types.js" */
/** @typedef {ReturnType<typeof import("./review.js").review>} Review */

/** Files begin open until about this many lines are on the page, and a file draws this many at a time. */
const linesAtOnce = 1500;

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {string} heading
 * @param {string} text
 */
export const nothing = (heading, text) => h("div", { class: "empty" }, h("h2", {}, heading), h("p", {}, text));

/** @param {{added: number, removed: number}} counts */
function tally({ added, removed }) {
  return h("span", { class: "tally" }, h("ins", {}, `+${added}`), h("del", {}, `−${removed}`));
}

/** @param {FileDiff} file */
const nameOf = (file) => h("span", { class: "name" }, visible(file.from ? `${file.from} → ${file.path}` : file.path));

/**
 * commentable is a line, and under it the comment on it once there is one.
 * @param {Review} comments
 * @param {number} turn
 * @param {string} path
 * @param {Line} line
 */
function commentable(comments, turn, path, line) {
  if (!may("driver")) return [lineView(line, undefined)];
  /** @type {HTMLTextAreaElement | undefined} */
  let text;

  function makeBox() {
    const area = h("textarea", { rows: 2, dir: "auto", "aria-label": `Your comment on ${path}, line ${line.number}` });
    area.placeholder = "What should change here?";
    area.value = comments.textOf(turn, path, line) ?? "";
    area.oninput = () => comments.set({ turn, path, line, text: area.value });
    const remove = () => {
      comments.set({ turn, path, line, text: "" });
      box.remove();
      text = undefined;
    };
    const close = button({ class: "quiet square", "aria-label": "Remove the comment" }, remove, icon("close"));
    const box = h("div", { class: "comment" }, area, close);
    text = area;
    return box;
  }

  const row = lineView(line, () => {
    if (!text) row.after(makeBox());
    text?.focus();
  });
  return comments.textOf(turn, path, line) === undefined ? [row] : [row, makeBox()];
}

/**
 * fileView draws its lines only once it is open.
 * @param {Review} comments
 * @param {number} turn
 * @param {FileDiff} file
 * @param {boolean} open
 */
function fileView(comments, turn, file, open) {
  const remark = remarkOn(file);
  const body = h("div", { class: "lines" });
  const element = h("details", { class: "file", "data-path": file.path, open },
    h("summary", {}, nameOf(file), h("span", { class: "aside" }, file.status), tally(file)),
    remark && h("p", { class: "aside" }, remark),
    body);
  /** @type {Line[] | undefined} */
  let rest;
  const more = button({ class: "quiet" }, draw, "Show more");

  function draw() {
    rest ??= linesOf(file.patch ?? "");
    body.append(...rest.splice(0, linesAtOnce).flatMap((line) => commentable(comments, turn, file.path, line)), more);
    more.hidden = rest.length === 0;
  }

  element.addEventListener("toggle", () => {
    if (element.open && !rest) draw();
  });
  if (open) draw();
  return element;
}

/**
 * @param {Review} comments
 * @param {Diff} diff
 */
export function diffView(comments, diff) {
  let room = linesAtOnce;
  const views = diff.files.map((file) => {
    const lines = file.added + file.removed + 10;
    const fits = lines <= room;
    if (fits) room -= lines;
    return fileView(comments, diff.turn ?? 0, file, fits);
  });
  const entries = diff.files.map((file, i) => {
    const show = () => {
      views[i].open = true;
      views[i].scrollIntoView();
    };
    return h("li", {}, button({ class: "quiet" }, show, nameOf(file), tally(file)));
  });
  const list = h("details", { class: "file-list", open: diff.files.length <= 20 },
    h("summary", {}, counted(diff.files.length, "file"), tally(diff)),
    h("ul", {}, ...entries));
  const notes = (diff.notes ?? []).map((note) =>
    h("p", { class: "remark notice" }, icon("alert"), h("span", {}, visible(note))));
  const none = nothing("No changes to files", "What a turn changes is shown here once it has ended.");
  return [...notes, diff.files.length ? list : none, ...views];
}
