// How states, times and values are put to people. A state is always a sign and a word.

import {serverNow} from './api.js';
import {h} from './dom.js';
import {link} from './route.js';

export const SIGNS = {
  running: '►',
  good: '✓',
  bad: '✕',
  held: '■',
  pending: '□',
  idle: '○',
  skipped: '»',
  halted: '⊘',
};

const TONES = {
  ACTIVE: 'running',
  RUNNING: 'running',
  STARTED: 'running',
  SUCCESS: 'good',
  SUCCEEDED: 'good',
  CONNECTED: 'good',
  SERVING: 'good',
  FAILURE: 'bad',
  FAILED: 'bad',
  FAULTED: 'bad',
  LOST: 'bad',
  EXPIRED: 'bad',
  HELD: 'held',
  WAITING: 'held',
  DISCONNECTED: 'held',
  FALLBACK: 'held',
  KEPT: 'held',
  DRAINING: 'held',
  HALTED: 'halted',
  PENDING: 'pending',
  QUEUED: 'pending',
  SKIPPED: 'skipped',
  CANCELLED: 'skipped',
};

export const toneOf = state => TONES[state] ?? 'idle';

// EXPIRED_VALUE reads "Expired value".
export const words = name => name[0] + name.slice(1).toLowerCase().replaceAll('_', ' ');

export const badge = (state, extra) =>
  h('span.badge', {class: toneOf(state)}, `${SIGNS[toneOf(state)]} ${words(state)}`, extra);

export const treeBadge = tree => badge(tree.state, tree.unloaded && ' (unloaded)');

export const muted = (...children) => h('span.muted', children);

export const count = (number = 0) => number.toLocaleString('en');

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export function cut(text, length) {
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : text;
}

// Protobuf gives an object's keys in a new order each time.
const sortKeys = (key, value) =>
  value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export const json = (value, indent) => JSON.stringify(value, sortKeys, indent) ?? '';

export const pairs = (values = {}) =>
  Object.keys(values)
    .sort()
    .map(key => [h('code.pair', `${key}=${cut(json(values[key]), 80)}`), ' ']);

// Of one of Protobuf's durations, such as "1.5s".
export const seconds = duration => parseFloat(duration ?? 0);

export const secondsBetween = (start, end) => (Date.parse(end) - Date.parse(start)) / 1000;

// In whole seconds at the finest, so that the page does not flicker.
export function age(length) {
  const [size, unit] = [
    [86400, 'd'],
    [3600, 'h'],
    [60, 'min'],
  ].find(([size]) => length >= 2 * size) ?? [1, 's'];
  return `${Math.floor(Math.max(length, 0) / size)}\u00a0${unit}`;
}

export function span(length) {
  if (length < 0.9995) return `${Math.round(Math.max(length, 0) * 1000)}\u00a0ms`;
  return length < 59.95 ? `${length.toFixed(1)}\u00a0s` : age(length);
}

export const since = time => age((serverNow() - Date.parse(time)) / 1000);

const clock = new Intl.DateTimeFormat(undefined, {dateStyle: 'medium', timeStyle: 'medium'});

export const date = time => clock.format(new Date(time));

export const ago = time =>
  h('time', {datetime: time, title: date(time)}, `${since(time)}\u00a0ago`);

export const treeLink = treeId => h('a.tree-id', {href: link({tree: treeId})}, treeId);

export const runLink = (treeId, runId) => h('a', {href: link({tree: treeId, run: runId})}, runId);

export const labelsOf = ({labels = {}}) =>
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort();

export const executorBadge = ({lost, connected}) =>
  badge(lost ? 'LOST' : connected ? 'CONNECTED' : 'DISCONNECTED');

export const leavesOf = ({offers = []}) => offers.map(offer => offer.leaf).join(', ');

export const took = run =>
  run.startTime && run.endTime && span(secondsBetween(run.startTime, run.endTime));
