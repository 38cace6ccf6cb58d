// One file's patch, drawn line by line.

import { h } from "./dom.js";

/** @import {FileDiff} from "./types.js" */
/**
 * @typedef {object} Line
 * @property {"hunk" | "added" | "removed" | "same"} kind
 * @property {string} text
 * @property {number} number in the file after the change, or for a removed line before it
 */

/** Characters that could hide or reorder code are spelt out. */
const concealing = /[\0-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/** @param {string} text */
export const visible = (text) => text.replace(concealing, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** @param {string} patch in git's format @returns {Line[]} */
export function linesOf(patch) {
  /** @type {Line[]} */
  const lines = [];
  let inHunk = false;
  let before = 0;
  let after = 0;
  for (const raw of patch.split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    const text = raw.slice(1).replace(/\r$/, "");
    if (hunk) {
      inHunk = true;
      before = Number(hunk[1]);
      after = Number(hunk[2]);
      lines.push({ kind: "hunk", text: raw, number: 0 });
    } else if (!inHunk || raw === "" || raw.startsWith("diff --git ")) inHunk = false;
    else if (raw[0] === "+") lines.push({ kind: "added", text, number: after++ });
    else if (raw[0] === "-") lines.push({ kind: "removed", text, number: before++ });
    else if (raw[0] === " ") {
      before++;
      lines.push({ kind: "same", text, number: after++ });
    } else lines.push({ kind: "hunk", text: text.trim(), number: 0 }); // no newline at the end
  }
  return lines;
}

const marks = { added: "+", removed: "−", same: " ", hunk: "" };

/** lineView makes the line's number a button, if there is something to press it for. @param {Line} line @param {(() => void) | undefined} press */
export function lineView(line, press) {
  if (line.kind === "hunk") return h("div", { class: "line hunk" }, h("code", {}, visible(line.text)));
  const label = `Comment on ${line.kind === "removed" ? "removed line" : "line"} ${line.number}`;
  const number = press
    ? h("button", { type: "button", class: "number", "aria-label": label, title: label, onclick: press }, String(line.number))
    : h("span", { class: "number" }, String(line.number));
  return h("div", { class: `line ${line.kind}` }, number, h("span", { class: "mark" }, marks[line.kind]), h("code", {}, visible(line.text)));
}

/** remarkOn says what a file's lines do not. It may be empty. @param {FileDiff} file */
export function remarkOn(file) {
  const link = "120000";
  const remarks = [];
  if (file.omitted === "sensitive") remarks.push("This file is sensitive, so its content is not shown.");
  else if (file.omitted) remarks.push("This change is too large to show.");
  else if (file.binary) remarks.push("This is a binary file.");
  if ((file.mode ?? file.old_mode) === link) remarks.push("It is a link.");
  else if (file.mode && file.old_mode && file.mode !== file.old_mode) remarks.push(`Its mode went from ${file.old_mode} to ${file.mode}.`);
  else if (!file.old_mode && file.mode === "100755") remarks.push("It is executable.");
  return remarks.join(" ");
}
