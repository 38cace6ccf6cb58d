// The tab's title: the page's name, after a count of what calls for attention.

let name = "Belay";
let prefix = "";

/** @param {string} text */
export function setTitle(text) {
  name = `${text} · Belay`;
  document.title = prefix + name;
}

/** setCount also marks the icon of an installed app. @param {number} count @param {boolean} more */
export function setCount(count, more) {
  prefix = count > 0 ? `(${count}${more ? "+" : ""}) ` : "";
  document.title = prefix + name;
  navigator.setAppBadge?.(count).catch(() => {}); // a page that is not installed has no icon to mark
}
