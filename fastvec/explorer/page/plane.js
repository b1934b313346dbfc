// A map: dots on a canvas, under as many words as fit without overlapping. The words are ordinary links.

import { amendAddress, askingAddress, go, notedScroll, settings } from "./address.js";
import { Camera } from "./camera.js";
import { page } from "./data.js";
import { h, svg, wordLink } from "./elements.js";
import { labelColour } from "./labels.js";
import { typedForm } from "./spelling.js";

/**
 * @typedef {import("./scenes.js").Scene} Scene
 * @typedef {{left: number, top: number, right: number, bottom: number}} Box
 *
 * @typedef {object} Marks
 * @property {number[]} chosen
 * @property {number[]} near
 * @property {((id: number) => number) | null} labelOf If words are coloured: a word's label, or -1.
 */

const LABEL_HEIGHT = 18;
const LABEL_WIDTH = 180; // The most, as in page.css.
const PIXELS_PER_LABEL = 6500; // Fewer would name more words, and hide the dots.
const MOST_TRIES = 1200; // Words in view that may try for a label, which bounds the time of a frame.
const GLIDE_MILLISECONDS = 600;
const DOUBLE_CLICK_MILLISECONDS = 300;

/** @type {Plane | undefined} */
let lastPlane;

/**
 * The order in which words get labels: the marked, the coloured, and then the most frequent. The very commonest
 * and shortest come last, since "the" and "of" say nothing of the region that they lie in.
 * @param {Scene} scene
 * @param {Marks} marks
 */
function namingOrder({ ids, isLocal }, { chosen, near, labelOf }) {
  const all = Array.from(ids);
  const telling = isLocal ? all : all.slice(Math.min(all.length >> 5, 120)).filter((id) => page.words[id].length > 3);
  const coloured = labelOf ? telling.concat(all).filter((id) => labelOf(id) >= 0) : [];
  const seen = new Uint8Array(page.size);
  return chosen.concat(near, coloured, telling, all).filter((id) => !seen[id]++);
}

class Plane {
  /**
   * @param {Scene} scene
   * @param {Marks} marks
   * @param {boolean} isMain Whether it is the view's subject, so that it takes the wheel.
   * @param {Plane | undefined} earlier The map of the same words that this one replaces, from which they glide.
   */
  constructor(scene, marks, isMain, earlier) {
    const { ids, points, bounds } = scene;
    this.scene = scene;
    this.marks = marks;
    /** Each word's x and y by its id, from -1 to 1. */
    this.places = new Float32Array(2 * page.size).fill(NaN);
    for (let k = 0; k < points.length; k++) {
      const low = bounds[k % 2];
      const high = bounds[2 + (k % 2)];
      this.places[2 * ids[k >> 1] + (k % 2)] = high > low ? (2 * (points[k] - low)) / (high - low) - 1 : 0;
    }
    /** The same, in pixels. */
    this.pixels = new Float32Array(this.places.length);
    this.kinds = new Map(marks.near.map((id) => [id, "near"]));
    for (const id of marks.chosen) this.kinds.set(id, "chosen");
    this.order = namingOrder(scene, marks);

    const before = earlier?.places;
    /** @param {Plane} map */
    const subject = (map) => String(map.marks.chosen.map((id) => map.places.subarray(2 * id, 2 * id + 2)));
    /** A newly chosen word is brought into view, except by Back, which restores the view as it was left. */
    this.seeksChosen = !!earlier && notedScroll() === undefined && subject(earlier) !== subject(this);
    const moved = before && this.order.some((id) => Math.abs(before[2 * id] - this.places[2 * id]) > 0.001);
    /** @type {Float32Array | undefined} The places from which the words glide. */
    this.origins = moved && !matchMedia("(prefers-reduced-motion)").matches ? before : undefined;
    this.born = performance.now();
    this.frame = 0;
    this.saving = 0;
    this.asking = 0;
    /** @type {Map<number, {link: HTMLElement, width: number}>} */
    this.labels = new Map();
    this.camera = new Camera(settings().get("at"), () => this.onCameraMove());
    this.canvas = h("canvas");
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.layer = h("div", { class: "labels" });
    const help = "Map of words. Arrow keys pan, plus and minus zoom, and 0 shows the whole map.";
    const attributes = { class: "surface", tabindex: 0, role: "group", "aria-label": help, "data-key": "map" };
    this.surface = h("div", attributes, this.canvas, this.layer);
    this.tools = h("div", { class: "tools" }, this.buttons());
    this.element = h("div", { class: isMain ? "plane main" : "plane" }, this.surface, this.tools);

    this.camera.listenTo(this.surface, isMain);
    this.element.onkeydown = (event) => this.camera.takeKey(event);
    this.layer.onclick = (event) => this.onClick(event);
    this.watcher = new ResizeObserver(() => this.draw());
    this.watcher.observe(this.surface);
  }

