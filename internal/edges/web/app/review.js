// Comments on the lines of a diff. They are kept in the browser until they are sent, as one prompt.

import { me } from "./api.js";

/** @import {Line} from "./patch.js" */
/**
 * @typedef {object} Comment
 * @property {number} turn whose diff it was written on, or 0 for the session's
 * @property {string} path
 * @property {Line} line
 * @property {string} text
 */

/** @param {number} turn @param {string} path @param {Line} line */
const keyOf = (turn, path, line) => JSON.stringify([turn, path, line.kind, line.number, line.text]);

/** @param {Comment} comment */
function quote({ turn, path, line, text }) {
  const where = line.kind === "removed" ? `removed line ${line.number}` : `line ${line.number}`;
  return `${path}, ${where}${turn ? ` (turn ${turn})` : ""}:\n> ${line.text.slice(0, 300)}\n${text.trim()}`;
}

/** @param {string} session @param {() => void} changed is called after each change */
export function review(session, changed) {
  const stored = `belay.review.${encodeURIComponent(me.user)}/${session}`;
  /** @type {Map<string, Comment>} */
  const comments = new Map(JSON.parse(localStorage.getItem(stored) ?? "[]"));
  const save = () => {
    try {
      if (comments.size) localStorage.setItem(stored, JSON.stringify([...comments]));
      else localStorage.removeItem(stored);
    } catch {
      // They are too large to keep, and last only as long as the page.
    }
    changed();
  };
  return {
    count: () => comments.size,
    /** @param {number} turn @param {string} path @param {Line} line */
    textOf: (turn, path, line) => comments.get(keyOf(turn, path, line))?.text,
    /** set removes a comment that is blank. @param {Comment} comment */
    set(comment) {
      const key = keyOf(comment.turn, comment.path, comment.line);
      if (comment.text.trim()) comments.set(key, comment);
      else comments.delete(key);
      save();
    },
    prompt() {
      const ordered = [...comments.values()].sort((a, b) => a.path.localeCompare(b.path) || a.line.number - b.line.number);
      return ["Please address these comments on your changes.", ...ordered.map(quote)].join("\n\n");
    },
    clear() {
      comments.clear();
      save();
    },
  };
}
