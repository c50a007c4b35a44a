// How states, times and values are put to people. A state is always a sign and a word.

import {html} from './dom.js';
import {link} from './route.js';

export const SIGNS = {
  running: '►', good: '✓', bad: '✕', held: '■', pending: '□', idle: '○', skipped: '»',
};

export const TONES = {
  ACTIVE: 'running', RUNNING: 'running', STARTED: 'running',
  SUCCESS: 'good', SUCCEEDED: 'good', CONNECTED: 'good',
  FAILURE: 'bad', FAILED: 'bad', FAULTED: 'bad', LOST: 'bad', EXPIRED: 'bad',
  HELD: 'held', WAITING: 'held', HALTED: 'held', DISCONNECTED: 'held',
  PENDING: 'pending', QUEUED: 'pending', SKIPPED: 'skipped', CANCELLED: 'skipped',
};

// EXPIRED_VALUE reads "Expired value".
export const words = name => name[0] + name.slice(1).toLowerCase().replaceAll('_', ' ');

export function badge(state, extra) {
  const tone = TONES[state] ?? 'idle';
  return html('span', {class: `badge ${tone}`}, `${SIGNS[tone]} ${words(state)}`, extra);
}

export const treeBadge = tree => badge(tree.state, tree.unloaded && ' (unloaded)');

export const muted = (...children) => html('span', {class: 'muted'}, children);

export const count = number => number.toLocaleString('en');

export function cut(text, length) {
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : text;
}

// Protobuf gives an object's keys in a new order each time.
const sortKeys = (key, value) => value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1)) : value;

export const json = (value, length) => cut(JSON.stringify(value, sortKeys) ?? '', length);

export function span(seconds) {
  if (seconds < 9.95) return `${Math.max(seconds, 0).toFixed(1)}\u00a0s`;
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']]
      .find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${Math.round(seconds / size)}\u00a0${unit}`;
}

// Both are the server's timestamps, so the browser's clock does not matter.
export const between = (start, end) => span((Date.parse(end) - Date.parse(start)) / 1000);

export function ago(time, now) {
  return html('time', {datetime: time, title: new Date(time).toLocaleString()},
      `${between(time, now)}\u00a0ago`);
}

export function labelLinks(labels = {}) {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`).sort()
      .map(selector => html('a', {class: 'label', href: link({selector})}, selector));
}

function failureText({node, message, code, file, line}) {
  return [node, line && ` (${file}:${line})`, message && `: ${message}`, code && ` [code ${code}]`]
      .filter(Boolean).join('');
}

// What first went wrong, or else why the run was halted or cancelled.
export function causeText(run) {
  const fault = run.causes?.[0] ?? run.failure;
  return fault ? failureText(fault) : run.reason;
}

export function actionText({leaf, state}) {
  return state === 'STARTED' ? leaf : `${leaf} (${state.toLowerCase()})`;
}

export function waitLine(wait, now) {
  const kind = wait.cleanUp ? 'Clean-up' : wait.cycle ? 'Deadlock' : words(wait.kind ?? 'WAITING');
  return [html('strong', {}, `${kind}: `), wait.message, ' ',
    muted(`(${between(wait.since, now)}\u00a0so\u00a0far)`)];
}

// Why a tree that waits for nothing has no action running, or else nothing.
export function stillnessLine(tree, run, now) {
  if (tree.running) return null;
  if (!run?.state) return muted('No run yet');
  if (run.endTime) {
    const cause = causeText(run);
    return [badge(run.state), ' ', cause && `${cause} `, muted(ago(run.endTime, now))];
  }
  const last = tree.events?.findLast(({kind}) => /^(HALT_SENT|ACTION_|RUN_)/.test(kind));
  if (last?.kind === 'HALT_SENT') {
    return [html('strong', {}, `${last.node ?? 'An action'} was halted: `), last.message, ' ',
      muted(ago(last.time, now))];
  }
  if (tree.serverTicked || !tree.lastTickTime) return null;
  return ['Its controller last ticked it ', ago(tree.lastTickTime, now)];
}