  buttons() {
    /** @param {string} d The icon's path. @param {string} title @param {() => void} onclick */
    const button = (d, title, onclick) => {
      const icon = svg("svg", { viewBox: "0 0 14 14" }, svg("path", { d }));
      return Object.assign(h("button", { type: "button", title, "aria-label": title, "data-key": title }, icon), {
        onclick,
      });
    };
    const { camera, places, marks } = this;
    const [x, y] = places.subarray(2 * marks.chosen[0]);
    const target = "M3 7a4 4 0 0 0 8 0a4 4 0 0 0-8 0M7 0v3M7 11v3M0 7h3M11 7h3";
    return [
      button("M2 7h10M7 2v10", "Zoom in", () => camera.magnify(1.6)),
      button("M2 7h10", "Zoom out", () => camera.magnify(1 / 1.6)),
      !this.scene.isLocal &&
        button(target, "Go to the chosen word", () => camera.moveTo(x, y, Math.max(camera.zoom, 6))),
      button("M2 5V2h3M9 2h3v3M12 9v3H9M5 12H2V9", "Show the whole map", () => camera.moveTo(0, 0, 1)),
    ];
  }

  onCameraMove() {
    this.drawSoon();
    clearTimeout(this.saving); // Browsers limit how often an address may change.
    this.saving = setTimeout(() => this.element.isConnected && amendAddress({ at: String(this.camera) }), 120);
  }

