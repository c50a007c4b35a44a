// The live picture of a tree. Only what is in view is drawn, so its size hardly matters.

import {Camera, ZOOM_STEP} from './camera.js';
import {byId, html, morph, svg, table, update} from './dom.js';
import {NODE_HEIGHT, TEXT_INDENT, buildNodes, edgePath, layOut} from './layout.js';
import {SIGNS, TONES, badge, muted, words} from './words.js';

// By the digits of v1.NodeStatus.
const STATUSES = [undefined, 'IDLE', 'RUNNING', 'SUCCESS', 'FAILURE', 'SKIPPED'];
const LEGEND = ['RUNNING', 'WAITING', 'PENDING', 'SUCCESS', 'FAILURE', 'SKIPPED', 'IDLE'];
// A larger tree opens with only the branches that matter now.
const MOST_NODES_UNFOLDED = 30;
const LEAST_READABLE_SCALE = 0.75;

const toneOf = node => TONES[node.status] ?? 'idle';

function nodeShape(node, selected) {
  const middle = NODE_HEIGHT / 2;
  const label = `${node.title}: ${words(node.status)}`;
  const toggle = node.collapsed ? `+${node.descendants}` : '−';
  const toggleWidth = 9 + 7 * toggle.length;
  return svg('g', {
    class: `node ${toneOf(node)}${selected ? ' selected' : ''}`,
    transform: `translate(${node.x} ${node.y - middle})`,
    'data-id': node.id,
  },
  svg('g', {class: 'body', role: 'button', tabindex: 0, 'aria-label': label},
      svg('title', {}, label),
      svg('rect', {width: node.width, height: NODE_HEIGHT, rx: node.children.length ? 4 : 14}),
      svg('text', {class: 'sign', x: 14, y: middle}, SIGNS[toneOf(node)]),
      svg('text', {class: 'title', x: TEXT_INDENT, y: node.detail ? 12 : middle}, node.title),
      svg('text', {class: 'detail', x: TEXT_INDENT, y: 26}, node.detail)),
  node.children.length > 0 && svg('g', {
    class: 'toggle', role: 'button', tabindex: 0, 'aria-expanded': !node.collapsed,
    'aria-label': `Children of ${node.title}`, transform: `translate(${node.width - 8} ${middle})`,
  },
  svg('rect', {y: -8, width: toggleWidth, height: 16, rx: 8}),
  svg('text', {x: toggleWidth / 2}, toggle)));
}

function nodeCard(node) {
  const {name, type, file, line, attributes = {}} = node.about;
  const rows = Object.entries(attributes).sort()
      .map(([key, text]) => [key, html('code', {}, text)]);
  return [html('h2', {}, name || type, ' ', badge(node.status)),
    html('p', {}, muted(`${type}, node ${node.id}, ${file}:${line}`)),
    table(['Attribute', 'Value'], rows, 'No attributes.')];
}

export class Diagram {
  #nodes = [];
  #layout;
  #selected;
  #following = true;
  #foldsIdle = false;
  #frameRequested = false;
  #shapes = new Map();
  #edges = svg('g');
  #boxes = svg('g');
  #world = svg('g', {id: 'world'}, this.#edges, this.#boxes);
  #camera = new Camera(byId('diagram'), () => this.#follow(false));

