// Wording that several views share.

/** @import {Head, Principal, Summary} from "./types.js" */

export const statuses = { idle: "Idle", queued: "Queued", running: "Working", waiting: "Needs an answer", lost: "Lost turn", deleted: "Deleted" };

/** @param {Summary} session */
export function titleOf(session) {
  const title = session.title || session.name || "New session";
  return session.fork ? `Fork: ${title}` : title;
}

/** @param {Principal} by */
export const who = (by) => (by.via && by.via !== "web" ? `${by.user} · ${by.via}` : by.user);

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** clock has the date too, unless that is today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? hour : day).format(date);
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {Head["usage"]} u */
export function usage(u) {
  const tokens = (u.input_tokens ?? 0) + (u.output_tokens ?? 0) + (u.cached_tokens ?? 0);
  return [
    tokens && `${compact.format(tokens)} tokens`,
    u.cost && `${u.cost.toFixed(2)} ${u.currency ?? ""}`.trim(),
    u.context_size && `${Math.round((100 * (u.context_used ?? 0)) / u.context_size)}% of context`,
  ].filter(Boolean).join(" · ");
}

/** @param {number} bytes */
export const size = (bytes) => (bytes < 1 << 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${+(bytes / (1 << 20)).toFixed(1)} MiB`);
