// Runs across the fleet, newest first.

import {list, listAll} from '../base/api.js';
import {h} from '../base/dom.js';
import {
  enumName,
  periodFilters,
  periodOf,
  selectorHint,
  targetFilters,
  targetOf,
} from '../base/filters.js';
import {causeText} from '../base/reasons.js';
import {filterLink} from '../base/route.js';
import {choiceFilter, heading, listCard, table, tokenPager} from '../base/widgets.js';
import {ago, badge, runLink, took, treeLink, words} from '../base/words.js';

const PAGE_SIZE = 50;
const STATES = [
  'SUCCEEDED',
  'FAILED',
  'FAULTED',
  'HALTED',
  'CANCELLED',
  'REPLACED',
  'SKIPPED',
  'ACTIVE',
  'QUEUED',
];

export const title = () => 'Runs';

export const revisionsFeed = {period: 2000, load: () => listAll('ListRevisions', 'revisions')};

export const feeds = {
  runs: {
    period: 1000,
    slow: true,
    load: route =>
      list(
        'ListRuns',
        'runs',
        {
          ...targetOf(route),
          ...periodOf(route, 'all'),
          state: enumName(route.state),
          revision: route.revision,
          includeUnloaded: true,
          pageToken: route.page,
        },
        PAGE_SIZE,
      ),
  },
  revisions: revisionsFeed,
};

export function controls(route, {revisions = []}) {
  const known = new Map(revisions.map(({revision, mainTree = ''}) => [revision, mainTree]));
  if (route.revision && !known.has(route.revision)) known.set(route.revision, '');
  return [
    heading(
      title(),
      targetFilters(route),
      choiceFilter(
        'Outcome',
        'state',
        [['', 'Any'], ...STATES.map(state => [state.toLowerCase(), words(state)])],
        route.state?.toLowerCase(),
      ),
      choiceFilter('Revision', 'revision', [
        ['', 'Any'],
        ...[...known].map(([id, name]) => [id, `${id} ${name}`]),
      ]),
      periodFilters(route, 'all'),
    ),
    selectorHint(route),
  ];
}

function row(run) {
  const given = run.startTime ?? run.queueTime;
  return {
    key: `${run.treeId}\n${run.runId}`,
    cells: [
      runLink(run.treeId, run.runId),
      badge(run.state),
      treeLink(run.treeId),
      causeText(run),
      given && ago(given),
      took(run),
      run.revision && h('a.label', {href: filterLink({revision: run.revision})}, run.revision),
    ],
  };
}

export const content = ({runs}) => [
  listCard(
    'runs',
    table(
      ['Run', 'Outcome', 'Tree', 'Cause', 'Began', 'Took', 'Revision'],
      runs.items.map(row),
      runs.next ? 'None so far: the next page looks further back.' : 'No run matches.',
    ),
  ),
  tokenPager(runs.next),
];
