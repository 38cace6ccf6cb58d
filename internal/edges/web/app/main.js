// Signing in, and then starting the app.

import { api, bus, me, passing, rest } from "./api.js";
import { loadCommands } from "./commands.js";
import { fill, h, toast } from "./dom.js";
import { signIn } from "./door.js";
import { resume } from "./outbox.js";
import { sidebar } from "./sidebar.js";
import { route } from "./views.js";

const noticeKey = "belay.notice";

/** followUser starts the page afresh when it is signed out, or shows another user or role than it acts as. */
function followUser() {
  bus.addEventListener("signed-out", () => location.reload(), { once: true });
  bus.addEventListener("user-changed", (event) => {
    sessionStorage.setItem(noticeKey, /** @type {CustomEvent} */ (event).detail);
    location.reload();
  }, { once: true });
  // A page that is at rest sends nothing, so a tab that has just loaded has the others ask.
  const tabs = new BroadcastChannel("belay.user");
  tabs.onmessage = ({ data }) => {
    if (data !== me.user) api("GET", "/me").catch(() => {}); // a refusal tells the bus
  };
  tabs.postMessage(me.user);
  const notice = sessionStorage.getItem(noticeKey);
  sessionStorage.removeItem(noticeKey);
  if (notice) toast(`The page was loaded again, because ${notice}.`);
}

async function start() {
  document.documentElement.dataset.theme = localStorage.getItem("belay.theme") ?? "";
  const spentLink = location.pathname === "/login";
  if (spentLink) history.replaceState(null, "", "/");
  while (!me.user) {
    try {
      const user = await api("GET", "/me");
      await loadCommands();
      Object.assign(me, user);
    } catch (error) {
      if (!passing(error)) return signIn(spentLink);
      fill(document.body, h("main", { class: "door", role: "status" }, "Reconnecting to Belay…"));
      await rest(1000);
    }
  }
  const main = h("main", { tabindex: -1 });
  const skip = () => (main.querySelector("textarea") ?? main).focus();
  fill(document.body, h("button", { class: "skip", onclick: skip }, "Skip to the page"), ...sidebar(), main);
  followUser();
  route(main);
  resume();
}

start();
