// Keeping something that was read from the edge up to date.

import { bus, rest } from "./api.js";

/** The least pause between two reads, and the pause after one that failed, in milliseconds. */
const leastPause = 200;
const retryPause = 2000;

/** refresh says that lists of sessions may have changed. */
export const refresh = () => bus.dispatchEvent(new Event("sessions"));

/**
 * keepFresh reads now, and again whenever the bus says "sessions". However often that is, reading
 * takes at most a third of the time. While nothing changes, it makes no request.
 * @param {() => Promise<void>} read
 */
export async function keepFresh(read) {
  let stale = true;
  let failed = false;
  bus.addEventListener("sessions", () => (stale = true));
  for (;;) {
    if (!stale) await new Promise((resolve) => bus.addEventListener("sessions", resolve, { once: true }));
    stale = false;
    const began = performance.now();
    try {
      await read();
      if (failed) document.body.classList.remove("offline");
      failed = false;
      await rest(Math.min(Math.max(leastPause, 2 * (performance.now() - began)), retryPause));
    } catch {
      document.body.classList.add("offline");
      failed = true;
      stale = true;
      await rest(retryPause);
    }
  }
}
