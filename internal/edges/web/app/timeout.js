// The part of a session's details that says how long its gates wait.

import { configure, may } from "./api.js";
import { fill, h, toast } from "./dom.js";

const choices = new Map([
  ["default", "The usual time"],
  ["15m", "15 minutes"],
  ["4h", "4 hours"],
  ["12h", "12 hours"],
  ["3d", "3 days"],
  ["none", "Until someone answers"],
]);

/** @param {string} session */
export function gateTimeout(session) {
  let current = "";
  const select = h("select", { id: "gate-timeout", disabled: !may("approver") });
  select.onchange = async () => {
    try {
      await configure(session, { gate_timeout: select.value });
    } catch (error) {
      toast(error);
      select.value = current;
    }
  };
  const element = h("section", { class: "timeout" },
    h("h3", {}, h("label", { for: select.id }, "How long a request waits")),
    select,
  );
  return {
    element,
    /** @param {import("./types.js").Head} head */
    show({ settings }) {
      const timeout = settings.gate_timeout ?? "default";
      if (timeout === current) return;
      current = timeout;
      const values = choices.has(timeout) ? [...choices.keys()] : [timeout, ...choices.keys()];
      fill(select, ...values.map((value) => h("option", { value }, choices.get(value) ?? value)));
      select.value = timeout;
    },
  };
}
