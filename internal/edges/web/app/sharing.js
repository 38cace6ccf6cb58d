// Who can see a session.

import { api, configure, may, me } from "./api.js";
import { fill, h } from "./dom.js";
import { entry, rows } from "./rows.js";

/** @import {Head} from "./types.js" */

const everyone = "*";

/** @param {string} session */
export function sharing(session) {
  const guest = h("input", { list: "users", "aria-label": "User to share with", placeholder: "A user, or everyone" });
  const suggestions = h("datalist", { id: "users" });
  const members = h("ul");
  const showMembers = rows(members);
  const field = entry(guest, "Share", share);
  /** @type {string[]} */
  let users = [];
  let creator = "";

  /** @param {string} typed */
  function memberFor(typed) {
    const lower = typed.toLowerCase();
    if (typed === everyone || lower === "everyone") return everyone;
    if (!users.length || users.includes(typed)) return typed;
    const alike = users.filter((name) => name.toLowerCase() === lower);
    if (alike.length !== 1) throw new Error(`There is no user ${typed}.`);
    return alike[0];
  }

  /** @param {string} typed */
  async function share(typed) {
    const member = memberFor(typed);
    if (member === creator) throw new Error(`${creator} made this session, and can always see it.`);
    await configure(session, { share: [member] });
    guest.value = "";
  }

  /** @param {Head} head */
  function show(head) {
    creator = head.creator.user;
    const mine = may("admin") || (may("driver") && creator === me.user);
    const guests = (head.members ?? []).filter((name) => name !== creator).map((name) => {
      const text = name === everyone ? "Everyone" : name;
      const run = () => configure(session, { unshare: [name] });
      return { id: name, text, action: mine && { label: "Remove", title: `Remove ${text}`, run } };
    });
    showMembers([{ id: "", text: `${creator} (its creator), and all admins` }, ...guests]);
    field.hidden = !mine;
  }

  async function loadUsers() {
    if (!may("driver")) return;
    const listed = await api("GET", "/users");
    users = listed.users.map((/** @type {{name: string}} */ user) => user.name);
    const offered = ["everyone", ...users.filter((name) => name !== creator)];
    fill(suggestions, ...offered.map((value) => h("option", { value })));
  }

  const element = h("section", { class: "sharing" }, h("h3", {}, "Who can see it"), members, field, suggestions);
  return { element, show, loadUsers };
}
