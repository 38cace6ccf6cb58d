// Turning notifications on and off for this browser.

import { api } from "../api.js";
import { button, fill, h, toast } from "../dom.js";
import { icon } from "../icons.js";
import { status, supported, turnOff, turnOn } from "../push.js";
import { addView, pageHeader, setTitle } from "../views.js";

const occasions = [
  ["shield", "An agent waits for an answer that you can give"],
  ["alert", "A turn fails, is cut off, or has a request expire"],
  ["check", "A turn finishes while you are not looking"],
];

/** obstacle says what keeps this browser from getting notifications, if anything does. */
function obstacle() {
  if (!isSecureContext) {
    return "Browsers allow notifications only over HTTPS, or on localhost. Reach Belay by an https address.";
  }
  if (!supported) {
    return "This browser has no notifications for a page. On an iPhone or iPad, choose Share and " +
      "Add to Home Screen, and open Belay from there.";
  }
  if (Notification.permission === "denied") {
    return "Notifications are blocked for this site. Allow them in the browser's settings, and reload.";
  }
  return "";
}

async function sendTest() {
  await api("POST", "/push/test");
  toast("Sent. It should appear in a moment.");
}

/** @param {HTMLElement} panel */
async function draw(panel) {
  /** @param {() => Promise<void>} action */
  const andRedraw = (action) => () => action().finally(() => draw(panel));
  /** @param {string} text */
  const state = (text) => h("p", { class: "state", role: "status" }, text);

  if (obstacle()) return fill(panel, state(obstacle()));
  try {
    const { on, problem } = await status();
    if (!on) {
      const turn = button({ class: "primary turn-on" }, andRedraw(turnOn), "Turn on");
      return fill(panel, state("Off on this device."), turn);
    }
    return fill(panel,
      state("On for this device, until you sign out."),
      problem && h("p", { class: "problem" }, `The last one did not get through: ${problem}.`),
      h("div", { class: "pair" },
        button({ class: "try" }, andRedraw(sendTest), "Send a test"),
        button({ class: "turn-off" }, andRedraw(turnOff), "Turn off"),
      ),
    );
  } catch (error) {
    return fill(panel, state(/** @type {Error} */ (error).message));
  }
}

addView({
  path: "/notifications",
  mount(page) {
    setTitle("Notifications");
    const panel = h("div", { class: "switch" });
    const content = h("div", { class: "column notifications" },
      h("h2", {}, "Walk away, and be told when"),
      h("ul", {}, ...occasions.map(([symbol, text]) => h("li", {}, icon(symbol), text))),
      panel,
      h("p", { class: "aside" }, "They come even when Belay is closed, and only this device can read them. " +
        "To keep Belay on a phone, add it to the home screen from the browser's menu."),
    );
    fill(page,
      pageHeader(h("div", { class: "titles" }, h("h1", {}, "Notifications"))),
      h("div", { class: "scroller" }, content),
    );
    draw(panel);
  },
});
