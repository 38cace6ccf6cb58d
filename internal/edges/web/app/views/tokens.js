// A user's tokens and signed-in browsers. An admin can see anyone's, and make more.

import { api, may, me } from "../api.js";
import { button, fill, h, keyed, toast } from "../dom.js";
import { choice, field, form, loader, managePage, textInput } from "../manage.js";
import { steadyButton } from "../steady.js";
import { addView } from "../views.js";
import { clock } from "../words.js";

/**
 * @typedef {object} Token
 * @property {string} id
 * @property {string} user
 * @property {string} kind
 * @property {string} [name]
 * @property {string} [runner]
 * @property {string} created
 * @property {string} [expires]
 */

/** No user has this name. */
const everyone = "*";

/** @type {Record<string, string>} */
const kinds = {
  api: "API token",
  link: "Sign-in link",
  login: "Command line",
  browser: "Browser",
  runner: "Runner",
  local: "belay up's own",
};

const lifetimes = [["1", "1 day"], ["30", "30 days"], ["365", "1 year"], ["", "Until revoked"]];

/** @param {Token} token @param {() => Promise<void>} reload */
function row(token, reload) {
  const current = token.id === me.token_id;
  const kind = current ? "This browser" : kinds[token.kind] ?? token.kind;
  const title = [kind, token.runner, token.name].filter(Boolean).join(": ");
  const ends = token.expires ? `expires ${clock(token.expires)}` : "never expires";
  const times = ` · made ${clock(token.created)} · ${ends}`;

  async function revoke() {
    if (!confirm(`Revoke this token of ${token.user}'s? Whatever uses it stops at once.\n\n${title}`)) return;
    await api("DELETE", `/tokens/${token.id}`).finally(reload);
  }

  return h("li", { class: "ends", "data-kind": token.kind },
    h("div", {},
      h("b", {}, title),
      h("p", { class: "aside" }, `${token.user} · `, h("code", {}, token.id), times)),
    steadyButton({ class: "danger", "aria-label": `Revoke ${token.id}` }, revoke, "Revoke"),
  );
}

/** @param {Token & {token: string, link?: string}} made */
function secretView(made) {
  const secret = made.link ?? made.token;
  const copy = () => navigator.clipboard.writeText(secret).then(() => toast("Copied."));
  /** @type {Record<string, string>} */
  const uses = {
    link: `It signs one browser in as ${made.user}, within a day.`,
    api: `It acts as ${made.user}.`,
    runner: `It goes in $BELAY_TOKEN for belay runner, and can only be ${made.user}'s runner ${made.runner}.`,
  };
  return [
    h("p", {}, `${uses[made.kind]} Copy it now: it is not shown again.`),
    h("div", { class: "ends" },
      h("code", { class: "secret" }, secret),
      navigator.clipboard && button({}, copy, "Copy")),
  ];
}

/** @param {string} user @param {() => Promise<void>} reload */
function maker(user, reload) {
  const kind = choice("kind", [["link", kinds.link], ["api", kinds.api], ["runner", "Runner's token"]]);
  const name = textInput("name", { placeholder: "What it is for" });
  const days = choice("days", lifetimes, "30");
  const lasts = field("Lasts", days);
  const result = h("div", { class: "made", role: "status" });
  const runner = textInput("runner", { placeholder: "laptop" });
  const named = field("Runner's name", runner);

  function fit() {
    lasts.hidden = kind.value !== "api";
    named.hidden = kind.value !== "runner";
  }
  kind.onchange = fit;
  fit();

  async function make() {
    const limited = !lasts.hidden && days.value;
    const made = await api("POST", "/tokens", {
      user,
      kind: kind.value,
      name: name.value.trim(),
      runner: named.hidden ? undefined : runner.value.trim(),
      expires: limited ? new Date(Date.now() + Number(days.value) * 86_400_000) : undefined,
    });
    name.value = "";
    fill(result, ...secretView(made));
    await reload();
  }

  const fields = [field("New", kind), named, field("Note", name), lasts];
  return h("section", { class: "maker" }, form("Make", make, ...fields), result);
}

/** @param {string} user */
function userPicker(user) {
  const picker = choice("user", [[user, user === everyone ? "Everyone" : user]], user);
  picker.onchange = () => (location.hash = `#/tokens?user=${encodeURIComponent(picker.value)}`);
  api("GET", "/users").then(({ users }) => {
    const names = new Set([...users.map((/** @type {{name: string}} */ { name }) => name), user]);
    names.delete(everyone);
    const options = [[everyone, "Everyone"], ...[...names].map((name) => [name])];
    fill(picker, ...choice("user", options, user).children);
    picker.value = user;
  }, toast);
  return field("Tokens of", picker);
}

addView({
  path: "/tokens",
  mount(page) {
    const asked = new URLSearchParams(location.hash.split("?")[1]).get("user");
    const user = (may("admin") && asked) || me.user;
    const list = h("ul", { class: "records" });
    const none = h("p", { class: "aside", hidden: true }, `${user} has no tokens.`);
    const problem = h("p", { class: "problem", role: "alert" });
    const show = keyed(list, (/** @type {Token} */ token) => token.id, (token) => row(token, reload));
    const query = user === everyone ? "all=true" : `user=${encodeURIComponent(user)}`;
    /** @type {() => Promise<void>} */
    const reload = loader(problem, () => api("GET", `/tokens?${query}`), ({ tokens }) => {
      none.hidden = tokens.length > 0;
      show(tokens.reverse());
    });

    managePage(page, "Tokens",
      may("admin") && userPicker(user),
      may("admin") && user !== everyone && maker(user, reload),
      problem,
      none,
      list,
      h("p", { class: "aside" }, "To use Belay from a terminal or an editor, run ",
        h("code", {}, `belay login ${location.origin}`), " and ", h("a", { href: "#/login" }, "type its code"), "."),
    );
    reload();
  },
});
