// What the pages for users and tokens share.

import { fill, h } from "./dom.js";
import { pageHeader, setTitle } from "./views.js";

/** @import {Child} from "./dom.js" */

/** @param {HTMLElement} page @param {string} title @param {...Child} children */
export function managePage(page, title, ...children) {
  setTitle(title);
  fill(page,
    pageHeader(h("div", { class: "titles" }, h("h1", {}, title))),
    h("div", { class: "scroller" }, h("div", { class: "column manage" }, ...children)),
  );
}

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", {}, label, control);

/** @param {string} name @param {Record<string, string | boolean>} [attributes] */
export const textInput = (name, attributes = {}) =>
  h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * choice makes a list to choose from.
 * @param {string} name
 * @param {string[][]} options each a value, and a label if that differs
 * @param {string} [chosen]
 */
export function choice(name, options, chosen) {
  const items = options.map(([value, label]) => h("option", { value, selected: value === chosen }, label ?? value));
  return h("select", { name }, ...items);
}

/**
 * form runs an action once at a time, and shows its failure under the fields, which keep what was typed.
 * @param {string} label
 * @param {() => Promise<unknown>} action
 * @param {...Child} fields
 */
export function form(label, action, ...fields) {
  const problem = h("p", { class: "problem", role: "alert" });
  const submit = h("button", { class: "primary" }, label);

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    fill(problem);
    await action().catch((error) => fill(problem, error.message));
    submit.ariaBusy = null;
  }

  return h("form", { onsubmit }, ...fields, submit, problem);
}

/**
 * loader returns a function that reads and shows, or else says why it could not.
 * A slow answer never replaces a later one.
 * @template T
 * @param {HTMLElement} problem
 * @param {() => Promise<T>} read
 * @param {(value: T) => void} show
 */
export function loader(problem, read, show) {
  let latest = 0;
  return async () => {
    const mine = ++latest;
    try {
      const value = await read();
      if (mine !== latest) return;
      fill(problem);
      show(value);
    } catch (error) {
      if (mine === latest) fill(problem, /** @type {Error} */ (error).message);
    }
  };
}
