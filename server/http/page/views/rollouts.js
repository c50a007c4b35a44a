// Which revisions the trees have, which they are about to get, and how each has done.

import {ask} from '../base/api.js';
import {h} from '../base/dom.js';
import {periodOf} from '../base/filters.js';
import {link} from '../base/route.js';
import {heading, listCard, note, table} from '../base/widgets.js';
import {count, counted, muted, seconds, span} from '../base/words.js';
import {bar, failureChart} from './charts.js';
import {revisionsFeed} from './runs.js';

const DAY = 86400;

export const title = () => 'Rollouts';

export const feeds = {
  revisions: {...revisionsFeed, period: 500},
  outcomes: {
    period: 5000,
    slow: true,
    load: () => ask('GetOutcomes', {selector: '*', ...periodOf({}, DAY)}),
  },
};

export const controls = () => [
  heading(title()),
  note(
    'Outcomes are those of the last day. ',
    h('code', 'grove rollout'),
    ' moves trees to a revision in stages, and back if it does worse.',
  ),
];

function row({revision, mainTree, fileName, treeCount = 0, pendingTreeCount = 0}, all, outcome) {
  return {
    key: revision,
    cells: [
      h('a', {href: link({view: 'runs', revision})}, h('code', revision)),
      [mainTree, ' ', muted(fileName)],
      h(
        'div.chart',
        h('a', {href: link({revision})}, h('strong', count(treeCount))),
        h(
          'span.track',
          bar('running faint', (treeCount + pendingTreeCount) / all),
          bar('running', treeCount / all),
        ),
        h(
          'small',
          pendingTreeCount > 0
            ? `${counted(pendingTreeCount, 'more tree')} after their run`
            : !treeCount && 'kept for a rollback',
        ),
      ),
      outcome ? failureChart(outcome) : muted('No run has ended'),
      outcome?.durations && span(seconds(outcome.durations.p50)),
    ],
  };
}

export function content({revisions, outcomes}) {
  const trees = ({treeCount = 0}) => treeCount;
  const all = revisions.reduce((sum, revision) => sum + trees(revision), 0) || 1;
  const byRevision = new Map(outcomes.revisions?.map(outcome => [outcome.revision, outcome]));
  return listCard(
    'rollouts',
    table(
      ['Revision', 'Main tree', 'Trees', 'Failure rate', 'Median run'],
      revisions
        .toSorted((a, b) => trees(b) - trees(a))
        .map(revision => row(revision, all, byRevision.get(revision.revision))),
      'No tree is loaded.',
    ),
  );
}
