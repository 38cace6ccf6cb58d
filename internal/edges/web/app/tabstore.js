// What a tab remembers through a reload, for the user that it shows.

import { me } from "./api.js";
import { toast } from "./dom.js";

/**
 * tabStore keeps one value as JSON.
 * @template T
 * @param {string} name
 * @param {T} blank what is read when nothing is kept
 */
export function tabStore(name, blank) {
  const key = `belay.tab.${encodeURIComponent(me.user)}/${name}`;
  const blankText = JSON.stringify(blank);
  let warned = false;
  return {
    /** @returns {T} */
    read: () => JSON.parse(sessionStorage.getItem(key) ?? blankText),
    /** @param {T} value */
    write(value) {
      const text = JSON.stringify(value);
      sessionStorage.removeItem(key);
      try {
        if (text !== blankText) sessionStorage.setItem(key, text);
      } catch {
        if (!warned) toast("The browser has no room to save this, so do not reload before you send it.");
        warned = true;
      }
    },
  };
}
