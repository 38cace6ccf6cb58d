// Slash commands: telling one from a prompt, and the menu that offers them.

import { api } from "./api.js";
import { fill, h } from "./dom.js";

/** @import {Command} from "./types.js" */

/** @type {Command[]} */
let builtIn = [];

/** loadCommands comes before any page, so that a command is known for one while the edge is down. */
export async function loadCommands() {
  builtIn = (await api("GET", "/commands")).commands;
}

/**
 * commandIn finds the command of Belay's that text begins with. A path is a prompt, and so is an agent's command.
 * @param {string} text
 */
export function commandIn(text) {
  const start = /^\s*\/(\S+)/.exec(text);
  const name = start?.[1].toLowerCase();
  if (!start || !name || !builtIn.some((command) => command.name === name)) return undefined;
  return { name, args: text.slice(start[0].length).trim() };
}

/**
 * commandMenu offers the commands that begin with what is typed.
 * @param {HTMLTextAreaElement} text
 * @param {() => Command[]} agentCommands
 */
export function commandMenu(text, agentCommands) {
  const element = h("div", { class: "commands", id: "commands", role: "listbox", "aria-label": "Commands" });
  /** @type {Command[]} */
  let found = [];
  let chosen = 0;

  /** @param {Command} command */
  function take(command) {
    text.value = `/${command.name} `;
    text.dispatchEvent(new Event("input"));
  }

  /**
   * @param {Command} command
   * @param {number} index
   */
  function option(command, index) {
    const onmousedown = (/** @type {Event} */ event) => {
      event.preventDefault(); // the box keeps the focus
      take(command);
    };
    return h("div", { role: "option", id: `command-${index}`, "aria-selected": String(index === chosen), onmousedown },
      h("code", {}, `/${command.name} `, h("span", { class: "aside" }, command.hint)),
      h("span", {}, command.description));
  }

  function draw() {
    fill(element, ...found.map(option));
    element.hidden = !found.length;
    const whileOpen = { role: "combobox", "aria-expanded": "true", "aria-activedescendant": `command-${chosen}` };
    for (const [name, value] of Object.entries(whileOpen)) {
      if (found.length) text.setAttribute(name, value);
      else text.removeAttribute(name);
    }
    element.children[chosen]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    found = [];
    draw();
  }

  function search() {
    const typed = /^\/(\S*)$/.exec(text.value)?.[1].toLowerCase();
    if (typed === undefined) return close();
    const others = agentCommands().filter((command) => !builtIn.some((own) => own.name === command.name));
    found = [...builtIn, ...others].filter((command) => command.name.startsWith(typed));
    chosen = Math.max(found.findIndex((command) => command.name === typed), 0);
    draw();
  }

  /**
   * takesKey acts on a key, if it is one of the menu's.
   * @param {string} key
   */
  function takesKey(key) {
    if (!found.length) return false;
    if (key === "ArrowDown" || key === "ArrowUp") {
      const step = key === "ArrowDown" ? 1 : found.length - 1;
      chosen = (chosen + step) % found.length;
      draw();
    } else if (key === "Escape") {
      close();
    } else if (key === "Tab" || (key === "Enter" && text.value !== `/${found[chosen].name}`)) {
      take(found[chosen]);
    } else {
      return false;
    }
    return true;
  }

  text.addEventListener("blur", close);
  text.addEventListener("input", search);
  draw();
  return { element, takesKey };
}
