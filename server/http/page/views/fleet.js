// Every tree, a page at a time and the most urgent first. The server filters and sorts.

import {setActions} from '../actions/buttons.js';
import {filteredTrees} from '../actions/scope.js';
import {get} from '../base/api.js';
import {h} from '../base/dom.js';
import {
  fleetFilters,
  labelLink,
  selectorFilter,
  selectorHint,
  selectorOf,
  unfinishedTerms,
} from '../base/filters.js';
import {actionText, kindName, mayBeMoving, stillnessLine, waitLine} from '../base/reasons.js';
import {filterLink, link} from '../base/route.js';
import {firstFew, heading, listCard, pager, table, textFilter} from '../base/widgets.js';
import {badge, count, labelsOf, muted, runLink, treeBadge, treeLink} from '../base/words.js';

const GRAVEST_LAST = ['DECISION', 'LOST_EXECUTOR', 'HALT_CONFIRMATION'];

export const title = () => 'Fleet';

// The server sends no rows to a page that has them already.
export async function loadTrees(parameters, earlier) {
  const trees = await get('fleet', {...parameters, seen: earlier?.digest});
  return trees.rows ? trees : earlier;
}

export const feeds = {
  trees: {
    period: 120,
    load: (route, earlier) => loadTrees({...fleetFilters(route), offset: route.offset}, earlier),
  },
};

function row({tree, run}) {
  return {
    key: tree.treeId,
    class: mayBeMoving(tree.waitingFor?.[0]) && 'alarm',
    cells: [
      treeLink(tree.treeId),
      treeBadge(tree),
      tree.waitingFor ? firstFew(tree.waitingFor.map(waitLine), 2) : stillnessLine(tree, run),
      firstFew((tree.running ?? []).map(actionText), 2),
      [
        tree.runId && runLink(tree.treeId, tree.runId),
        tree.queuedRunIds && muted(` +${tree.queuedRunIds.length}\u00a0queued`),
      ],
      labelsOf(tree).map(label => h('a.label', {key: label, href: labelLink(label)}, label)),
    ],
  };
}

function chip(key, change, chosen, content, number) {
  return h(
    'a.chip',
    {key, href: filterLink(change), 'aria-current': chosen},
    content,
    ' ',
    number !== undefined && h('strong', count(number)),
  );
}

function chips({states, reasons}, chosen) {
  const all = Object.values(states).reduce((sum, number) => sum + number);
  const awaited = Object.entries(reasons)
    .filter(([kind, n]) => n || kind === chosen.reason)
    .sort(([a], [b]) => GRAVEST_LAST.indexOf(b) - GRAVEST_LAST.indexOf(a));
  return h(
    'div#chips.chips',
    h(
      'span#states.chips',
      chip('all', {state: '', reason: ''}, !chosen.state && !chosen.reason, 'All', all),
      Object.entries(states).map(([state, number]) =>
        chip(
          state,
          {state: state.toLowerCase(), reason: ''},
          chosen.state === state,
          badge(state),
          number,
        ),
      ),
    ),
    h(
      'span#reasons.chips',
      awaited.map(([kind, number]) =>
        chip(
          kind,
          {reason: kind.toLowerCase(), state: ''},
          chosen.reason === kind,
          kindName(kind),
          number,
        ),
      ),
    ),
    chosen.revision && chip('revision', {revision: ''}, true, `Revision ${chosen.revision} ✕`),
  );
}

export function controls(route, {trees}) {
  return [
    heading(
      title(),
      textFilter('Tree', 'search', 'part of an ID  ( / )'),
      selectorFilter(),
      // Half a selector would reach more trees than were meant.
      setActions(filteredTrees(route), () => !trees || unfinishedTerms(route).length > 0),
    ),
    selectorHint(route),
  ];
}

export function content({trees}, route) {
  const chosen = fleetFilters(route);
  const filtered =
    chosen.search || chosen.state || chosen.reason || chosen.revision || selectorOf(route) !== '*';
  return [
    h('div#summary.toolbar', chips(trees, chosen), pager(trees)),
    listCard(
      'trees',
      table(
        ['Tree', 'State', 'Waiting for, or last outcome', 'Action', 'Run', 'Labels'],
        trees.rows.map(row),
        filtered
          ? ['No tree matches. ', h('a', {href: link({})}, 'Clear the filters')]
          : 'No tree is loaded. Load one with: grove load ID FILE',
      ),
    ),
    pager(trees),
  ];
}