  /**
   * A click asks about a word, once it is clear that no second click makes a zoom of it.
   * @param {MouseEvent} event
   */
  onClick(event) {
    if (!event.detail || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    clearTimeout(this.asking);
    if (event.detail > 1) return;
    const link = event.target instanceof HTMLAnchorElement ? event.target : null;
    const address = link ? link.getAttribute("href") : this.addressAt(event.offsetX, event.offsetY);
    if (address) this.asking = setTimeout(() => this.element.isConnected && go(address), DOUBLE_CLICK_MILLISECONDS);
  }

  /**
   * The address that asks about the word whose dot is at this pixel, if there is one.
   * @param {number} x
   * @param {number} y
   */
  addressAt(x, y) {
    /** @param {number} id */
    const gap = (id) => Math.hypot(this.pixels[2 * id] - x, this.pixels[2 * id + 1] - y);
    const [id] = this.order.filter((other) => gap(other) < 8).sort((a, b) => gap(a) - gap(b));
    return id === undefined ? null : askingAddress(typedForm(id));
  }

  drawSoon() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.surface;
    if (!width) return;
    const { camera, places, pixels, origins } = this;
    const time = origins ? Math.min((performance.now() - this.born) / GLIDE_MILLISECONDS, 1) : 1;
    const remaining = (1 - time) ** 3;
    camera.reach = { x: width / 2 - Math.min(width / 8, 56), y: height / 2 - 26 };
    if (this.seeksChosen) camera.reveal(places[2 * this.marks.chosen[0]], places[2 * this.marks.chosen[0] + 1]);
    this.seeksChosen = false;
    for (const id of this.order) {
      const k = 2 * id;
      const x = places[k] + remaining * ((origins?.[k] ?? 0) - places[k] || 0);
      const y = places[k + 1] + remaining * ((origins?.[k + 1] ?? 0) - places[k + 1] || 0);
      pixels[k] = width / 2 + (x - camera.x) * camera.zoom * camera.reach.x;
      pixels[k + 1] = height / 2 + (y - camera.y) * camera.zoom * camera.reach.y;
    }
    const inView = this.order.filter((id) => {
      const x = pixels[2 * id];
      const y = pixels[2 * id + 1];
      return x >= 0 && x <= width && y >= 0 && y <= height;
    });
    [this.canvas.width, this.canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.drawDots(inView, Math.sqrt((width * height) / inView.length));
    this.placeLabels(inView, width, height);
    if (time < 1) this.drawSoon();
  }

  /**
   * @param {number[]} inView
   * @param {number} spacing The pixels between dots, were they spread evenly. A crowd gets smaller, fainter dots.
   */
  drawDots(inView, spacing) {
    const { pen, pixels, kinds, marks } = this;
    // The theme's colours reach the canvas as properties of its style.
    const { color: plain, borderTopColor: near, borderBottomColor: chosen } = getComputedStyle(this.canvas);
    const size = Math.round(Math.min(Math.max(spacing / 4, 2), 5));
    /** @param {number} id @param {number} radius */
    const circle = (id, radius) => {
      pen.beginPath();
      pen.arc(pixels[2 * id], pixels[2 * id + 1], radius, 0, 2 * Math.PI);
    };
    pen.fillStyle = plain;
    pen.globalAlpha = Math.min(Math.max(spacing / 8, 0.2), 1);
    for (const id of inView) {
      // A crowd of dots is drawn much faster as squares on whole pixels.
      if (size < 4) pen.fillRect((pixels[2 * id] - 1) | 0, (pixels[2 * id + 1] - 1) | 0, size, size);
      else {
        circle(id, size / 2);
        pen.fill();
      }
    }
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    const marked = inView.filter((id) => kinds.has(id) || (marks.labelOf?.(id) ?? -1) >= 0);
    for (const id of marked.reverse()) {
      const [kind, label] = [kinds.get(id), marks.labelOf?.(id) ?? -1];
      pen.strokeStyle = kind === "chosen" ? chosen : near;
      pen.fillStyle = label >= 0 ? labelColour(label) : marks.labelOf ? plain : pen.strokeStyle;
      circle(id, kind === "chosen" ? 5 : kind ? 3.5 : Math.max(0.7 * size, 2));
      pen.fill();
      circle(id, kind === "chosen" ? 8 : 6);
      if (kind === "chosen" || (kind && marks.labelOf)) pen.stroke();
    }
  }

  /**
   * A word's link and its width, which the canvas measures because that needs no layout.
   * @param {number} id
   * @param {string} family
   */
  labelFor(id, family) {
    let label = this.labels.get(id);
    if (!label) {
      const kind = this.kinds.get(id);
      this.pen.font = `${kind === "chosen" ? "bold 16px" : kind ? "15px" : "13px"} ${family}`;
      const width = Math.min(Math.ceil(this.pen.measureText(typedForm(id)).width) + 4, LABEL_WIDTH);
      label = { link: wordLink(id, kind), width };
      label.link.tabIndex = -1; // The keyboard reaches the neighbours through their list.
      label.link.style.width = `${width}px`;
      this.labels.set(id, label);
    }
    return label;
  }

  /**
   * Each word in turn takes the first free place beside its dot, or goes unnamed.
   * @param {number[]} inView
   * @param {number} width
   * @param {number} height
   */
  placeLabels(inView, width, height) {
    const { pixels, kinds, tools } = this;
    const family = getComputedStyle(this.layer).fontFamily;
    /** @param {number} x @param {number} y @param {number} dx @param {number} dy @returns {Box} */
    const around = (x, y, dx, dy) => ({ left: x - dx, top: y - dy, right: x + dx, bottom: y + dy });
    const taken = inView.filter((id) => kinds.has(id)).map((id) => around(pixels[2 * id], pixels[2 * id + 1], 3, 3));
    const dots = taken.length;
    taken.push({ left: tools.offsetLeft, top: 0, right: width, bottom: tools.offsetTop + tools.offsetHeight });
    /** @param {Box} box @param {number} margin @param {number} from The first of `taken` that counts. */
    const isFree = ({ left, top, right, bottom }, margin, from) =>
      left >= 0 &&
      top >= 0 &&
      right <= width &&
      bottom <= height &&
      taken.every(
        (other, k) =>
          k < from ||
          other.left >= right + margin ||
          other.right <= left - margin ||
          other.top >= bottom + margin ||
          other.bottom <= top - margin,
      );
    const links = [];
    const most = this.scene.isLocal ? Infinity : kinds.size + (width * height) / PIXELS_PER_LABEL;
    for (const id of inView.slice(0, MOST_TRIES)) {
      if (links.length >= most) break;
      const [x, y, kind] = [pixels[2 * id], pixels[2 * id + 1], kinds.get(id)];
      const margin = kind || this.scene.isLocal ? 0 : 9;
      if (margin && !isFree(around(x, y, 0, 0), margin, 0)) continue;
      const label = this.labelFor(id, family);
      const gap = kind === "chosen" ? 9 : kind && this.marks.labelOf ? 7 : 5;
      const [dx, dy] = [label.width / 2 + gap, LABEL_HEIGHT / 2 + gap];
      const offsets = [dx, 0, -dx, 0, 0, -dy, 0, dy, dx, -dy, dx, dy, -dx, -dy, -dx, dy].slice(0, margin ? 4 : 16);
      for (let k = 0; k < offsets.length; k += 2) {
        const box = around(x + offsets[k], y + offsets[k + 1], label.width / 2, LABEL_HEIGHT / 2);
        if (!isFree(box, margin, kind === "chosen" ? dots : 0)) continue; // The chosen word may cover other dots.
        taken.push(box);
        label.link.style.translate = `${box.left}px ${box.top}px`;
        links.push(label.link);
        break;
      }
    }
    // Links that stay are left in place, since a touch that began on one would end with its removal.
    const shown = new Set(links);
    for (const link of [...this.layer.querySelectorAll("a")]) if (!shown.has(link)) link.remove();
    this.layer.append(...links.filter((link) => !link.parentNode));
  }
}

/**
 * @param {Scene} scene
 * @param {Marks} marks
 * @param {boolean} isMain
 */
export function plane(scene, marks, isMain) {
  lastPlane?.watcher.disconnect();
  lastPlane = new Plane(scene, marks, isMain, lastPlane?.scene.key === scene.key ? lastPlane : undefined);
  return lastPlane.element;
}

export function repaintPlane() {
  lastPlane?.drawSoon();
}
