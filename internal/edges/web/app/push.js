// This browser's subscription to notifications, and the service worker that shows them.

import { api, me } from "./api.js";

/** @typedef {{public_key: string, endpoint?: string, problem?: string}} PushStatus */

/** The storage key of the user who turned notifications on in this browser. */
const wishKey = "belay.notify";

/** Browsers have service workers only over HTTPS or on localhost, and an iPhone has push only in an installed app. */
export const supported = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

/** The page's security policy allows one policy of this name, so no other script can be made a worker. */
const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("service-worker", {
  createScriptURL: () => "/service-worker.js",
});

async function registration() {
  await navigator.serviceWorker.register(policy?.createScriptURL("") ?? "/service-worker.js");
  return navigator.serviceWorker.ready;
}

/** @returns {Promise<PushSubscription | null>} */
async function subscription() {
  const known = await navigator.serviceWorker.getRegistration();
  return known ? known.pushManager.getSubscription() : null;
}

/** @param {string} base64url */
function bytesOf(base64url) {
  const text = atob(base64url.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}

/** status says whether this browser gets notifications. */
export async function status() {
  /** @type {PushStatus} */
  const server = await api("GET", "/push");
  const own = await subscription();
  const on = own !== null && own.endpoint === server.endpoint && Notification.permission === "granted";
  return { on, problem: server.problem };
}

/** subscribe begins afresh: an old subscription may be for another key, or be one that its service has ended. */
async function subscribe() {
  /** @type {PushStatus} */
  const server = await api("GET", "/push");
  const { pushManager } = await registration();
  await (await subscription())?.unsubscribe();
  const options = { userVisibleOnly: true, applicationServerKey: bytesOf(server.public_key) };
  await api("POST", "/push", await pushManager.subscribe(options));
}

/** turnOn must be called from a press, or browsers refuse to ask. */
export async function turnOn() {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("The browser was not allowed to show notifications.");
  }
  await subscribe();
  localStorage.setItem(wishKey, me.user);
}

export async function turnOff() {
  await api("DELETE", "/push");
  await forget();
}

/** forget ends the browser's half of the subscription, and takes down what it is showing. */
export async function forget() {
  localStorage.removeItem(wishKey);
  if (!supported) return;
  await (await subscription())?.unsubscribe();
  await dismiss();
}

/** dismiss takes down a session's notification, or all of them. @param {string} [session] */
export async function dismiss(session) {
  if (!supported) return;
  const known = await navigator.serviceWorker.getRegistration();
  for (const shown of (await known?.getNotifications({ tag: session })) ?? []) shown.close();
}

/**
 * resumePush is for the app's start. It carries the user's wish over to a new sign-in,
 * and ends a subscription that another user has left in this browser.
 */
export async function resumePush() {
  const wish = localStorage.getItem(wishKey);
  if (!supported || !wish) return;
  if (wish !== me.user) return forget();
  if (Notification.permission === "granted" && !(await status()).on) await subscribe();
}

if (supported) {
  navigator.serviceWorker.onmessage = (event) => location.assign(event.data.hash || "#/");
}
