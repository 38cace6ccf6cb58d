// What is in each message box. It outlasts a visit to another page, and a reload.

import { me } from "./api.js";
import { tabStore } from "./tabstore.js";

/** @import {FileRef} from "./files.js" */
/** @typedef {{text: string, files: FileRef[]}} Content */

/** The name of the draft on the New session page. Every other has its session's id. */
export const newSession = "new";

export class Draft {
  #store;
  /** The box that shows the draft sets this, to hear of `restore` and `remove`. */
  onchange = () => {};

  /** @param {string} name */
  constructor(name) {
    this.#store = tabStore(`draft/${name}`, /** @type {Content} */ ({ text: "", files: [] }));
    this.content = this.#store.read();
    // The first release kept only the text, and a tab may be open through an upgrade.
    const oldKey = `belay.draft.${me.user}.${name}`;
    this.restore({ text: sessionStorage.getItem(oldKey) ?? "", files: [] });
    sessionStorage.removeItem(oldKey);
  }

  /** @param {Partial<Content>} change */
  set(change) {
    this.content = { ...this.content, ...change };
    this.#store.write(this.content);
  }

  /**
   * restore puts what was not sent before whatever has been typed since.
   * @param {Content} unsent
   */
  restore({ text, files }) {
    this.set({
      text: [text, this.content.text].filter(Boolean).join("\n"),
      files: [...files, ...this.content.files],
    });
    this.onchange();
  }

  /**
   * remove takes out what has been sent, and leaves whatever has been added since.
   * @param {Content} sent
   */
  remove({ text, files }) {
    this.set({
      text: this.content.text.replace(text, ""),
      files: this.content.files.filter((file) => !files.includes(file)),
    });
    this.onchange();
  }
}

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} name */
export function draftOf(name) {
  const draft = drafts.get(name) ?? new Draft(name);
  drafts.set(name, draft);
  return draft;
}
