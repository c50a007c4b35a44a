// Why a robot stands still, why a run ended and what an event means, in a line each.

import {h} from './dom.js';
import {ago, badge, count, muted, seconds, since, span, words} from './words.js';

// Bands of WaitingFor.urgency.
const MAY_BE_MOVING = 300;
const BROKEN = 200;

const KINDS = {
  LOST_EXECUTOR: 'Robot offline',
  HALT_CONFIRMATION: 'Halt not confirmed',
  PAUSE: 'Paused',
  DECISION: 'Needs a decision',
};

export const kindName = kind => KINDS[kind] ?? words(kind);

function waitName(wait) {
  if (wait.cleanUp) return 'Clean-up';
  if (wait.cycle) return 'Deadlock';
  if (!wait.offline) return kindName(wait.kind ?? 'WAITING');
  return wait.kind === 'HALT_CONFIRMATION' ? 'Robot offline, halt not confirmed' : 'Robot offline';
}

export const mayBeMoving = wait => wait?.urgency >= MAY_BE_MOVING;

export function waitLine(wait) {
  const tone = mayBeMoving(wait) ? 'danger' : wait.urgency >= BROKEN && 'trouble';
  return [
    h('strong', {class: tone}, `${waitName(wait)}: `),
    wait.message.replace(/^robot offline: /, ''),
    ' ',
    muted(`(${since(wait.since)}\u00a0so\u00a0far${wait.actor ? `, by ${wait.actor}` : ''})`),
  ];
}

export function faultText({node, message, code, file, line}) {
  return [node, line && ` (${file}:${line})`, message && `: ${message}`, code && ` [code ${code}]`]
    .filter(Boolean)
    .join('');
}

// What first went wrong, or else why the run was halted or cancelled.
export function causeText(run) {
  const fault = run.causes?.[0] ?? run.failure;
  if (fault) return faultText(fault);
  return [run.reason, run.endedBy && `(by ${run.endedBy})`].filter(Boolean).join(' ');
}

export const actionText = ({leaf, state}) =>
  state === 'STARTED' ? leaf : `${leaf} (${state.toLowerCase()})`;

export const haltLine = ({node, reason, time}) => [
  h('strong', `${node} was halted: `),
  reason,
  ' ',
  muted(ago(time)),
];

// Why a tree that waits for nothing has no action running, or else nothing.
export function stillnessLine(tree, run) {
  if (tree.running) return null;
  if (!run?.state) return muted('No run yet');
  if (run.endTime) return [badge(run.state), ' ', causeText(run), ' ', muted(ago(run.endTime))];
  if (tree.haltedNodes) return haltLine(tree.haltedNodes.at(-1));
  if (tree.serverTicked || !tree.lastTickTime) return null;
  return ['Its controller last ticked it ', ago(tree.lastTickTime)];
}

export function eventLine(event) {
  const subject = event.resource ?? event.node ?? (event.kind.startsWith('RUN_') && event.runId);
  return [
    h('strong', event.method ?? words(event.kind)),
    ' ',
    subject,
    ' ',
    event.status && [badge(event.status), ' '],
    event.duration && muted(`after ${span(seconds(event.duration))} `),
    event.count > 1 && muted(`× ${count(event.count)}`),
    event.message && h('small', event.message),
  ];
}
