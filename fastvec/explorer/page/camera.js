// Panning and zooming by mouse, touch and keyboard.

const MOST_ZOOM = 200;
const DRAG_PIXELS = 4; // A shorter movement is a click.

/** The map's centre, from -1 to 1 across the scene, and its magnification. */
export class Camera {
  x = 0;
  y = 0;
  zoom = 1;

  /**
   * @param {string | null} saved What `toString` gave.
   * @param {() => void} onMove
   */
  constructor(saved, onMove) {
    const numbers = (saved ?? "").split("_").map(Number);
    if (numbers.length === 3 && numbers.every(Number.isFinite)) [this.x, this.y, this.zoom] = numbers;
    this.onMove = onMove;
    /** Pixels from the scene's centre to its edges, before magnification. */
    this.reach = { x: 1, y: 1 };
    this.confine();
  }

  toString() {
    return [this.x.toFixed(4), this.y.toFixed(4), this.zoom.toFixed(2)].join("_");
  }

  confine() {
    [this.x, this.y] = [this.x, this.y].map((value) => Math.min(Math.max(value, -1.2), 1.2));
    this.zoom = Math.min(Math.max(this.zoom, 0.5), MOST_ZOOM);
  }

  /** @param {number} x @param {number} y @param {number} zoom */
  moveTo(x, y, zoom) {
    [this.x, this.y, this.zoom] = [x, y, zoom];
    this.confine();
    this.onMove();
  }

  /** @param {number} dx @param {number} dy In pixels. */
  pan(dx, dy) {
    this.moveTo(this.x - dx / this.reach.x / this.zoom, this.y - dy / this.reach.y / this.zoom, this.zoom);
  }

  /**
   * Centres on a point, unless it is in view already.
   * @param {number} x
   * @param {number} y
   */
  reveal(x, y) {
    if (Math.max(Math.abs(x - this.x), Math.abs(y - this.y)) * this.zoom > 1) this.moveTo(x, y, this.zoom);
  }

  /**
   * The point that is `dx` and `dy` pixels from the middle stays where it is.
   * @param {number} factor
   */
  magnify(factor, dx = 0, dy = 0) {
    const zoom = Math.min(Math.max(this.zoom * factor, 0.5), MOST_ZOOM);
    const change = 1 / this.zoom - 1 / zoom;
    this.moveTo(this.x + (dx / this.reach.x) * change, this.y + (dy / this.reach.y) * change, zoom);
  }

  /**
   * @param {HTMLElement} surface
   * @param {boolean} takesWheel Otherwise the wheel scrolls the page, and zooms only with Ctrl.
   */
  listenTo(surface, takesWheel) {
    /** @type {Map<number, PointerEvent>} */
    const pointers = new Map();
    /** @param {MouseEvent} event */
    const fromMiddle = ({ clientX, clientY }) => {
      const { left, top, width, height } = surface.getBoundingClientRect();
      return [clientX - left - width / 2, clientY - top - height / 2];
    };
    /** @param {MouseEvent} a @param {MouseEvent} b */
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

    surface.ondragstart = (event) => event.preventDefault();
    surface.onmousedown = (event) => {
      event.preventDefault(); // A word's link would take the focus, and lose it on leaving the map.
      surface.focus({ preventScroll: true, focusVisible: false });
    };
    surface.onpointerdown = (event) => event.button === 0 && pointers.set(event.pointerId, event);
    for (const type of /** @type {const} */ (["pointerup", "pointercancel", "pointerleave"])) {
      surface.addEventListener(type, (event) => pointers.delete(event.pointerId));
    }
    surface.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last || (last.type === "pointerdown" && apart(event, last) < DRAG_PIXELS)) return;
      surface.setPointerCapture(event.pointerId); // So a drag that starts on a word does not follow its link.
      const other = [...pointers.values()].find((pointer) => pointer !== last);
      if (other) this.magnify(apart(event, other) / (apart(last, other) || 1), ...fromMiddle(other));
      else this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      pointers.set(event.pointerId, event);
    };
    surface.ondblclick = (event) => this.magnify(2, ...fromMiddle(event));
    surface.onwheel = (event) => {
      if (!takesWheel && !event.ctrlKey) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.magnify(Math.exp(-pixels / (event.ctrlKey ? 150 : 400)), ...fromMiddle(event));
    };
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowLeft: () => this.pan(60, 0),
      ArrowRight: () => this.pan(-60, 0),
      ArrowUp: () => this.pan(0, 60),
      ArrowDown: () => this.pan(0, -60),
      "+": () => this.magnify(1.5),
      "=": () => this.magnify(1.5),
      "-": () => this.magnify(1 / 1.5),
      0: () => this.moveTo(0, 0, 1),
    };
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  }
}
