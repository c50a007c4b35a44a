// The picture of a tree. Only what is in view is drawn, so its size hardly matters.
//
// While it follows, it stays still unless it must move: the scale is kept, no branch closes by
// itself, and it pans only to a node that is out of view and has mattered for a while.

import {h, redraw, render} from '../base/dom.js';
import {badge} from '../base/words.js';
import {Camera, ZOOM_STEP} from './camera.js';
import {NODE_HEIGHT, layOut} from './layout.js';
import {ancestors} from './nodes.js';
import {edgeShapes, nodeShape} from './shapes.js';

const LEGEND = ['RUNNING', 'WAITING', 'PENDING', 'SUCCESS', 'FAILURE', 'HALTED', 'SKIPPED', 'IDLE'];
// A larger tree opens with only the branches that matter.
const MOST_NODES_UNFOLDED = 30;
const LEAST_READABLE_SCALE = 0.75;
const LIT = ['RUNNING', 'WAITING', 'PENDING'];

export class Diagram {
  #element = document.createElementNS('http://www.w3.org/2000/svg', 'svg');
  #camera = new Camera(this.#element, () => this.#follow(false));
  #patience;
  #onSelect;
  #nodes = [];
  #layout;
  #framed = false;
  #following = true;
  #selected;
  #candidate = {}; // The node that matters most, and since when.
  #followed;
  #frame;

  // It follows a node once that has mattered for `patience` ms. `onSelect` gets a node's ID, or none.
  constructor(patience, onSelect) {
    this.#patience = patience;
    this.#onSelect = onSelect;
    const element = this.#element;
    Object.assign(element, {id: 'diagram', tabIndex: 0, role: 'group'});
    element.ariaLabel = 'Drag or use the arrow keys to pan. Scroll, or use + and -, to zoom.';
    element.addEventListener('click', event => this.#activate(event.target));
    element.addEventListener('keydown', event => {
      if (!['Enter', ' ', 'Escape'].includes(event.key)) return;
      event.preventDefault();
      this.#activate(event.key === 'Escape' ? element : event.target);
    });
    new ResizeObserver(() => this.#requestDraw()).observe(element);
  }

  // `stateOf(id)` gives a node's {status, why, breakpoint}. Returns what to put in the page.
  show(nodes, stateOf, selected) {
    for (const node of nodes) {
      ({status: node.status, why: node.why, breakpoint: node.breakpoint} = stateOf(node.id));
      node.lit = LIT.includes(node.status);
    }
    for (const node of nodes.slice(1).reverse()) node.parent.lit ||= node.lit;
    this.#selected = selected;
    if (nodes !== this.#nodes) {
      this.#nodes = nodes;
      this.#followed = nodes[0];
      this.#reset(nodes.length > MOST_NODES_UNFOLDED);
    }
    this.#track();
    this.#draw();
    return this.#card();
  }

  // Where the lit paths end.
  runningTips() {
    return this.#nodes.filter(node => node.lit && !node.children.some(child => child.lit));
  }

  #card() {
    const button = (id, text, onclick, properties) =>
      h('button.small', {id, onclick, ...properties}, text);
    return h(
      'section#canvas.card',
      {'aria-label': 'Diagram'},
      h(
        'div.controls',
        button('follow', 'Follow', () => this.#follow(!this.#following), {
          'aria-pressed': this.#following,
          title: 'Keep the running node in view',
        }),
        button('fit', 'Fit', () => this.#fit()),
        button('zoom-out', '−', () => this.#camera.zoom(1 / ZOOM_STEP), {'aria-label': 'Zoom out'}),
        button('zoom-in', '+', () => this.#camera.zoom(ZOOM_STEP), {'aria-label': 'Zoom in'}),
        button('expand', 'Expand all', () => this.#reset(false)),
        button('collapse', 'Collapse idle', () => this.#reset(true)),
        h(
          'span#legend',
          LEGEND.map(status => badge(status)),
        ),
      ),
      h('div.viewport', this.#element),
    );
  }

  #reset(folded) {
    for (const node of this.#nodes) node.collapsed = folded && node.children.length > 0;
    this.#followed = this.#mainNode();
    const important = this.#nodes.filter(node => node.status === 'HALTED');
    for (const node of [this.#followed, this.#selected, ...important, ...this.runningTips()]) {
      for (const above of node ? ancestors(node) : []) above.collapsed = false;
    }
    this.#nodes[0].collapsed = false;
    this.#layout = layOut(this.#nodes);
    this.#framed = false;
    this.#follow(true);
  }

  #mainNode() {
    const has = status => node => node.status === status;
    let failed = [this.#nodes[0]].find(has('FAILURE'));
    while (failed?.children.some(has('FAILURE'))) failed = failed.children.findLast(has('FAILURE'));
    const tips = this.runningTips();
    return (
      this.#nodes.find(has('WAITING')) ??
      tips.find(tip => tip === this.#candidate.node) ??
      tips.at(-1) ??
      failed ??
      this.#nodes.findLast(has('HALTED')) ??
      this.#followed
    );
  }

  #track() {
    const node = this.#mainNode();
    if (node !== this.#candidate.node) this.#candidate = {node, since: performance.now()};
    if (!this.#following || performance.now() - this.#candidate.since < this.#patience) return;
    this.#followed = node;
    const closed = ancestors(node).filter(above => above.collapsed);
    for (const above of closed) above.collapsed = false;
    if (closed.length) this.#layout = layOut(this.#nodes);
  }

  #toggle(node) {
    const before = node.y;
    node.collapsed = !node.collapsed;
    this.#layout = layOut(this.#nodes);
    this.#camera.y += (before - node.y) * this.#camera.scale; // It stays under the pointer.
    this.#follow(false);
  }

  #followedBox() {
    const {x, y, width} = [...ancestors(this.#followed), this.#followed].findLast(
      node => node.placed,
    );
    return {x, y: y - NODE_HEIGHT / 2, width, height: NODE_HEIGHT};
  }

  #frameAll(leastScale) {
    const {x, y, width} = this.#followedBox();
    this.#camera.frame(this.#layout, {x: x + width, y}, leastScale);
    this.#framed = true;
  }

  #follow(following) {
    if (following !== this.#following) redraw();
    this.#following = following;
    this.#requestDraw();
  }

  #fit() {
    this.#frameAll();
    this.#follow(false);
  }

  #activate(target) {
    const node = this.#nodes[target.closest('.node')?.dataset.id];
    if (!target.closest('.toggle'))
      return this.#onSelect(node === this.#selected ? undefined : node?.id);
    this.#toggle(node);
  }

  #requestDraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      this.#draw();
    });
  }

  #draw() {
    const camera = this.#camera;
    if (!camera.height) return;
    if (!this.#framed) this.#frameAll(LEAST_READABLE_SCALE);
    if (this.#following && this.#followed === this.#candidate.node)
      camera.reveal(this.#followedBox());
    if (camera.advance()) this.#requestDraw();
    const [top, bottom] = camera.rows;
    const shows = (a, b) =>
      Math.max(a, b) > top - NODE_HEIGHT && Math.min(a, b) < bottom + NODE_HEIGHT;
    const {placed} = this.#layout;
    render(
      this.#element,
      h(
        'g#world',
        {transform: camera.transform},
        edgeShapes(placed, shows),
        placed.filter(({y}) => shows(y, y)).map(node => nodeShape(node, node === this.#selected)),
      ),
    );
  }
}