  constructor() {
    const element = byId('diagram');
    element.append(this.#world);
    element.addEventListener('click', event => this.#activate(event.target));
    element.addEventListener('keydown', event => {
      if (['Enter', ' ', 'Escape'].includes(event.key)) {
        event.preventDefault();
        this.#activate(event.key === 'Escape' ? element : event.target);
      }
    });
    new ResizeObserver(() => this.#requestDraw()).observe(byId('canvas'));
    const buttons = {
      'follow': () => this.#follow(!this.#following),
      'fit': () => this.#fit(),
      'zoom-in': () => this.#camera.zoom(ZOOM_STEP),
      'zoom-out': () => this.#camera.zoom(1 / ZOOM_STEP),
      'expand': () => this.#foldIdle(false),
      'collapse': () => this.#foldIdle(true),
    };
    for (const [id, act] of Object.entries(buttons)) byId(id).addEventListener('click', act);
    update(byId('legend'), LEGEND.map(status => badge(status)));
  }

  load(described) {
    this.#nodes = buildNodes(described);
    this.#layout = this.#selected = undefined;
    this.#foldsIdle = this.#nodes.length > MOST_NODES_UNFOLDED;
    this.#follow(true);
  }

  show(statuses, {waitingFor = [], running = []}) {
    // To the engine a held action is RUNNING, though the robot stands still.
    const overrides = new Map([
      ...running.filter(({state}) => state === 'PENDING').map(({nodeId}) => [nodeId, 'PENDING']),
      ...waitingFor.map(({nodeId}) => [nodeId, 'WAITING']),
    ]);
    for (const node of this.#nodes) {
      node.status = overrides.get(node.id) ?? STATUSES[statuses[node.id]];
      node.lit = node.status === 'RUNNING' || overrides.has(node.id);
    }
    for (const node of this.#nodes.slice(1).reverse()) node.parent.lit ||= node.lit;
    this.#arrange();
  }

  // Where the lit paths end.
  runningTips() {
    return this.#nodes.filter(node => node.lit && !node.children.some(child => child.lit));
  }

  // The names on the way to the node that matters most, whose beginning may be out of view.
  trail() {
    const focus = this.#mainNode();
    const names = [];
    for (let node = focus.parent; node; node = node.parent) {
      if (node.title !== node.about.type) names.unshift(node.title);
    }
    return names.length ? [...names, focus.title].join(' › ') : '';
  }

  #arrange() {
    const failed = this.#failurePath();
    let changed = !this.#layout;
    for (const node of this.#nodes) {
      const matters = !node.parent || node.lit || failed.has(node);
      // Nothing shifts under someone who is looking around.
      const settled = !this.#following && this.#layout;
      const automatic = settled ? node.collapsed : this.#foldsIdle && !matters;
      const collapsed = node.children.length > 0 && (node.chosen ?? automatic);
      changed ||= collapsed !== node.collapsed;
      node.collapsed = collapsed;
    }
    if (changed) this.#layout = layOut(this.#nodes);
    this.#requestDraw();
  }

  // From a root that has failed down to the last node that failed.
  #failurePath() {
    const path = new Set();
    const fails = node => node.status === 'FAILURE';
    for (let node = this.#nodes[0]; node && fails(node); node = node.children.findLast(fails)) {
      path.add(node);
    }
    return path;
  }

  #mainNode() {
    return this.#nodes.find(({status}) => status === 'WAITING') ?? this.runningTips().at(-1) ??
        [...this.#failurePath()].at(-1) ?? this.#nodes[0];
  }

  #focus() {
    let node = this.#mainNode();
    while (!node.placed) node = node.parent;
    return {x: node.x + node.width, y: node.y};
  }

  #follow(following) {
    this.#following = following;
    byId('follow').setAttribute('aria-pressed', following);
    this.#requestDraw();
  }

  #fit() {
    this.#camera.frame(this.#layout, this.#focus());
    this.#follow(false);
  }

  #foldIdle(fold) {
    for (const node of this.#nodes) node.chosen = undefined;
    this.#foldsIdle = fold;
    this.#follow(true);
    this.#arrange();
  }

  #activate(target) {
    const node = this.#nodes[target.closest('.node')?.dataset.id];
    if (target.closest('.toggle')) {
      const before = node.y;
      node.chosen = !node.collapsed;
      this.#follow(false);
      this.#arrange();
      this.#camera.y += (before - node.y) * this.#camera.scale;  // It stays under the pointer.
    } else {
      this.#selected = node === this.#selected ? undefined : node;
      this.#requestDraw();
    }
  }

  #requestDraw() {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      if (this.#layout && this.#camera.height) this.#draw();
    });
  }

  #draw() {
    if (this.#following) this.#camera.frame(this.#layout, this.#focus(), LEAST_READABLE_SCALE);
    this.#world.setAttribute('transform', this.#camera.transform);
    const [top, bottom] = this.#camera.rows;
    const shows = (a, b) =>
      Math.max(a, b) > top - NODE_HEIGHT && Math.min(a, b) < bottom + NODE_HEIGHT;
    const visible = this.#layout.placed.filter(node => shows(node.y, node.y));
    this.#drawNodes(visible);

    // Siblings share a trunk, which the first and the last of them draw in full.
    const crossing = this.#layout.placed.filter(({parent, y}) => parent && shows(y, parent.y));
    const path = (name, nodes) => svg('path', {class: name, d: nodes.map(edgePath).join('')});
    const outermost = node => [0, -1].some(end => node.parent.children.at(end) === node);
    update(this.#edges,
        path('edge', crossing.filter(node => shows(node.y, node.y) || outermost(node))),
        path('edge lit', crossing.filter(node => node.lit)));

    byId('node').hidden = !this.#selected;
    update(byId('node'), this.#selected && nodeCard(this.#selected));
  }

  #drawNodes(visible) {
    const earlier = this.#shapes;
    this.#shapes = new Map();
    for (const node of visible) {
      const selected = node === this.#selected;
      const look = [node.x, node.y, node.status, node.collapsed, selected].join();
      let element = earlier.get(node)?.element;
      if (!element) {
        element = this.#boxes.appendChild(nodeShape(node, selected));
      } else if (earlier.get(node).look !== look) {
        morph(element, nodeShape(node, selected));
      }
      earlier.delete(node);
      this.#shapes.set(node, {element, look});
    }
    for (const {element} of earlier.values()) element.remove();
  }
}
