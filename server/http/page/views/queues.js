// The orders that wait their turn, tree by tree.

import {cancelButton} from '../actions/buttons.js';
import {list} from '../base/api.js';
import {h} from '../base/dom.js';
import {selectorFilter, selectorHint, selectorOf} from '../base/filters.js';
import {waitLine} from '../base/reasons.js';
import {firstFew, heading, listCard, pager, table} from '../base/widgets.js';
import {muted, pairs, runLink, since, treeBadge, treeLink} from '../base/words.js';
import {loadTrees} from './fleet.js';

const ORDERS_SHOWN = 5;
const ORDERS_DESCRIBED = 500;

export const title = () => 'Queues';

export const feeds = {
  trees: {
    period: 400,
    load: (route, earlier) =>
      loadTrees({selector: selectorOf(route), queued: 1, offset: route.offset}, earlier),
  },
  orders: {
    period: 2000,
    slow: true,
    load: route =>
      list('ListRuns', 'runs', {selector: selectorOf(route), state: 'QUEUED'}, ORDERS_DESCRIBED),
  },
};

export const controls = route => [heading(title(), selectorFilter()), selectorHint(route)];

function row({tree: {treeId, runId, queuedRunIds = [], ...tree}}, orders) {
  const order = (id, place) => {
    const run = orders.get(treeId)?.find(run => run.runId === id);
    return h(
      'div.claim',
      {key: id},
      h(
        'span',
        muted(`${place + 1}. `),
        runLink(treeId, id),
        ' ',
        pairs(run?.inputs),
        run &&
          muted(run.priority && `priority ${run.priority}, `, `waiting ${since(run.queueTime)}`),
      ),
      cancelButton(treeId, id),
    );
  };
  return {
    key: treeId,
    cells: [
      treeLink(treeId),
      treeBadge(tree),
      [runId && runLink(treeId, runId), tree.waitingFor && h('div', waitLine(tree.waitingFor[0]))],
      firstFew(queuedRunIds.map(order), ORDERS_SHOWN),
    ],
  };
}

export function content({trees, orders}) {
  const byTree = Map.groupBy(orders.items, run => run.treeId);
  return [
    listCard(
      'queues',
      table(
        ['Tree', 'State', 'Current run', 'Queue, next first'],
        trees.rows.map(entry => row(entry, byTree)),
        'No order is queued.',
      ),
    ),
    pager(trees),
  ];
}
