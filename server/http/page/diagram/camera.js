// Pans and zooms an SVG by mouse, touch and keyboard.

const LEAST_SCALE = 0.05;
const MOST_SCALE = 2.5;
const MOST_FRAMED_SCALE = 1.15;
const DRAG_THRESHOLD = 4;
const GLIDE_MS = 400;
const KEY_STEP = 80;
const MARGIN = {x: 16, y: 16};

export const ZOOM_STEP = 1.3;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  #element;
  #onSteered;
  #glide;

  // `onSteered` is called after each move that the user makes.
  constructor(element, onSteered) {
    this.#element = element;
    this.#onSteered = onSteered;
    element.addEventListener('pointerdown', event => this.#drag(event));
    element.addEventListener('keydown', event => this.#press(event));
    element.addEventListener(
      'wheel',
      event => {
        event.preventDefault();
        const {left, top} = element.getBoundingClientRect();
        const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
        this.zoom(Math.exp(-pixels / 500), event.clientX - left, event.clientY - top);
      },
      {passive: false},
    );
  }

  get width() {
    return this.#element.clientWidth;
  }
  get height() {
    return this.#element.clientHeight;
  }
  get transform() {
    return `translate(${this.x} ${this.y}) scale(${this.scale})`;
  }

  // The top and bottom of what shows, in the drawing's own units.
  get rows() {
    return [-this.y / this.scale, (this.height - this.y) / this.scale];
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, LEAST_SCALE), MOST_SCALE);
    this.x = x - ((x - this.x) * scale) / this.scale;
    this.y = y - ((y - this.y) * scale) / this.scale;
    this.scale = scale;
    this.#glide = undefined;
    this.#onSteered();
  }

  // Shows all of `extent` if that can be done at `leastScale`, and else the part around `point`.
  frame(extent, point, leastScale = LEAST_SCALE) {
    this.#glide = undefined;
    const room = {x: this.width - 2 * MARGIN.x, y: this.height - 2 * MARGIN.y};
    const fitting = Math.min(MOST_FRAMED_SCALE, room.x / extent.width, room.y / extent.height);
    this.scale = Math.max(leastScale, fitting);
    const place = (axis, size, share) => {
      const spare = room[axis] - size * this.scale;
      const wanted = room[axis] * share - point[axis] * this.scale;
      return MARGIN[axis] + (spare >= 0 ? spare / 2 : Math.min(0, Math.max(spare, wanted)));
    };
    this.x = place('x', extent.width, 0.95);
    this.y = place('y', extent.height, 0.5);
  }

  // Sets out for `box` if any of it is out of view, and else stays still. The scale stays the same.
  reveal(box) {
    if (this.#glide) return;
    const shift = (axis, size, room) => {
      const start = this[axis] + box[axis] * this.scale;
      const end = start + size * this.scale;
      return start >= 0 && end <= room ? 0 : (room - start - end) / 2;
    };
    const [x, y] = [shift('x', box.width, this.width), shift('y', box.height, this.height)];
    if (Math.hypot(x, y) >= 1) this.#glide = {x, y, begun: performance.now(), done: 0};
  }

  // Moves on towards where it has set out for. Returns whether there is further to go.
  advance() {
    const glide = this.#glide;
    if (!glide) return false;
    const time = Math.min((performance.now() - glide.begun) / GLIDE_MS, 1);
    const done = time * time * (3 - 2 * time);
    this.x += glide.x * (done - glide.done);
    this.y += glide.y * (done - glide.done);
    glide.done = done;
    if (time === 1) this.#glide = undefined;
    return time < 1;
  }

  #pan(x, y) {
    this.x += x;
    this.y += y;
    this.#glide = undefined;
    this.#onSteered();
  }

  #drag(start) {
    if (start.button !== 0 || !start.isPrimary) return;
    const released = new AbortController();
    let last = start;
    addEventListener(
      'pointermove',
      event => {
        const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
        if (!event.isPrimary || (last === start && Math.hypot(x, y) < DRAG_THRESHOLD)) return;
        this.#element.setPointerCapture(event.pointerId); // So that it ends in no node's click.
        last = event;
        this.#pan(x, y);
      },
      {signal: released.signal},
    );
    for (const end of ['pointerup', 'pointercancel']) {
      addEventListener(end, () => released.abort(), {signal: released.signal});
    }
  }

  #press(event) {
    const move = {
      ArrowLeft: () => this.#pan(KEY_STEP, 0),
      ArrowRight: () => this.#pan(-KEY_STEP, 0),
      ArrowUp: () => this.#pan(0, KEY_STEP),
      ArrowDown: () => this.#pan(0, -KEY_STEP),
      '+': () => this.zoom(ZOOM_STEP),
      '-': () => this.zoom(1 / ZOOM_STEP),
    }[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move();
  }
}
