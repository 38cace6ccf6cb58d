// The directory, for admins.

import { api, me } from "../api.js";
import { fill, h, keyed, toast } from "../dom.js";
import { choice, field, form, loader, managePage, textInput } from "../manage.js";
import { steadyButton } from "../steady.js";
import { addView } from "../views.js";

/** @typedef {{name: string, role: string, accounts?: Record<string, string>}} User */

const roles = [["viewer"], ["driver"], ["approver"], ["admin"]];
const platforms = ["slack", "discord", "telegram", "matrix", "oidc"];

/** @param {User} user */
const pathOf = (user) => `/users/${encodeURIComponent(user.name)}`;

/** @param {User} user @param {(body: object) => Promise<void>} change */
function accounts(user, change) {
  const linked = Object.entries(user.accounts ?? {}).map(([platform, id]) => {
    const question = `Take the ${platform} account from ${user.name}?`;
    const unlink = () => confirm(question) && change({ accounts: { [platform]: "" } });
    return h("li", {},
      h("span", {}, `${platform} `, h("code", {}, id)),
      steadyButton({ class: "quiet unlink", "aria-label": `Unlink ${platform}` }, unlink, "Unlink"));
  });
  const platform = textInput("platform", { required: true, list: "platforms" });
  const id = textInput("id", { required: true });

  async function link() {
    if (!id.value.trim()) throw new Error("Give the account's id.");
    await change({ accounts: { [platform.value.trim().toLowerCase()]: id.value.trim() } });
  }

  return [
    linked.length > 0 && h("ul", { class: "linked" }, ...linked),
    form("Link", link, field("Platform", platform), field("Account id", id)),
  ];
}

/**
 * @param {User} user
 * @param {Set<string>} open the names whose rows are unfolded
 * @param {() => Promise<void>} reload
 */
function row(user, open, reload) {
  /** @param {object} body */
  async function change(body) {
    await api("PATCH", pathOf(user), body);
    await reload();
  }

  const role = choice("role", roles, user.role);
  async function changeRole() {
    if (role.value === user.role) return;
    if (user.name === me.user && !confirm("Give up your own admin role? Only another admin can give it back.")) return;
    await change({ role: role.value });
    toast(`${user.name} now has the ${role.value} role.`);
  }

  async function remove() {
    const cost = "Their tokens end and their sessions stay. Adding the name again gives none of them back.";
    if (!confirm(`Remove ${user.name}? ${cost}`)) return;
    await api("DELETE", pathOf(user));
    await reload();
  }

  const builtIn = user.name === "admin";
  const notes = [user.role, builtIn && "built in", user.name === me.user && "you", ...Object.keys(user.accounts ?? {})];
  const fold = h("details", { open: open.has(user.name) },
    h("summary", {}, h("b", {}, user.name), h("span", { class: "aside" }, notes.filter(Boolean).join(" · "))),
    h("div", {},
      !builtIn && form("Change role", changeRole, field("Role", role)),
      user.accounts?.oidc && h("p", { class: "aside" }, "The sign-on provider sets the role again at each sign-in."),
      ...accounts(user, change),
      h("div", { class: "ends" },
        h("a", { href: `#/tokens?user=${encodeURIComponent(user.name)}` }, "Tokens and sign-in links"),
        !builtIn && steadyButton({ class: "danger" }, remove, "Remove"),
      ),
    ),
  );
  fold.ontoggle = () => (fold.open ? open.add(user.name) : open.delete(user.name));
  return h("li", { "data-user": user.name }, fold);
}

addView({
  path: "/users",
  role: "admin",
  nav: { label: "Users", icon: "person" },
  mount(page) {
    const list = h("ul", { class: "records" });
    const problem = h("p", { class: "problem", role: "alert" });
    /** @type {Set<string>} */
    const open = new Set();
    const show = keyed(list, (/** @type {User} */ user) => JSON.stringify(user), (user) => row(user, open, reload));
    /** @type {() => Promise<void>} */
    const reload = loader(problem, () => api("GET", "/users?accounts=true"), ({ users }) => show(users));

    const name = textInput("name", { required: true });
    const role = choice("role", roles, "driver");
    const added = h("p", { role: "status" });
    async function add() {
      fill(added);
      const user = await api("POST", "/users", { name: name.value.trim(), role: role.value });
      name.value = "";
      const next = h("a", { href: `#/tokens?user=${encodeURIComponent(user.name)}` }, "Make them a sign-in link");
      fill(added, `Added ${user.name}. `, next, ".");
      await reload();
    }

    managePage(page, "Users",
      h("section", { class: "maker" }, form("Add", add, field("New user's name", name), field("Role", role)), added),
      problem,
      list,
      h("datalist", { id: "platforms" }, ...platforms.map((value) => h("option", { value }))),
    );
    reload();
  },
});
