// The pauses in force, and the trees that someone is debugging.

import {resumeButton} from '../actions/buttons.js';
import {ask, list} from '../base/api.js';
import {h} from '../base/dom.js';
import {link} from '../base/route.js';
import {firstFew, heading, listCard, table, tokenPager} from '../base/widgets.js';
import {ago, treeLink} from '../base/words.js';

const TARGETS_SHOWN = 5;

export const title = () => 'Pauses';

export const feeds = {
  holds: {period: 500, slow: true, load: () => ask('ListHolds')},
  debugged: {
    period: 500,
    load: route => list('ListBreakpoints', 'trees', {pageToken: route.page}, 50),
  },
};

export const controls = () => heading(title());

function holdRow([holdId, parts]) {
  const target = ({treeId, selector}) =>
    treeId
      ? treeLink(treeId)
      : h('a.label', {href: link({selector})}, selector === '*' ? 'every tree' : selector);
  const distinct = field => [...new Set(parts.map(part => part[field]))].filter(Boolean).join('; ');
  return {
    key: holdId,
    cells: [
      h('strong', holdId),
      distinct('reason'),
      firstFew(parts.map(target), TARGETS_SHOWN),
      distinct('actor'),
      ago(parts[0].since),
      resumeButton(holdId),
    ],
  };
}

function debuggedRow({treeId, state, breakpoints = [], stoppedBefore}) {
  const stop = `Stopped${stoppedBefore ? ` before ${stoppedBefore.node}` : ''}`;
  return {
    key: treeId,
    cells: [
      treeLink(treeId),
      {STOPPED: stop, STEPPING: 'On a step'}[state] ?? 'Not stopped',
      breakpoints.map(({node}) => node).join(', '),
    ],
  };
}

export const content = ({holds: {holds = []}, debugged}) => [
  listCard(
    'holds',
    table(
      ['Pause', 'Reason', 'Covers', 'By', 'Began', ''],
      [...Map.groupBy(holds, hold => hold.holdId)].map(holdRow),
      'Nothing is paused.',
    ),
  ),
  listCard(
    'breakpoints',
    h('h2', 'Breakpoints'),
    table(['Tree', 'State', 'Breakpoints'], debugged.items.map(debuggedRow), 'No tree has one.'),
  ),
  tokenPager(debugged.next),
];
