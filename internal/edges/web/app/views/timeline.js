// A session's past: what happened when, and how things stood at any event.

import { api, at, passing, Problem, rest } from "../api.js";
import { gateCard } from "../cards.js";
import { fill, h, keyed, toast } from "../dom.js";
import { follow } from "../live.js";
import { lanes, momentLog } from "../moments.js";
import { turnView } from "../turn.js";
import { addView, pageHeader, sessionTabs, setTitle, showRefusal, staleBanner } from "../views.js";
import { statuses, titleOf, usage } from "../words.js";

/** @import {Moment} from "../moments.js" */
/** @import {GateView, Head, Turn} from "../types.js" */
/** @typedef {{seq: number, epoch: number, time: string, head: Head, gates: GateView[], turn?: Turn}} Past */

/** How many moments are listed around the slider's place. */
const listed = 5;

/** @param {Past} past */
function factsOf({ seq, epoch, time, head }) {
  const facts = {
    Event: `${seq}, at ${new Date(time).toLocaleString()}`,
    Status: statuses[head.status],
    Epoch: String(epoch),
    Mode: head.settings.mode.replace("_", " "),
    Queue: head.queue.map((input) => input.text || "attachments").join(" · "),
    Usage: usage(head.usage),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
}

/**
 * scene shows how things stood. Within one turn, the folds that are open stay open.
 * @param {string} session
 */
function scene(session) {
  const element = h("div", { class: "column" });
  const facts = h("dl", { class: "facts" });
  const turns = h("div");
  // A card from the past must not be answerable.
  const cards = h("div", { class: "bygone", inert: true });
  /** @type {ReturnType<typeof turnView> | undefined} */
  let view;
  fill(element, facts, turns, cards);
  return {
    element,
    /** @param {Past} past */
    show(past) {
      const { turn, gates, head } = past;
      fill(facts, ...factsOf(past));
      if (turn?.generation !== view?.turn.generation) {
        view = turn && turnView(session, turn);
        fill(turns, view?.element);
      }
      if (turn) view?.show(turn);
      fill(cards, ...gates.map((gate) => gateCard(session, gate, head.workspace)));
    },
  };
}

/** @param {(seq: number) => void} go */
function nearby(go) {
  const element = h("ol", { class: "moments" });
  const showRows = keyed(element, (/** @type {Moment} */ moment) => String(moment.seq), (moment) =>
    h("li", { "data-tone": moment.tone }, h("button", { class: "quiet", onclick: () => go(moment.seq) },
      h("time", {}, new Date(moment.time).toLocaleTimeString()),
      moment.subject && h("span", { class: "subject" }, `${moment.subject} `),
      h("span", { class: "what" }, moment.subject && "— ", moment.text))));
  return {
    element,
    /**
     * @param {Moment[]} moments
     * @param {number} seq
     */
    show(moments, seq) {
      const now = moments.findLastIndex((moment) => moment.seq <= seq);
      const first = Math.max(Math.min(now - 2, moments.length - listed), 0);
      showRows(moments.slice(first, first + listed));
      for (const [i, row] of [...element.children].entries()) row.ariaCurrent = first + i === now ? "step" : null;
    },
  };
}

/**
 * @param {HTMLElement} page
 * @param {string} session
 * @param {string | undefined} linked the event to open at
 * @param {AbortSignal} left
 */
function timeline(page, session, linked, left) {
  const log = momentLog(session);
  const heading = h("h1", { dir: "auto" }, "Timeline");
  const banner = staleBanner("Reconnecting… What is shown may be out of date, and will catch up.");
  const chart = lanes(go);
  const slider = h("input", { type: "range", min: 1, max: 1, "aria-label": "Event" });
  const near = nearby(go);
  const stage = scene(session);
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "How things stood" });
  const wakes = new EventTarget();
  /** The event to show. At Infinity the page follows the log's end. */
  let wanted = linked ? Math.max(Math.floor(Number(linked)) || 0, 1) : Infinity;
  let shown = 0;
  let news = true;
  let connected = true;
  let failing = false;

  const place = () => Math.min(wanted, log.last);

  function draw() {
    slider.max = String(log.last);
    slider.value = String(place());
    near.show(log.moments, place());
    banner.hidden = connected && !failing;
    stage.element.classList.toggle("behind", shown !== place() && !banner.hidden);
  }

  /** @param {number} seq */
  function go(seq) {
    wanted = seq < log.last ? seq : Infinity;
    draw();
    wakes.dispatchEvent(new Event("moved"));
  }

  /** keepAddress lets a reload, or a colleague, come back to this event. */
  function keepAddress() {
    const hash = `#/s/${encodeURIComponent(session)}/timeline${wanted === Infinity ? "" : `/${wanted}`}`;
    if (hash !== location.hash && location.hash.includes("/timeline")) history.replaceState(history.state, "", hash);
  }

  async function readNews() {
    news = false;
    await log.catchUp();
    if (wanted !== Infinity && wanted > log.last) {
      toast(`This session has no event ${linked}, so its last is shown.`);
      wanted = Infinity;
    }
    chart.show(log.moments, log.last);
    draw();
    if (!log.last) fill(scroller, h("p", { class: "empty aside" }, "Nothing has happened yet."));
  }

  async function readScene() {
    const seq = place();
    stage.show(await api("GET", at(session, `/past?seq=${seq}`)));
    if (!stage.element.isConnected) fill(scroller, stage.element);
    shown = seq;
    if (!left.aborted) keepAddress();
  }

  /** Only the slider's latest place is read, however fast it moves. A scene costs a fold of the log, so news waits. */
  async function keepUp() {
    while (!left.aborted) {
      const began = performance.now();
      try {
        if (news) await readNews();
        if (shown !== place()) await readScene();
        failing = false;
      } catch (error) {
        if (!passing(error)) throw error;
        failing = true;
        news = true;
      }
      draw();
      const pause = Math.max(500, 4 * (performance.now() - began));
      if (failing) await rest(1000);
      else if (shown === place()) await rest(pause, [wakes, "moved"]);
    }
  }

  slider.oninput = () => go(slider.valueAsNumber);
  fill(page,
    pageHeader(h("div", { class: "titles" }, heading), sessionTabs(session)),
    banner,
    h("div", { class: "scrubber" }, h("div", { class: "lanes" }, ...chart.elements, h("span"), slider), near.element),
    scroller);
  const following = follow(session, left, ({ head }) => {
    if (head.deleted) throw new Problem("deleted", `${head.deleted}.`);
    setTitle(`Timeline · ${titleOf(head)}`);
    fill(heading, titleOf(head));
    news = true;
  }, (up) => {
    if (up === connected) return;
    connected = up;
    draw();
  });
  return Promise.all([following, keepUp()]);
}

/** @type {import("../views.js").View["mount"]} */
async function mount(page, { session, seq }, left) {
  const shown = new AbortController();
  try {
    await timeline(page, session, seq, AbortSignal.any([left, shown.signal]));
  } catch (error) {
    shown.abort();
    if (!left.aborted) showRefusal(page, error);
  }
}

addView({ path: "/s/:session/timeline", tab: "Timeline", mount });
addView({ path: "/s/:session/timeline/:seq", mount });
