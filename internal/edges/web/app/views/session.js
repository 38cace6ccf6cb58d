// A session's conversation.

import { api, bus, control, may } from "../api.js";
import { gateCard, lostCard } from "../cards.js";
import { composer, upload } from "../composer.js";
import { button, fill, h, keyed } from "../dom.js";
import { icon } from "../icons.js";
import { follow } from "../live.js";
import { changes, lettersOf, send } from "../outbox.js";
import { letters, queue } from "../pending.js";
import { seenCards } from "../seen.js";
import { details, pickers } from "../settings.js";
import { actsOn, steadyButton } from "../steady.js";
import { transcript } from "../transcript.js";
import { addView, pageHeader, sessionTabs, setTitle } from "../views.js";
import { statuses, titleOf, usage } from "../words.js";

/** @import {Picture} from "../live.js" */
/** @import {GateView, Head} from "../types.js" */

/** pin keeps the end in view, unless the reader has scrolled up. @param {HTMLElement} scroller @param {HTMLElement} content @param {AbortSignal} left */
function pin(scroller, content, left) {
  let pinned = true, last = 0;
  const toEnd = () => {
    jump.hidden = pinned = true;
    scroller.scrollTop = scroller.scrollHeight;
    last = scroller.scrollTop;
  };
  const jump = button({ class: "square jump", "aria-label": "Go to the end", hidden: true }, toEnd, icon("down"));
  const scrolled = () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
    jump.hidden = pinned = atEnd || (pinned && scroller.scrollTop >= last);
    last = scroller.scrollTop;
  };
  scroller.addEventListener("scroll", scrolled, { passive: true });
  // Opening a fold is a wish to read it, not to be carried past it.
  scroller.addEventListener("click", (event) => {
    if (event.target instanceof Element && event.target.closest("details:not([open]) > summary") && scroller.scrollHeight > scroller.clientHeight) pinned = false;
  });
  const keep = () => {
    if (pinned) scrolled(); // the scroll event comes a frame late, so the reader may have moved already
    if (pinned) toEnd();
  };
  const sizes = new ResizeObserver(keep);
  sizes.observe(content);
  sizes.observe(scroller);
  left.addEventListener("abort", () => sizes.disconnect());
  return { jump, keep, toEnd };
}

/** @param {Picture} picture */
function placeholder({ head, gates }) {
  if (!may("driver")) return "You can read this session. Type / for commands.";
  if (gates.length === 1 && gates[0].gate.kind === "question") return "Answer above, or type your answer";
  if (gates.length === 1 && may("approver")) return "Type allow or deny, or queue a message";
  return head.status === "idle" ? "Send a message, or type / for commands" : "Queue another message";
}

/** @param {Head} head */
function activity(head) {
  if (head.deleted) return `This session is gone: ${head.deleted}.`;
  if (head.stopping) return "Stopping…";
  if (head.status === "running") return "Working…";
  return head.waiting ?? (head.held ? "A restore is holding earlier prompts. An admin releases or discards them with the command belay held." : "");
}

/** background lists what the agent has running between turns, or says why that was stopped. @param {Head} head */
function background(head) {
  const remark = (/** @type {string} */ kind, /** @type {string} */ symbol, /** @type {string} */ text) =>
    h("p", { class: `remark ${kind}` }, icon(symbol), h("span", {}, text));
  if (head.native) return [remark("notice", "alert", `${head.native}.`)];
  if (head.tasks) return head.tasks.map((task) => remark("task", "execute", `In the background: ${task.title}`));
  return head.tasks_stopped && head.status === "idle" ? [remark("notice", "alert", head.tasks_stopped)] : [];
}

