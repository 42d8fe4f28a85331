// The icons, each one stroked path on a grid of 20.

const PATHS = {
  previous: "M12 5l-5 5 5 5",
  next: "M8 5l5 5-5 5",
  down: "M6 8.5l4 4 4-4",
  split: "M7 6l-4 4 4 4M13 6l4 4-4 4",
  plus: "M4.5 10h11M10 4.5v11",
  minus: "M4.5 10h11",
  close: "M5 5l10 10M15 5L5 15",
  copy: "M7.5 7.5h9v9h-9zM4 12.5h-.5v-9h9V4",
  upload: "M10 13V3.5M6 7.5l4-4 4 4M3.5 13v3.5h13V13",
  download: "M10 3.5V13M6 9l4 4 4-4M4 16.5h12",
  folder: "M2.5 4.5h5l2 2h8v9h-15z",
  video: "M2.5 4h15v12h-15zM8.5 7.5l4 2.5-4 2.5z",
  picture: "M2.5 4h15v12h-15zM2.5 13.5l4.5-4.5 6.5 7M13.5 7.5v.5",
  other: "M5 2.5h6.5l3.5 3.5v11.5H5z",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.ariaHidden = "true";
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}

/** Gives each element of index.html the icon that it names. */
export function drawIcons() {
  for (const element of document.querySelectorAll("[data-icon]")) {
    element.prepend(icon(/** @type {keyof typeof PATHS} */ (element.getAttribute("data-icon"))));
  }
}
