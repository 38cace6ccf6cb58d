// Forking a session.

import { api, at, bus, newID, passing } from "./api.js";
import { tabStore } from "./tabstore.js";

/**
 * forkSession opens the fork. After a lost answer, pressing again finds the same one, also after a reload.
 * @param {string} session
 * @param {number} turn the one whose files it starts with, or 0 for the conversation as it is
 * @param {number} [turns] how many the session has, since a fork of more is another fork
 */
export async function forkSession(session, turn, turns = turn) {
  const inDoubt = tabStore(`fork/${session}/${turn}/${turns}`, "");
  const inputID = inDoubt.read() || newID();
  inDoubt.write(inputID);
  try {
    const { id } = await api("POST", at(session, "/forks"), { input_id: inputID, turn });
    inDoubt.write("");
    bus.dispatchEvent(new Event("sessions"));
    location.hash = `#/s/${id}`;
  } catch (error) {
    if (!passing(error)) inDoubt.write("");
    throw error;
  }
}
