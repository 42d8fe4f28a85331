// The stage: two pictures, the divider between them, and zooming and panning by mouse, touch and keys.

import { byId, setText } from "./dom.js";
import { state, update, watch } from "./state.js";
import { clamp, FIT, Geometry } from "./zoom.js";

const stage = byId("stage");
const canvas = byId("canvas");
const divider = byId("divider");
const STEP = Math.SQRT2;
const KEY_PAN = 60;

/** The result's size in square pixels. Both sides are stretched to it. */
let picture = { width: 16, height: 9 };

/** @param {import("./zoom.js").Size} size */
export function setPictureSize(size) {
  picture = size;
  draw();
}

// Zoom counts the screen's own pixels, so that 100% is sharp on a dense screen too.
const geometry = () =>
  new Geometry({ width: stage.clientWidth * devicePixelRatio, height: stage.clientHeight * devicePixelRatio }, picture);

function draw() {
  if (!stage.clientWidth) return;
  const shape = geometry();
  const { scale, width, height, left, top } = shape.place(state);
  for (const [name, value] of Object.entries({ width, height, left, top })) {
    stage.style.setProperty(`--${name}`, `${Math.round(value) / devicePixelRatio}px`);
  }
  stage.style.setProperty("--split", `${state.split}%`);
  stage.classList.toggle("zoomed", scale > shape.fit);
  stage.classList.toggle("pixels", state.zoom >= 4);
  byId("studio").style.setProperty("--shape", String(picture.width / picture.height));
  divider.ariaValueNow = String(Math.round(state.split));
  setText(byId("zoom-level"), `${Math.round(scale * 100)}%`);
  byId("zoom-fit").ariaPressed = String(!state.zoom);
  byId("zoom-actual").ariaPressed = String(state.zoom === 1);
}

/** @param {number} factor @param {import("./zoom.js").Point} [anchor] */
const zoomBy = (factor, anchor) => update(geometry().zoomed(state, factor, anchor));
/** @param {number} right @param {number} down */
const panBy = (right, down) => update(geometry().panned(state, right, down));
/** @param {number} split */
const splitAt = (split) => update({ split: clamp(split, 0, 100) });

/** @param {MouseEvent} event */
function pointOf(event) {
  const { left, top } = stage.getBoundingClientRect();
  return { x: (event.clientX - left) * devicePixelRatio, y: (event.clientY - top) * devicePixelRatio };
}

/** @type {Map<number, import("./zoom.js").Point>} */
const pointers = new Map();
/** @type {"split" | "pan"} */
let gesture = "split";

/** @param {PointerEvent} event */
function press(event) {
  if (event.button !== 0) return;
  pointers.set(event.pointerId, pointOf(event));
  const onDivider = event.currentTarget === divider;
  (onDivider ? divider : canvas).setPointerCapture(event.pointerId);
  gesture = pointers.size === 1 && (onDivider || !stage.classList.contains("zoomed")) ? "split" : "pan";
}

/** @param {PointerEvent} event */
function drag(event) {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = pointOf(event);
  pointers.set(event.pointerId, now);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  if (other) {
    /** @param {import("./zoom.js").Point} point */
    const reach = (point) => Math.max(1, Math.hypot(point.x - other.x, point.y - other.y));
    zoomBy(reach(now) / reach(before), { x: (before.x + other.x) / 2, y: (before.y + other.y) / 2 });
    panBy((now.x - before.x) / 2, (now.y - before.y) / 2);
  } else if (gesture === "pan") {
    panBy(now.x - before.x, now.y - before.y);
  } else {
    splitAt((100 * now.x) / geometry().window.width);
  }
}

/** @param {HTMLElement} element @param {Record<string, () => void>} actions */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

export function startViewer() {
  for (const element of [canvas, divider]) {
    element.addEventListener("pointerdown", press);
    element.addEventListener("pointermove", drag);
    element.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
    element.addEventListener("wheel", wheel, { passive: false });
  }
  // One finger may scroll the page, but two are a pinch.
  stage.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), {
    passive: false,
  });
  canvas.addEventListener("dblclick", (event) => (state.zoom ? update(FIT) : zoomBy(3, pointOf(event))));
  onKeys(canvas, {
    ArrowLeft: () => panBy(KEY_PAN, 0),
    ArrowRight: () => panBy(-KEY_PAN, 0),
    ArrowUp: () => panBy(0, KEY_PAN),
    ArrowDown: () => panBy(0, -KEY_PAN),
  });
  onKeys(divider, {
    ArrowLeft: () => splitAt(state.split - 2),
    ArrowDown: () => splitAt(state.split - 2),
    ArrowRight: () => splitAt(state.split + 2),
    ArrowUp: () => splitAt(state.split + 2),
    Home: () => splitAt(0),
    End: () => splitAt(100),
  });
  onKeys(stage, {
    "+": () => zoomBy(STEP),
    "=": () => zoomBy(STEP),
    "-": () => zoomBy(1 / STEP),
    0: () => update(FIT),
    1: () => update({ zoom: 1 }),
  });
  byId("zoom-in").onclick = () => zoomBy(STEP);
  byId("zoom-out").onclick = () => zoomBy(1 / STEP);
  byId("zoom-fit").onclick = () => update(FIT);
  byId("zoom-actual").onclick = () => update({ zoom: 1 });
  new ResizeObserver(draw).observe(stage);
  watch(["zoom", "x", "y", "split"], draw);
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  // A pinch on a touchpad arrives as small turns of the wheel with Ctrl.
  zoomBy(Math.exp(-clamp(pixels * (event.ctrlKey ? 5 : 1), -150, 150) / 400), pointOf(event));
}
