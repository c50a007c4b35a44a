// A blackboard, as it is or as it was. An entry is the API's BlackboardEntry, with its `value`.

import {h, redraw} from '../base/dom.js';
import {table, textFilter} from '../base/widgets.js';
import {age, badge, count, cut, json, muted, seconds, span} from '../base/words.js';

const MOST_KEYS = 200;
const SHORT_VALUE = 48;

// The long values that are open. Only those are laid out in full.
const opened = new Set();

export const entryId = ({subtreeNodeId = '', key}) => `${subtreeNodeId}/${key}`;

export const isOpen = entry => opened.has(entryId(entry));

const folded = text => text.normalize().toLowerCase();

export function valueOf(entry) {
  const marks = [
    entry.expired && badge('EXPIRED'),
    entry.fallback && badge('FALLBACK', ', not a reading'),
  ];
  const text = entry.tooLarge ? '(large)' : json(entry.value);
  if (!entry.tooLarge && text.length <= SHORT_VALUE) return [h('code', text), ' ', marks];
  const ontoggle = ({target}) => {
    opened[target.open ? 'add' : 'delete'](entryId(entry));
    redraw();
  };
  const whole = () => (typeof entry.value === 'string' ? entry.value : json(entry.value, 2));
  return [
    h(
      'details',
      {open: isOpen(entry), ontoggle},
      h('summary', h('code', cut(text, SHORT_VALUE))),
      isOpen(entry) && h('pre', {tabindex: 0}, whole()),
    ),
    marks,
  ];
}

function row(entry, nodes) {
  const scope = nodes[entry.subtreeNodeId];
  const history = [
    entry.expiresIn && `${span(seconds(entry.expiresIn))} left`,
    entry.age && `${age(seconds(entry.age))} old`,
    entry.writer,
  ]
    .filter(Boolean)
    .join(', ');
  return {
    key: entryId(entry),
    class: entry.changed && 'changed',
    cells: [
      [
        scope && muted(`${scope.title} / `),
        h('strong', entry.key),
        h('small', {title: history}, history),
      ],
      valueOf(entry),
    ],
  };
}

// `sought` is a part of a key.
export function valuesCard(entries, nodes, sought = '', whenEmpty = 'Nothing has been written.') {
  // What has expired may be why the tree is held.
  const isSound = entry => !entry.expired && !entry.fallback;
  const found = entries
    .filter(({key}) => folded(key).includes(folded(sought.trim())))
    .sort((a, b) => isSound(a) - isSound(b));
  const more = found.length - MOST_KEYS;
  return h(
    'section#values.card.panel',
    h('div.panel-head', h('h2', 'Values'), textFilter('', 'key', 'Find a key')),
    h(
      'div.scroll',
      table(
        ['Key', 'Value'],
        found.slice(0, MOST_KEYS).map(entry => row(entry, nodes)),
        sought ? 'No key matches.' : whenEmpty,
      ),
      more > 0 && h('p.empty', `${count(more)} more: find one by its key.`),
    ),
  );
}
