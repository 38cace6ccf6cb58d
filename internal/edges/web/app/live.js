// Following a session. Each connection begins with the whole present state, so
// after any break the page is right again without knowing what it missed.

import { at, passing, problemOf, request, rest } from "./api.js";

/** @import {GateView, Head, Rights, Turn} from "./types.js" */
/** @typedef {{head: Head, gates: GateView[], rights: Rights, turn: Turn | null, ended: Turn[]}} Picture */

/** The edge sends something every ten seconds, so a connection this quiet is dead. */
const silence = 25_000;
/** A tab hidden for this long lets go: browsers allow few connections, and nobody is watching. */
const hiddenFor = 30_000;

/** A page that the browser keeps for its Back button lets go at once, since it cannot later. */
let parked = false;
for (const type of ["pagehide", "pageshow"]) {
  addEventListener(type, () => {
    parked = type === "pagehide";
  });
}

/**
 * merge fills the nulls of a turn from the one before. What has not changed keeps its identity.
 * @param {Turn} turn
 * @param {Turn | null} had
 * @returns {Turn}
 */
function merge(turn, had) {
  if (had?.generation !== turn.generation) return turn;
  return { ...turn, parts: turn.parts.map((part, i) => (part ? { ...part, blocks: part.blocks?.map((block, j) => block ?? had.parts[i].blocks?.[j]) } : had.parts[i])) };
}

/**
 * @param {Response} response
 * @param {() => void} alive
 * @returns {AsyncGenerator<[name: string, data: any]>}
 */
async function* eventsOf(response, alive) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let text = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    alive();
    text += value;
    if (!value.includes("\n")) continue;
    const events = text.split("\n\n");
    text = events.pop() ?? "";
    for (const event of events) {
      const found = /^event: (\w+)\ndata: /.exec(event);
      if (found) yield [found[1], JSON.parse(event.slice(found[0].length))];
    }
  }
}

/**
 * follow calls show at each change, and connected at each break and mend. It ends when the page is left, and throws if access is refused.
 * @param {string} session
 * @param {AbortSignal} left
 * @param {(picture: Picture) => void} show
 * @param {(up: boolean) => void} connected
 */
export async function follow(session, left, show, connected) {
  let seen = Date.now();
  const away = () => {
    if (!document.hidden) seen = Date.now();
    return Date.now() - seen > hiddenFor;
  };
  for (let delay = 200; !left.aborted; delay = Math.min(2 * delay, 3000)) {
    while ((parked || away()) && !left.aborted) await rest(hiddenFor, [window, "pageshow"]);
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    let timer = setTimeout(drop, silence);
    const alive = () => {
      clearTimeout(timer);
      timer = setTimeout(drop, away() ? 0 : silence);
    };
    addEventListener("offline", drop, { signal: attempt.signal });
    addEventListener("pagehide", drop, { signal: attempt.signal });
    left.addEventListener("abort", drop, { signal: attempt.signal });
    try {
      /** @type {Picture | undefined} */
      let had;
      for await (const [name, data] of eventsOf(await request(at(session, "/view"), { signal: attempt.signal }), alive)) {
        if (name === "problem") throw problemOf(data);
        const before = had?.turn ?? null;
        had = {
          head: data.head ?? had?.head,
          gates: data.gates ?? had?.gates,
          rights: data.rights ?? had?.rights,
          turn: data.turn && merge(data.turn, before),
          ended: (data.ended ?? []).map((/** @type {Turn} */ turn) => merge(turn, before)),
        };
        delay = 200;
        connected(true);
        show(had);
      }
    } catch (error) {
      if (!passing(error)) throw error;
    } finally {
      clearTimeout(timer);
      drop();
    }
    if (!left.aborted) connected(false);
    await rest(delay * (0.5 + Math.random()));
  }
}
