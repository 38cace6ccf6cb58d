// What has happened since this person last looked. It is part of the first page.

import { age } from "../ages.js";
import { api, at, bus } from "../api.js";
import { build, button, fill, h, keyed } from "../dom.js";
import { icon } from "../icons.js";
import { markRead, news } from "../news.js";
import { canCarryOn, carryOnButton, outcomeOf } from "../outcome.js";
import { statuses, titleOf } from "../words.js";

/** @import {Child} from "../dom.js" */
/** @import {Outcome} from "../outcome.js" */
/** @import {GateView, Part, Summary, Waiting} from "../types.js" */
/** @typedef {{words?: Part, expired?: string, changes?: {heading: string, files: string[]}}} Ending */
/** @typedef {{key: string, draw: () => HTMLElement}} Entry an entry is drawn again only when its key changes */

const filesListed = 4;

/** The gist of each unread ending. It never changes, so it is read once. @type {Map<string, Ending>} */
let endings = new Map();

/** @param {Summary} session */
const endingKey = (session) => `${session.id} ${session.turns}`;

/** readEndings leaves out one that cannot be read. Its entry is then drawn without it. @param {Summary[]} sessions */
async function readEndings(sessions) {
  /** @type {typeof endings} */
  const read = new Map();
  await Promise.allSettled(sessions.map(async (session) => {
    const key = endingKey(session);
    read.set(key, endings.get(key) ?? (await api("GET", at(session.id, "/ending"))));
  }));
  return read;
}

/**
 * frame is what every entry has. All of it that is not a control leads to the session.
 * @param {Summary} session
 * @param {{symbol: Child, label: string, time: string, gate?: string, ending?: string, review?: boolean}} about
 * @param {...Child} rest
 */
function frame(session, { symbol, label, time, gate, ending, review }, ...rest) {
  const href = review ? "#/waiting" : `#/s/${session.id}` + (gate ? `?${new URLSearchParams({ gate })}` : "");
  return h("article", { class: "entry", "data-status": session.status, "data-ending": ending },
    symbol,
    h("h3", {}, h("a", { href, dir: "auto" }, titleOf(session))),
    age(time),
    h("p", { class: "state" }, h("b", {}, label), session.agent && ` · ${session.agent}`),
    ...rest,
  );
}

/** @param {GateView} view */
function asked({ gate, title, plan }) {
  if (plan) return "Has a plan to approve";
  if (gate.kind === "question") return "Has a question";
  return gate.kind === "budget" ? "Asks to spend more" : `Asks to use ${title}`;
}

/** @param {Waiting} waiting @returns {Entry} */
function waitingEntry({ session, input, gates, review }) {
  const [first] = gates;
  const draw = () => {
    if (!first) return frame(session, { symbol: icon("alert"), label: "A turn was cut off", time: session.updated });
    const { gate, blocks } = first;
    const question = gate.questions?.[0]?.text;
    const label = asked(first) + (gates.length > 1 ? `, and ${gates.length - 1} more` : "");
    const symbol = icon(gate.kind === "question" ? "question" : "shield");
    const gist = question ? [question] : (blocks ?? []).slice(0, 2).map(build);
    const titled = review ? { ...session, title: `${input.by.user} needs a review` } : session;
    return frame(titled, { symbol, label, time: session.updated, gate: gate.id, review }, excerpt(gist));
  };
  return { key: JSON.stringify([session.id, titleOf(session), gates.map(({ gate }) => gate.id)]), draw };
}

/** excerpt is only for a glance, so its links and buttons are off. @param {Child[]} content */
function excerpt(content) {
  if (content.length === 0) return null;
  const element = h("div", { class: "excerpt prose", dir: "auto" }, ...content);
  for (const control of element.querySelectorAll("button")) control.remove();
  for (const link of element.querySelectorAll("a")) link.removeAttribute("href");
  return element;
}

/** @param {Summary} session @param {NonNullable<Ending["changes"]>} changes */
function changedFiles(session, { heading, files }) {
  const listed = files.length > filesListed ? [...files.slice(0, filesListed - 1), "…"] : files;
  return h("div", { class: "touched" },
    h("a", { href: `#/s/${session.id}/changes?turn=${session.turns}` }, icon("edit"), heading),
    h("pre", {}, listed.join("\n")),
  );
}

