// A session's moments, which are the events worth a mark, and the lanes that show them.

import { api, at } from "./api.js";
import { fill, h } from "./dom.js";

/**
 * @typedef {object} Moment
 * @property {number} seq
 * @property {string} time
 * @property {string} lane
 * @property {string} [tone]
 * @property {string} text
 * @property {string} [gate]
 * @property {string} [call]
 * @property {string} [subject] what the text is about
 * @property {boolean} [denied]
 */

/**
 * momentLog reads a session's moments, and gives each verdict its request.
 * @param {string} session
 */
export function momentLog(session) {
  /** The moment that opened each gate. @type {Map<string, Moment>} */
  const requests = new Map();
  /** The calls that were denied, and have yet to end. @type {Set<string | undefined>} */
  const denied = new Set();

  /** @param {Moment} moment */
  function join(moment) {
    if (moment.gate) {
      const request = requests.get(moment.gate) ?? moment;
      requests.set(moment.gate, request);
      moment.subject = request.subject;
      if (moment.denied) denied.add(request.call);
      else denied.delete(request.call);
    } else if (moment.call && denied.delete(moment.call)) {
      moment.text = "denied";
    } else if (moment.lane === "turn" && moment.tone) {
      denied.clear(); // the next turn may use the same ids
    }
    return moment;
  }

  return {
    /** @type {Moment[]} */
    moments: [],
    /** The last event that has been read. */
    last: 0,
    async catchUp() {
      let more = true;
      while (more) {
        const page = await api("GET", at(session, `/timeline?after=${this.last}`));
        this.moments.push(...page.moments.map(join));
        this.last = page.last;
        more = page.more;
      }
    },
  };
}

const laneNames = { epoch: "Epochs", turn: "Turns", tool: "Tools", gate: "Gates" };

/** A lane has room for only so many marks, and a failure outranks its neighbours. */
const slots = 400;

/**
 * @param {Moment[]} moments
 * @param {number} last
 * @param {(seq: number) => void} go
 */
function marks(moments, last, go) {
  /** @type {Map<number, Moment>} */
  const kept = new Map();
  for (const moment of moments) {
    const slot = Math.round((slots * (moment.seq - 1)) / Math.max(last - 1, 1));
    if (kept.get(slot)?.tone !== "bad") kept.set(slot, moment);
  }
  return [...kept].map(([slot, { seq, subject, text, tone }]) => {
    const mark = h("i", { title: subject ? `${subject} — ${text}` : text, "data-tone": tone, onclick: () => go(seq) });
    mark.style.left = `${(100 * slot) / slots}%`;
    return mark;
  });
}

/** @param {(seq: number) => void} go is called when a mark is pressed */
export function lanes(go) {
  const rows = Object.entries(laneNames).map(([name, label]) => (
    { name, label: h("span", {}, label), track: h("div", { class: "lane", "data-lane": name }) }
  ));
  return {
    elements: rows.flatMap(({ label, track }) => [label, track]),
    /**
     * @param {Moment[]} moments
     * @param {number} last
     */
    show(moments, last) {
      for (const { name, track } of rows) {
        fill(track, ...marks(moments.filter((moment) => moment.lane === name), last, go));
      }
    },
  };
}