/** @param {HTMLElement} page @param {string} session @param {AbortSignal} left */
function conversation(page, session, left) {
  /** @type {Picture | undefined} */
  let picture;
  const heading = h("h1", { dir: "auto" }), place = h("p", { class: "aside" }), status = h("span", { class: "status", role: "status" });
  const banner = h("p", { class: "banner", role: "alert", hidden: true }, h("span", { class: "dot" }), "Reconnecting… Nothing is lost, and what you send will go when Belay is back.");
  const column = h("div", { class: "column" }), scroller = h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Conversation" }, column);
  const end = pin(scroller, column, left), turns = transcript(session, scroller, left, showPending);
  const working = h("p", { class: "working" }), lost = h("div"), gates = h("div"), spent = h("p", { class: "spent" });
  const tasks = h("div", { class: "tasks" });
  const showLost = keyed(lost, (/** @type {Head} */ head) => String(head.turns), (head) => lostCard(session, head.turns, head.leftovers));
  const showGates = keyed(gates, (/** @type {GateView} */ view) => view.gate.id, (view) => gateCard(session, view));
  const queued = queue(session), options = pickers(session), dialog = details(session);
  const stop = steadyButton({ class: "stop", hidden: true }, () => control(session, { kind: "cancel", generation: picture?.head.turns }), icon("stop"), "Stop");
  // With no turn running it stops the work in the background, which is another thing to mean.
  actsOn(stop, () => picture?.turn?.generation);
  const seen = seenCards();
  const box = composer({
    draft: session, tools: options.element, action: stop, commands: () => picture?.head.offers.commands ?? [],
    async submit(text, files) {
      const shown = seen.take();
      send(session, text, await upload(session, files), shown);
      end.toEnd();
    },
  });
  box.text.addEventListener("input", () => seen.typed(box.text.value));
  gates.addEventListener("click", (event) => {
    const pressed = event.target instanceof Element ? event.target.closest("button") : null;
    seen.answered(pressed?.closest("[data-gate]")?.getAttribute("data-gate"));
  });
  changes.addEventListener("answered", (event) => {
    for (const gate of /** @type {CustomEvent} */ (event).detail) seen.answered(gate.id);
  }, { signal: left });
  const mine = letters((text) => (box.put(text), box.text.focus()));

  function showPending() {
    const inLog = (/** @type {string} */ id) => picture?.head.queue.some((input) => input.input_id === id) || turns.shows(id);
    mine.show(lettersOf(session).filter((letter) => letter.note || !inLog(letter.body.input_id)));
    end.keep();
  }

  /** @param {Head} head */
  function showHead(head) {
    setTitle((head.status === "waiting" || head.status === "lost" ? "● " : "") + titleOf(head));
    fill(heading, head.deleted ? "Deleted session" : titleOf(head));
    fill(place, [head.archived && "Archived", head.agent, head.workspace, head.branch, head.members && "shared"].filter(Boolean).join(" · "));
    if (page.dataset.status !== head.status) fill(status, h("span", { class: "dot" }), h("span", {}, statuses[head.status]));
    if (page.dataset.status !== head.status || head.title !== picture?.head.title) bus.dispatchEvent(new Event("sessions"));
    page.dataset.status = head.status;
    fill(working, activity(head));
    fill(spent, usage(head.usage));
    fill(tasks, ...background(head));
    stop.hidden = !may("driver") || (head.status !== "running" && head.status !== "waiting" && !head.tasks);
    showLost(head.status === "lost" ? [head] : []);
    queued.show(head.queue);
    options.show(head);
    dialog.show(head);
  }

  fill(column, turns.element, tasks, working, gates, lost, mine.element);
  fill(page,
    // The status changes its width, and must not push the controls from under the pointer.
    pageHeader(h("div", { class: "titles" }, heading, place), status, sessionTabs(session),
      button({ class: "quiet square more", "aria-label": "Details and sharing", title: "Details and sharing" }, () => picture && dialog.open(picture.head), icon("sliders"))),
    banner, scroller, h("div", { class: "dock" }, end.jump, queued.element, box.element, spent), dialog.element);
  changes.addEventListener("change", showPending, { signal: left });
  showPending();
  return follow(session, left, (next) => {
    if (next.head !== picture?.head) showHead(next.head);
    picture = next;
    turns.show(next);
    showGates(next.gates);
    seen.show(next.gates.map((view) => view.gate));
    box.text.placeholder = placeholder(next);
    showPending();
  }, (up) => {
    banner.hidden = up;
    page.classList.toggle("stale", !up);
  });
}

addView({
  path: "/s/:session",
  tab: "Conversation",
  async mount(page, { session }, left) {
    try {
      if (/^[0-9A-Z]{26}$/.test(session)) return await conversation(page, session, left);
      const { id } = await api("GET", `/lookup?session=${encodeURIComponent(session)}`);
      if (!left.aborted) location.replace(`#/s/${id}`);
    } catch (error) {
      fill(page, pageHeader(), h("div", { class: "empty" }, h("h1", {}, "This session cannot be shown"), h("p", {}, /** @type {Error} */ (error).message)));
    }
  },
});
