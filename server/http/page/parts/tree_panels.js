// A tree's events, runs and executors, one at a time.

import {cancelButton} from '../actions/buttons.js';
import {ask, ifMissing} from '../base/api.js';
import {h} from '../base/dom.js';
import {causeText, eventLine, haltLine} from '../base/reasons.js';
import {amend, link} from '../base/route.js';
import {table} from '../base/widgets.js';
import {
  ago,
  badge,
  count,
  cut,
  executorBadge,
  leavesOf,
  muted,
  runLink,
  took,
} from '../base/words.js';

const RUNS_SHOWN = 20;
const MOST_ROUTINE_IN_A_ROW = 4;

const isRoutine = ({kind, status}) =>
  kind === 'ACTION_STARTED' || (kind === 'ACTION_FINISHED' && status !== 'FAILURE');

// A stretch of actions that went well takes one row, so that it buries nothing.
function eventRows(events) {
  const stretches = [];
  for (const event of events) {
    if (!isRoutine(event) || !stretches.at(-1)?.every(isRoutine)) stretches.push([]);
    stretches.at(-1).push(event);
  }
  return stretches
    .flatMap(stretch => {
      if (stretch.length <= MOST_ROUTINE_IN_A_ROW) {
        return stretch.map(event => ({cells: [eventLine(event), ago(event.time)]}));
      }
      const total = stretch.reduce((sum, event) => sum + (event.count ?? 1), 0);
      const names = [...new Set(stretch.map(event => event.node))].join(', ');
      return {
        cells: [muted(`${count(total)} starts and ends of ${names}`), ago(stretch.at(-1).time)],
      };
    })
    .reverse();
}

function events({treeId, events = [], haltedNodes = []}) {
  // The latest events may have pushed these out.
  const halts = haltedNodes.filter(
    ({nodeId}) => !events.some(event => event.kind === 'HALT_SENT' && event.nodeId === nodeId),
  );
  return [
    halts.map(halt => h('p.about', haltLine(halt))),
    table(['Event', 'When'], eventRows(events), 'None since the server started.'),
    h('a.more', {href: link({view: 'history', of: treeId})}, 'All its history'),
  ];
}

function runs({treeId}, {runs = []}) {
  const row = run => ({
    key: run.runId,
    cells: [
      [runLink(treeId, run.runId), h('small', causeText(run))],
      badge(run.state),
      run.state === 'QUEUED'
        ? cancelButton(treeId, run.runId)
        : run.startTime && [ago(run.startTime), run.endTime && h('small', `took ${took(run)}`)],
    ],
  });
  return [
    table(['Run', 'Outcome', 'Began'], runs.map(row), 'No run yet.'),
    h('a.more', {href: link({view: 'runs', of: treeId})}, 'All its runs'),
  ];
}

function executors(tree, {executors = []}) {
  const row = executor => ({
    key: executor.executorId,
    cells: [
      [executor.executorId, h('small', cut(leavesOf(executor), 120))],
      executorBadge(executor),
      ago(executor.lastHeardTime),
    ],
  });
  return table(['Executor', 'State', 'Heard'], executors.map(row), 'No executor serves this tree.');
}

const PANELS = [
  {name: 'events', label: 'Events', draw: events, load: async () => ({})},
  {
    name: 'runs',
    label: 'Runs',
    draw: runs,
    load: treeId => ask('ListRuns', {treeId, pageSize: RUNS_SHOWN}),
  },
  {
    name: 'executors',
    label: 'Executors',
    draw: executors,
    load: treeId => ask('ListExecutors', {treeId}),
  },
];

const panelOf = route => PANELS.find(({name}) => name === route.panel) ?? PANELS[0];

export const panelFeed = {
  period: 500,
  slow: true,
  load: async route => ({
    of: panelOf(route),
    ...(await panelOf(route).load(route.tree).catch(ifMissing({}))),
  }),
};

export function panelCard(tree, data, route) {
  const panel = panelOf(route);
  return h(
    'section#activity.card.panel',
    h(
      'div.panel-head.tabs',
      PANELS.map(({name, label}) =>
        h(
          'button',
          {
            id: `show-${name}`,
            'aria-pressed': name === panel.name,
            onclick: () => amend({panel: name}),
          },
          label,
        ),
      ),
    ),
    h('div.scroll', {id: panel.name}, data.of === panel && panel.draw(tree, data)),
  );
}
