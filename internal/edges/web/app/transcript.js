// A session's turns: the latest page at first, earlier pages on demand, and the live one.

import { api, at, passing, rest } from "./api.js";
import { arrange, button, h, toast } from "./dom.js";
import { turnView } from "./turn.js";

/** @import {Picture} from "./live.js" */
/** @import {Turn} from "./types.js" */

const pageLength = 20;
const longestPage = 500;

/**
 * @param {string} session
 * @param {HTMLElement} scroller
 * @param {AbortSignal} left
 * @param {() => void} changed is called after a page has arrived
 */
export function transcript(session, scroller, left, changed) {
  /** @type {Map<number, ReturnType<typeof turnView>>} */
  const views = new Map();
  /** @type {Picture | undefined} */
  let picture;
  // No finished turn is missing between the cursor older and the generation have.
  let have = 0;
  let older = "";
  let loaded = false;
  let loading = false;
  const list = h("div", { class: "turns" });
  const earlier = button({ class: "quiet earlier", hidden: true }, () => loadOlder(pageLength), "Show earlier turns");

  /** @param {Turn} turn */
  function put(turn) {
    const view = views.get(turn.generation) ?? turnView(session, turn);
    if (view.turn.outcome && view.turn !== turn) return; // a finished turn never changes
    views.set(turn.generation, view);
    view.show(turn);
  }

  function layOut() {
    const ordered = [...views.values()].sort((a, b) => b.turn.generation - a.turn.generation);
    let context = picture?.turn?.generation ?? picture?.head.tip ?? 0;
    for (const { turn, element } of ordered) {
      const known = turn.generation <= (picture?.head.turns ?? 0);
      element.classList.toggle("undone", known && turn.generation !== context && turn.outcome !== "refused");
      if (turn.generation === context) context = turn.parent;
    }
    arrange(list, ordered.reverse().map((view) => view.element));
    earlier.hidden = !older;
  }

  /**
   * @param {string} cursor
   * @param {number} limit
   * @returns {Promise<{turns: Turn[], older?: string}>}
   */
  const read = (cursor, limit) => api("GET", at(session, `/turns?limit=${limit}&cursor=${cursor}`));

  const lacking = () => !loaded || (picture !== undefined && have < picture.head.turns - (picture.turn ? 1 : 0));

  async function loadLatest() {
    if (loading) return;
    loading = true;
    while (lacking() && !left.aborted) {
      try {
        const page = await read("", pageLength);
        const first = page.turns[0]?.generation ?? 0;
        const before = have;
        if (!loaded || first > have + 1) {
          for (const generation of views.keys()) if (generation < first) views.delete(generation);
          older = page.older ?? "";
        }
        page.turns.forEach(put);
        have = Math.max(have, page.turns.at(-1)?.generation ?? 0);
        const stuck = loaded && have === before;
        loaded = true;
        layOut();
        changed();
        if (stuck) await rest(2000);
      } catch (error) {
        if (!passing(error)) {
          if (picture && !picture.head.deleted) toast(error);
          break;
        }
        await rest(1000);
      }
    }
    loading = false;
  }

  /** @param {number} limit */
  async function loadOlder(limit) {
    const cursor = older;
    const page = await read(cursor, limit);
    if (cursor !== older) return;
    const fromBottom = scroller.scrollHeight - scroller.scrollTop;
    older = page.older ?? "";
    page.turns.forEach(put);
    layOut();
    scroller.scrollTop = scroller.scrollHeight - fromBottom;
  }

  /**
   * reach loads history as far back as a turn, and returns its element if there is such a turn.
   * @param {number} generation
   */
  async function reach(generation) {
    while (!left.aborted && !views.has(generation)) {
      if (!loaded || !picture) {
        await rest(50);
        continue;
      }
      const missing = Math.min(...views.keys()) - generation;
      if (!older || !(missing > 0)) break;
      try {
        await loadOlder(Math.min(missing + pageLength, longestPage));
      } catch (error) {
        if (!passing(error)) throw error;
        await rest(1000);
      }
    }
    return views.get(generation)?.element;
  }

  scroller.addEventListener("scroll", () => {
    if (older && scroller.scrollTop < 600) earlier.click();
  }, { passive: true });
  loadLatest();
  return {
    element: h("div", {}, earlier, list),
    reach,
    /** shows reports whether an input has a turn on the page. @param {string} inputID */
    shows: (inputID) => [...views.values()].some((view) => view.turn.input.input_id === inputID),
    show(/** @type {Picture} */ next) {
      picture = next;
      if (next.head.deleted) views.clear();
      for (const turn of next.ended) {
        if (!loaded || turn.generation !== have + 1) continue;
        put(turn);
        have++;
      }
      if (next.turn) put(next.turn);
      layOut();
      loadLatest();
    },
  };
}