/** @param {Summary} session */
function markReadButton(session) {
  const names = { "aria-label": `Mark ${titleOf(session)} as read`, title: "Mark as read" };
  return button({ class: "quiet square mark-read", ...names }, () => markRead(session), icon("close"));
}

/** @param {Summary} session @returns {Entry} */
function endedEntry(session) {
  const ending = endings.get(endingKey(session));
  const draw = () => {
    const outcome = /** @type {Outcome} */ (outcomeOf(session));
    const time = session.last_ended ?? session.updated;
    const reason = outcome.kind === "expired" ? ending?.expired : session.last_reason;
    const words = (ending?.words?.blocks ?? []).map(build);
    return frame(session, { symbol: icon(outcome.icon), label: outcome.label, time, ending: outcome.kind },
      reason && h("p", { class: "reason" }, reason),
      excerpt(ending?.words?.printed ? [h("figure", { class: "output" }, h("pre", {}, ...words))] : words),
      ending?.changes && changedFiles(session, ending.changes),
      canCarryOn(session) && h("div", { class: "pair" }, carryOnButton(session)),
      markReadButton(session),
    );
  };
  return { key: JSON.stringify([endingKey(session), titleOf(session), canCarryOn(session), Boolean(ending)]), draw };
}

/** @param {Summary} session @returns {Entry} */
function activeEntry(session) {
  const labels = { ...statuses, idle: "Working in the background", waiting: "Waiting for someone else to answer" };
  const behind = session.status === "queued" ? 0 : session.queued;
  const label = labels[session.status] + (behind ? `, with ${behind} queued` : "");
  const draw = () => frame(session, { symbol: h("span", { class: "dot" }), label, time: session.updated });
  return { key: JSON.stringify([session.id, titleOf(session), label, session.updated.slice(0, 16)]), draw };
}

/** @param {string} name @param {string} title @param {Child} [action] */
function section(name, title, action) {
  const count = h("span", { class: "aside" });
  const list = h("div", { class: "entries" });
  const showEntries = keyed(list, (/** @type {Entry} */ entry) => entry.key, (entry) => entry.draw());
  const element = h("section", { "data-section": name, hidden: true },
    h("header", {}, h("h2", {}, title, count), action),
    list,
  );
  return {
    element,
    /** @param {Entry[]} entries */
    show(entries) {
      showEntries(entries);
      fill(count, String(entries.length));
      element.hidden = entries.length === 0;
    },
  };
}

/** sorted puts each session of the news under one heading. */
function sorted() {
  const waiting = new Set(news.waiting.map(({ session }) => session.id));
  const failed = news.unread.filter((session) => outcomeOf(session)?.kind === "failed");
  const others = news.unread.filter((session) => !failed.includes(session));
  return {
    waiting: news.waiting,
    expired: others.filter(canCarryOn),
    failed,
    finished: others.filter((session) => !canCarryOn(session)),
    running: news.active.filter((session) => !waiting.has(session.id)),
  };
}

/**
 * mountOverview adds the overview to the end of a page.
 * @param {HTMLElement} page
 * @param {AbortSignal} left
 */
export function mountOverview(page, left) {
  /** What is on the page, which is all that a press may mark. */
  let shown = sorted();
  /** @param {"failed" | "finished"} group */
  const markAll = (group) =>
    button({ class: "quiet mark-all" }, () => Promise.all(shown[group].map(markRead)), "Mark all as read");
  const needs = section("needs", "Needs you");
  const failed = section("failed", "Failed", markAll("failed"));
  const finished = section("finished", "Finished", markAll("finished"));
  const running = section("running", "Running");
  const note = h("p", { class: "aside note" });

  let latest = 0;
  async function draw() {
    const own = ++latest;
    const read = await readEndings(news.unread);
    if (own !== latest || left.aborted || !news.loaded) return;
    endings = read;
    shown = sorted();
    needs.show([...shown.waiting.map(waitingEntry), ...shown.expired.map(endedEntry)]);
    failed.show(shown.failed.map(endedEntry));
    finished.show(shown.finished.map(endedEntry));
    running.show(shown.running.map(activeEntry));
    const quiet = Object.values(shown).every((group) => group.length === 0);
    fill(note,
      quiet && "Nothing new since you last looked.",
      (news.moreUnread || news.moreWaiting) && "There are more, which appear as you deal with these.",
    );
  }

  page.append(h("div", { class: "overview" }, needs.element, failed.element, finished.element, running.element, note));
  bus.addEventListener("news", draw, { signal: left });
  draw();
}
