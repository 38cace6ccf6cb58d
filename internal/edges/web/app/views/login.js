// Approving a `belay login`. The code is typed and never read from the address, so no link can approve one.

import { api, me } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { steadyButton } from "../steady.js";
import { addView, pageHeader, setTitle } from "../views.js";
import { clock } from "../words.js";

/** @typedef {{machine: string, address: string, asked: string, elsewhere: boolean, until: string}} Login */

const warning = "Go on only if you have just run belay login yourself. " +
  "If someone sent you this page or a code, they are asking to act as you.";

/** @param {HTMLElement} panel */
function askForCode(panel) {
  const code = h("input", {
    id: "code", class: "code", required: true, maxlength: 32, placeholder: "XXXXX-XXXXX",
    autocomplete: "off", autocapitalize: "characters", spellcheck: "false",
  });
  const problem = h("p", { class: "problem", role: "alert" });

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const typed = code.value.replace(/[^a-z0-9]/gi, "").toUpperCase();
    if (typed.length !== 10) return fill(problem, "A code has ten letters and digits.");
    try {
      askForVerdict(panel, typed, await api("GET", `/logins/${typed}`));
    } catch (error) {
      fill(problem, /** @type {Error} */ (error).message);
    }
  }

  fill(panel, h("form", { onsubmit },
    h("h2", {}, "Log a command line in"),
    h("p", {}, warning),
    h("label", { for: "code" }, "The code in your terminal"),
    h("div", { class: "pair wide" }, code, h("button", { class: "primary" }, "Continue")),
    problem,
  ));
  code.focus();
}

/** @param {HTMLElement} panel @param {string} code @param {Login} login */
function askForVerdict(panel, code, login) {
  /** @param {"allow" | "deny"} verdict */
  async function answer(verdict) {
    await api("POST", `/logins/${code}`, { verdict });
    fill(panel, h("div", { role: "status" },
      h("h2", {}, verdict === "allow" ? "Approved" : "Denied"),
      verdict === "allow"
        ? h("p", {}, "Go back to your terminal. ", h("a", { href: "#/tokens" }, "Tokens"), " can end this login.")
        : h("p", {}, "That command line has been given nothing."),
    ));
  }

  const facts = {
    Code: `${code.slice(0, 5)}-${code.slice(5)}`,
    "Calls itself": login.machine || "nothing",
    From: login.address,
    Asked: clock(login.asked),
  };
  fill(panel, h("div", {},
    h("h2", {}, `Let this machine act as ${me.user}?`),
    h("dl", {}, ...Object.entries(facts).flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, value)])),
    login.elsewhere && h("p", { class: "caution" }, icon("alert"),
      "That is not this browser's address. Expect that only if your terminal is on another machine or network."),
    h("p", {}, `It could do all that you can, with the ${me.role} role, until ${clock(login.until)} at the latest.`),
    h("p", {}, "Deny it unless that code is in your own terminal now."),
    h("div", { class: "pair" },
      steadyButton({ class: "primary approve" }, () => answer("allow"), "Approve"),
      steadyButton({ class: "deny" }, () => answer("deny"), "Deny"),
    ),
  ));
}

addView({
  path: "/login",
  mount(page) {
    setTitle("Command line");
    const panel = h("div", { class: "column approval" });
    fill(page,
      pageHeader(h("div", { class: "titles" }, h("h1", {}, "Command line"))),
      h("div", { class: "scroller" }, panel),
    );
    askForCode(panel);
  },
});
