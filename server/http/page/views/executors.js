// The robots' programs that the server knows.

import {list} from '../base/api.js';
import {h} from '../base/dom.js';
import {link} from '../base/route.js';
import {firstFew, heading, listCard, table, textFilter, tokenPager} from '../base/widgets.js';
import {ago, count, executorBadge, leavesOf, seconds, span, treeLink} from '../base/words.js';

export const title = () => 'Executors';

export const feeds = {
  executors: {
    period: 500,
    load: route =>
      list('ListExecutors', 'executors', {treeId: route.of, pageToken: route.page}, 50),
  },
};

export const controls = () =>
  heading(title(), textFilter('Serving the tree', 'of', 'its whole ID'));

function row(executor) {
  const {executorId, treeIds = [], selector} = executor;
  return {
    key: executorId,
    class: executor.lost && 'alarm',
    cells: [
      h('strong', executorId),
      executorBadge(executor),
      [
        firstFew(treeIds.map(treeLink), 3),
        selector && h('a.label', {href: link({selector})}, selector),
      ],
      leavesOf(executor),
      count(executor.executionCount),
      span(seconds(executor.lease)),
      ago(executor.lastHeardTime),
    ],
  };
}

export const content = ({executors}) => [
  listCard(
    'executors',
    table(
      ['Executor', 'State', 'Serves', 'Leaves', 'Running', 'Lease', 'Heard'],
      executors.items.map(row),
      'There is no executor.',
    ),
  ),
  tokenPager(executors.next),
];
