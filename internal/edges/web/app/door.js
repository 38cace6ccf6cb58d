// The sign-in page.

import { api } from "./api.js";
import { fill, h } from "./dom.js";

const spent = "That link has been used, or has expired.";

/**
 * codeIn finds the secret of a sign-in link, which people paste as they would a token.
 * @param {string} text
 */
const codeIn = (text) => /\/login\?code=([\w-]+)/.exec(text)?.[1];

/** signOnButton leads to the provider, if there is one, and from there back to this page. */
function signOnButton() {
  const address = document.querySelector('meta[name="sign-on"]')?.getAttribute("content");
  const onclick = () => location.assign(`${address}?page=${encodeURIComponent(location.hash.slice(1))}`);
  return address ? h("button", { type: "button", class: "primary sign-on", onclick }, "Use single sign-on") : null;
}

/** @param {boolean} spentLink says that the page was opened by a link that no longer works */
export function signIn(spentLink) {
  const token = h("input", { id: "token", type: "password", autocomplete: "off", required: true });
  token.placeholder = "belay_…";
  const problem = h("p", { class: "problem", role: "alert" }, spentLink && spent);
  const signOn = signOnButton();

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const code = codeIn(token.value);
    try {
      await api("POST", "/sign-in", { token: code ?? token.value });
      location.reload();
    } catch (error) {
      const { code: cause, message } = /** @type {import("./api.js").Problem} */ (error);
      fill(problem, code && cause === "unauthenticated" ? spent : message);
    }
  }

  fill(document.body, h("main", { class: "door" }, h("form", { onsubmit },
    h("img", { src: "/app/icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", {}, "Sign in to Belay"),
    problem,
    signOn,
    h("label", { for: "token" }, "Token or sign-in link"),
    token,
    h("button", { class: !signOn && "primary" }, "Sign in"),
    h("p", { class: "aside" }, "Where Belay runs, ", h("code", {}, "belay token link"), " prints a one-time link."),
  )));
  (signOn ?? token).focus();
}
