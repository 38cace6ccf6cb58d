// What is allowed in advance in a session.

import { api, control, may } from "./api.js";
import { h } from "./dom.js";
import { rows } from "./rows.js";
import { clock, who } from "./words.js";

/** @import {Grant, Head} from "./types.js" */

/**
 * concerns reports whether a grant for a folder was given in a session, or allows things there.
 * @param {Grant} grant
 * @param {Head} head
 */
function concerns({ session, by, dir = "" }, head) {
  const slashed = (/** @type {string} */ path) => path.replaceAll("\\", "/").replace(/\/?$/, "/");
  const covers = by.user === head.creator.user && slashed(head.workspace ?? "").startsWith(slashed(dir));
  return covers || session === head.id;
}

/** @param {Grant} grant */
function wording({ tool, dir, by, expires }) {
  if (dir) return `Every tool, in all ${by.user}'s sessions in ${dir}, until ${clock(expires)}`;
  return `${tool ?? "Every tool"}, by ${who(by)}, until ${clock(expires)}`;
}

/** @param {string} session */
export function grants(session) {
  const list = h("ul");
  const showRows = rows(list);
  const element = h("section", { class: "grants", hidden: true }, h("h3", {}, "Allowed in advance"), list);
  /** @type {Head} */
  let head;
  /** Grants for folders span sessions, so no session's log says which are live. @type {Grant[]} */
  let forFolders = [];

  /** @param {Grant} grant */
  async function revoke(grant) {
    if (grant.scope !== "dir") return control(session, { kind: "revoke", target: grant.id });
    await api("DELETE", `/grants/${grant.session}/${encodeURIComponent(grant.id)}`);
    await load();
  }

  /** @param {Head} next */
  function show(next) {
    head = next;
    const own = (head.grants ?? []).filter((grant) => grant.scope !== "dir");
    const wider = forFolders.filter((grant) => concerns(grant, head));
    const live = [...own, ...wider].filter((grant) => Date.parse(grant.expires) > Date.now());
    showRows(live.map((grant) => ({
      id: `${grant.session} ${grant.id}`,
      text: wording(grant),
      action: may("driver") && { label: "Revoke", run: () => revoke(grant) },
    })));
    element.hidden = !live.length;
  }

  async function load() {
    forFolders = (await api("GET", "/grants")).grants;
    show(head);
  }

  return { element, show, load };
}
