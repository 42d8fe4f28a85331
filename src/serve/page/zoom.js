// The geometry of a picture that is zoomed and panned inside a window.

/** @typedef {{width: number, height: number}} Size */
/** @typedef {{x: number, y: number}} Point */
/**
 * `zoom` is screen pixels for each of the picture's, or 0 to fit the window. `x` and `y` are the point of the picture
 * in the window's middle, from 0 to 1, so a view holds when the picture's size changes.
 * @typedef {{zoom: number, x: number, y: number}} View
 */

/** @type {View} */
export const FIT = { zoom: 0, x: 0.5, y: 0.5 };
const MOST = 16;

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Geometry {
  /** @param {Size} window @param {Size} picture */
  constructor(window, picture) {
    this.window = window;
    this.picture = picture;
    this.fit = Math.min(window.width / picture.width, window.height / picture.height);
    // A small picture can still be seen at its own size.
    this.least = Math.min(this.fit, 1);
    this.most = Math.max(MOST, this.fit * 4);
  }

  /** Where the picture lies. It is centred where it is smaller than the window, and else leaves no gap. @param {View} view */
  place(view) {
    const scale = view.zoom ? clamp(view.zoom, this.least, this.most) : this.fit;
    const [width, height] = [this.picture.width * scale, this.picture.height * scale];
    /** @param {number} room @param {number} length @param {number} middle */
    const offset = (room, length, middle) =>
      length <= room ? (room - length) / 2 : clamp(room / 2 - middle * length, room - length, 0);
    const [left, top] = [offset(this.window.width, width, view.x), offset(this.window.height, height, view.y)];
    return { scale, width, height, left, top };
  }

  /** @param {View} view @param {number} right @param {number} down @returns {View} */
  panned(view, right, down) {
    const { width, height, left, top } = this.place(view);
    const x = (this.window.width / 2 - left - right) / width;
    const y = (this.window.height / 2 - top - down) / height;
    return { zoom: view.zoom, x: clamp(x, 0, 1), y: clamp(y, 0, 1) };
  }

  /**
   * Keeps what is under `anchor` in its place, and stops at the fitting size on the way past it.
   * @param {View} view
   * @param {number} factor
   * @param {Point} anchor
   * @returns {View}
   */
  zoomed(view, factor, anchor = { x: this.window.width / 2, y: this.window.height / 2 }) {
    const { scale, width, height, left, top } = this.place(view);
    const zoom = clamp(scale * factor, this.least, this.most);
    if (zoom === this.fit || (scale - this.fit) * (zoom - this.fit) < 0) return FIT;
    const x = (anchor.x - left) / width + (this.window.width / 2 - anchor.x) / (this.picture.width * zoom);
    const y = (anchor.y - top) / height + (this.window.height / 2 - anchor.y) / (this.picture.height * zoom);
    return { zoom, x: clamp(x, 0, 1), y: clamp(y, 0, 1) };
  }
}
