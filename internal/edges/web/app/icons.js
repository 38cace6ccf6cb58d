// Line icons on a 20 by 20 grid.

/** @type {Record<string, string>} */
const paths = {
  plus: "M10 4v12M4 10h12",
  close: "M5 5l10 10M15 5L5 15",
  check: "M4.5 10.5l3.5 3.5 7.5-8",
  menu: "M3 5.5h14M3 10h14M3 14.5h14",
  up: "M10 16V4M5 9l5-5 5 5",
  down: "M10 4v12M5 11l5 5 5-5",
  stop: "M6 6h8v8H6z",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  search: "M9 4a5 5 0 100 10A5 5 0 009 4zM13 13l4 4",
  image: "M3 4h14v12H3zM3 13l4-4 4 4 2-2 4 4M13 7.5v.1",
  sliders: "M3 6h7M14 6h3M3 14h3M10 14h7M12 4v4M8 12v4",
  theme: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 3v14M10 7h6M10 10h7M10 13h6",
  leave: "M8 4H4v12h4M13 6l4 4-4 4M17 10H8",
  shield: "M10 2.5l6 2.5v5c0 3.5-2.5 6-6 7.5C6.5 16 4 13.5 4 10V5z",
  alert: "M10 3l8 14H2zM10 8.5v4M10 14.7v.1",
  clock: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 6.5V10l2.5 1.5",
  person: "M10 3.5a3 3 0 100 6 3 3 0 000-6zM4 16.5c.5-3 2.8-4.5 6-4.5s5.5 1.5 6 4.5",
  key: "M6.5 10a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM9 11l7.5-7.5M14 6l2.5 2.5",
  bell: "M4 14h12l-1.5-2V8a4.5 4.5 0 00-9 0v4zM8.5 16.7h3",
  question: "M10 2.5a7.5 7.5 0 100 15 7.5 7.5 0 000-15zM8 8a2 2 0 113 1.7c-.7.4-1 .8-1 1.5M10 14v.1",
  think: "M7.5 14c0-2-2.5-2.5-2.5-6a5 5 0 0110 0c0 3.5-2.5 4-2.5 6zM8 17h4",
  execute: "M4 6l4 4-4 4M10 15h6",
  edit: "M4 16l1-4 8-8 3 3-8 8zM11.5 5.5l3 3",
  read: "M5 3h7l3 3v11H5zM8 9h4M8 12.5h4",
  fetch: "M10 3a7 7 0 100 14 7 7 0 000-14zM3 10h14M10 3c-4 4-4 10 0 14 4-4 4-10 0-14",
  chart: "M3 17h14M5.5 14V9M10 14V3.5M14.5 14V7",
  tool: "M10 3l6 3.5v7L10 17l-6-3.5v-7zM10 10v7M4 6.5l6 3.5 6-3.5",
};

/** icon falls back to that of a tool. @param {string} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS(svg.namespaceURI, "path");
  path.setAttribute("d", Object.hasOwn(paths, name) ? paths[name] : paths.tool);
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.append(path);
  return svg;
}
