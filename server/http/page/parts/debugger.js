// Breakpoints, Step and Continue.

import {actAtOnce} from '../actions/dialog.js';
import {actionButton} from '../base/widgets.js';

export const hasBreakpoint = (tree, id) =>
  tree.debugging?.breakpoints?.some(({nodeId = 0}) => nodeId === id);

export function breakpointButton(tree, nodeId) {
  const [label, method] = hasBreakpoint(tree, nodeId)
    ? ['Clear breakpoint', 'ClearBreakpoint']
    : ['Set breakpoint', 'SetBreakpoint'];
  return actionButton(
    label,
    () => actAtOnce(method, {treeId: tree.treeId, nodeId, revision: tree.revision}),
    {key: 'breakpoint', class: 'small', title: 'Holds this tree before it begins the node'},
  );
}

export function debugButtons({treeId, debugging: {state, stopNumber, breakpoints} = {}}) {
  if (!state) return null;
  // With the stop's number, a double click moves the tree once.
  const goOn = step => () => actAtOnce('Continue', {treeId, step, stopNumber});
  const small = (label, onclick, title, usable) =>
    actionButton(label, () => usable && onclick(), {
      class: 'small',
      title,
      'aria-disabled': !usable,
    });
  return [
    small('Step', goOn(true), 'Runs the next leaf: the robot may move', state === 'STOPPED'),
    small(
      'Continue',
      goOn(false),
      'Runs to the next breakpoint: the robot may move',
      state !== 'FREE',
    ),
    small(
      'Clear breakpoints',
      () => actAtOnce('ClearBreakpoint', {treeId}),
      undefined,
      breakpoints,
    ),
  ];
}
