// A session's conversation.

import { activity, background, placeholder, refusal, whereabouts } from "../activity.js";
import { api, bus, control, may } from "../api.js";
import { rescueDrafts } from "../carddrafts.js";
import { gateCard, lostCard, rightAt } from "../cards.js";
import { button, fill, h, keyed, toast } from "../dom.js";
import { icon } from "../icons.js";
import { changes, lettersOf } from "../letters.js";
import { follow } from "../live.js";
import { messageBox } from "../messagebox.js";
import { expireHints } from "../outbox.js";
import { queue } from "../pending.js";
import { pickers } from "../pickers.js";
import { reading } from "../reading.js";
import { offlineCard } from "../runners.js";
import { follower } from "../scroll.js";
import { details } from "../settings.js";
import { actsOn, steadyButton } from "../steady.js";
import { transcript } from "../transcript.js";
import { addView, pageHeader, sessionTabs, setTitle, showRefusal, staleBanner } from "../views.js";
import { statuses, titleOf, usage } from "../words.js";

/** @import {Picture} from "../live.js" */
/** @import {GateView, Head} from "../types.js" */

/**
 * @param {HTMLElement} page
 * @param {string} session
 * @param {string | undefined} linked the generation of a turn to open at
 * @param {AbortSignal} left
 */
function conversation(page, session, linked, left) {
  /** @type {Picture | undefined} */
  let picture;

  const heading = h("h1", { dir: "auto" });
  const place = h("p", { class: "aside" });
  const status = h("span", { class: "status", role: "status" });
  const dialog = details(session);
  const about = { class: "quiet square more", "aria-label": "Details and sharing", title: "Details and sharing" };
  const more = button(about, () => picture && dialog.open(picture.head), icon("sliders"));
  const banner = staleBanner("Reconnecting… Nothing is lost, and what you send will go when Belay is back.");

  const column = h("div", { class: "column" });
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Conversation" }, column);
  const view = follower(scroller, column, left);
  const turns = transcript(session, scroller, left, showPending);
  const tasks = h("div", { class: "tasks" });
  const working = h("p", { class: "working" });
  const gates = h("div");
  /** @param {GateView} open */
  const cardKey = ({ gate }) => JSON.stringify([gate.id, gate.expires, rightAt(gate, picture?.rights)]);
  const showCards = keyed(gates, cardKey, (open) => gateCard(session, open, picture?.head.workspace, picture?.rights));
  const barred = h("div", { class: "barred" });
  const lost = h("div");
  const showLost = keyed(lost, (/** @type {Head} */ head) => String(head.turns),
    (head) => lostCard(session, head.turns, head.leftovers, picture?.rights));
  const offline = h("div");
  const showOffline = keyed(offline, (/** @type {Head} */ head) => `${head.turns} ${head.status} ${head.stopping}`,
    (head) => offlineCard(session, head));
  const reader = reading(page, left, view.showTop);

  const queued = queue(session);
  const options = pickers(session);
  const stopTurn = () => control(session, { kind: "cancel", generation: picture?.head.turns });
  const stop = steadyButton({ class: "stop", hidden: true }, stopTurn, icon("stop"), "Stop");
  // With no turn running it stops the work in the background, which is another thing to mean.
  actsOn(stop, () => picture?.turn?.generation);
  const box = messageBox({
    page, session, left, head: () => picture?.head, tools: options.element, action: stop, sent: view.toEnd,
  });
  const spent = h("p", { class: "spent" });

  function showPending() {
    const queuedIDs = picture?.head.queue.map((input) => input.input_id) ?? [];
    const inLog = (/** @type {string} */ id) => queuedIDs.includes(id) || turns.shows(id);
    box.letters.show(lettersOf(session).filter((letter) => letter.note || !inLog(letter.body.input_id)));
    view.keep();
  }

  /**
   * @param {Head} head
   * @param {Head | undefined} before
   */
  function showHead(head, before) {
    setTitle((head.status === "waiting" || head.status === "lost" ? "● " : "") + titleOf(head));
    fill(heading, head.deleted ? "Deleted session" : titleOf(head));
    fill(place, whereabouts(head));
    if (head.status !== before?.status) fill(status, h("span", { class: "dot" }), h("span", {}, statuses[head.status]));
    if (head.status !== before?.status || head.title !== before.title) bus.dispatchEvent(new Event("sessions"));
    page.dataset.status = head.status;
    fill(working, activity(head));
    fill(spent, usage(head.usage));
    fill(tasks, ...background(head));
    stop.hidden = !may("driver") || (head.status !== "running" && head.status !== "waiting" && !head.tasks);
    showLost(head.status === "lost" ? [head] : []);
    showOffline(head.offline ? [head] : []);
    queued.show(head.queue);
    options.show(head);
    dialog.show(head);
  }

  /** @param {GateView[]} views */
  function showGates(views) {
    const open = views.map(({ gate }) => gate);
    showCards(views);
    box.showGates(open);
    expireHints(session, open);
    rescueDrafts(session, open);
  }

  /** @param {Picture} next */
  function show(next) {
    const before = picture;
    picture = next;
    if (next.head !== before?.head) showHead(next.head, before?.head);
    turns.show(next);
    if (next.gates !== before?.gates || next.rights !== before.rights) showGates(next.gates);
    if (next.rights !== before?.rights) fill(barred, ...refusal(next));
    dialog.offerFork(!next.rights.no_prompts);
    box.text.placeholder = placeholder(next);
    showPending();
    reader.show(next);
  }

  /** @param {string} generation */
  async function openAt(generation) {
    const turn = await turns.reach(Number(generation));
    if (left.aborted) return;
    if (!turn) return toast(`This session has no turn ${generation}.`);
    turn.classList.add("linked");
    turn.ariaCurrent = "true";
    view.showTop(turn);
  }

  fill(column, turns.element, tasks, working, gates, lost, offline, barred, reader.element, box.letters.element);
  fill(page,
    // The status changes its width, and must not push the controls from under the pointer.
    pageHeader(h("div", { class: "titles" }, heading, place), status, sessionTabs(session), more),
    banner,
    scroller,
    h("div", { class: "dock" }, view.jump, queued.element, box.element, spent),
    dialog.element);
  changes.addEventListener("change", showPending, { signal: left });
  bus.addEventListener("answered", view.follow, { signal: left });
  showPending();
  if (linked) openAt(linked).catch(toast);
  return follow(session, left, show, (up) => {
    banner.hidden = up;
    page.classList.toggle("stale", !up);
  });
}

/** @type {import("../views.js").View["mount"]} */
async function mount(page, { session, generation }, left) {
  const shown = new AbortController();
  try {
    const over = AbortSignal.any([left, shown.signal]);
    if (/^[0-9A-Z]{26}$/.test(session)) return await conversation(page, session, generation, over);
    const { id } = await api("GET", `/lookup?session=${encodeURIComponent(session)}`);
    if (!left.aborted) location.replace(generation ? `#/s/${id}/turn/${generation}` : `#/s/${id}`);
  } catch (error) {
    shown.abort();
    if (!left.aborted) showRefusal(page, error);
  }
}

addView({ path: "/s/:session", tab: "Conversation", mount });
addView({ path: "/s/:session/turn/:generation", mount });
