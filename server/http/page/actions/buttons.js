// The buttons that open an action's dialog.

import {mayAct} from '../base/api.js';
import {h} from '../base/dom.js';
import {actionButton} from '../base/widgets.js';
import {cancel, halt, pause, release, resolve, resume, setValue} from './actions.js';
import {openDialog} from './dialog.js';
import {oneTree} from './scope.js';

const button = (label, makeAction, properties) =>
  actionButton(`${label}…`, () => openDialog(makeAction()), properties);

const SMALL = {class: 'small'};

export const cancelButton = (treeId, runId) =>
  button('Cancel', () => cancel(oneTree(treeId), runId), SMALL);

export const releaseButton = (treeId, resource) =>
  button('Release', () => release(oneTree(treeId), resource), SMALL);

export const resumeButton = (holdId, treeId) =>
  button('Resume', () => resume(treeId && oneTree(treeId), holdId), SMALL);

export const resolveButton = (treeId, executionId) =>
  button('Resolve', () => resolve(oneTree(treeId), executionId), SMALL);

// For all the trees of a scope. `isUseless(action)` says which buttons to disable.
export function setActions(scope, isUseless) {
  const each = (label, action, name) =>
    button(label, () => action(scope), {disabled: isUseless(action), class: name});
  return (
    mayAct() &&
    h(
      'div#actions.buttons',
      {role: 'group', 'aria-label': 'Act on these trees'},
      each('Pause', pause),
      each('Resume', resume),
      each('Resolve', resolve),
      each('Release', release),
      each('Cancel queued', cancel),
      each('Set value', setValue),
      each('Halt', halt, 'danger'),
    )
  );
}

export function treeActions({treeId, waitingFor = [], resources, queuedRunIds}) {
  const waits = kind => waitingFor.some(wait => wait.kind === kind);
  const needs = new Map([
    [resume, waits('PAUSE')],
    [resolve, waits('DECISION')],
    [release, resources],
    [cancel, queuedRunIds],
  ]);
  return setActions(oneTree(treeId), action => needs.has(action) && !needs.get(action));
}
