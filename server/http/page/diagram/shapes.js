// How nodes and edges are drawn.

import {h} from '../base/dom.js';
import {SIGNS, cut, toneOf, words} from '../base/words.js';
import {NODE_HEIGHT, TEXT_INDENT, edgePath} from './layout.js';

const MIDDLE = NODE_HEIGHT / 2;
const DETAIL_CHARACTER_WIDTH = 6;

function toggleShape(node) {
  const text = node.collapsed ? `+${node.descendants}` : '−';
  const width = 9 + 7 * text.length;
  return h(
    'g.toggle',
    {
      key: 'toggle',
      role: 'button',
      tabindex: 0,
      'aria-expanded': !node.collapsed,
      'aria-label': `Children of ${node.title}`,
      transform: `translate(${node.width - 8} ${MIDDLE})`,
    },
    h('rect', {y: -8, width, height: 16, rx: 8}),
    h('text', {x: width / 2}, text),
  );
}

export function nodeShape(node, selected) {
  const tone = toneOf(node.status);
  const label =
    `${node.title}: ${words(node.status)}${node.why ? ` (${node.why})` : ''}` +
    (node.breakpoint ? ', breakpoint' : '');
  const detail = node.why
    ? cut(node.why, Math.floor((node.width - TEXT_INDENT) / DETAIL_CHARACTER_WIDTH))
    : node.detail;
  return h(
    'g.node',
    {
      key: node.id,
      class: `${tone}${selected ? ' selected' : ''}`,
      'data-id': node.id,
      transform: `translate(${node.x} ${node.y - MIDDLE})`,
    },
    h(
      'g.body',
      {role: 'button', tabindex: 0, 'aria-label': label},
      h('title', label),
      h('rect', {width: node.width, height: NODE_HEIGHT, rx: node.children.length ? 4 : 14}),
      h('text.sign', {x: 14, y: MIDDLE}, SIGNS[tone]),
      h('text.title', {x: TEXT_INDENT, y: detail ? 12 : MIDDLE}, node.title),
      h('text.detail', {x: TEXT_INDENT, y: 26}, detail),
    ),
    node.children.length > 0 && toggleShape(node),
    node.breakpoint && h('circle.breakpoint', {cx: 3, cy: 3, r: 6}),
  );
}

// For the nodes that are laid out. `shows(a, b)` says whether any height between the two is in view.
export function edgeShapes(placed, shows) {
  const crossing = placed.filter(({parent, y}) => parent && shows(y, parent.y));
  // Siblings share a trunk, which the first and the last of them draw in full.
  const outermost = node => [0, -1].some(end => node.parent.children.at(end) === node);
  const path = (name, nodes) => h(name, {d: nodes.map(edgePath).join('')});
  return [
    path(
      'path.edge',
      crossing.filter(node => shows(node.y, node.y) || outermost(node)),
    ),
    path(
      'path.edge.lit',
      crossing.filter(node => node.lit),
    ),
  ];
}
