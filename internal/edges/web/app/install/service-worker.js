// Shows notifications while no page is open. It handles no request and caches
// nothing, so the app is always the edge's own version.

/** @typedef {{title: string, body: string, url: string, tag: string}} Message */

/** The type checker is given a page's globals, which lack a worker's. */
const worker = /** @type {any} */ (self);

/** @param {Message} message */
function show({ title, body, url, tag }) {
  return worker.registration.showNotification(title, {
    body,
    tag,
    renotify: true,
    icon: "/icon-192.png",
    badge: "/badge.png",
    data: { url },
  });
}

/**
 * openPage brings forward a tab of the app and has it go to a page, so that what was typed there is kept.
 * @param {string} url
 */
async function openPage(url) {
  const { hash } = new URL(url, location.origin);
  const [tab] = await worker.clients.matchAll({ type: "window" });
  if (!tab) return worker.clients.openWindow("/" + hash);
  tab.postMessage({ hash });
  return tab.focus();
}

/** renew follows a push service that has replaced the subscription. @param {PushSubscriptionOptions} options */
async function renew(options) {
  const subscription = await worker.registration.pushManager.subscribe(options);
  await fetch("/v1/push", { method: "POST", body: JSON.stringify(subscription) });
}

/** @param {string} type @param {(event: any) => Promise<unknown>} handle */
function on(type, handle) {
  worker.addEventListener(type, (/** @type {any} */ event) => event.waitUntil(handle(event)));
}

on("install", () => worker.skipWaiting());
on("activate", () => worker.clients.claim());
on("push", (event) => show(event.data.json()));
on("pushsubscriptionchange", (event) => renew(event.oldSubscription.options));
on("notificationclick", (event) => {
  event.notification.close();
  return openPage(event.notification.data.url);
});
