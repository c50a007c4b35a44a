// Every tree, a page at a time. The server filters and sorts.

import {get} from './api.js';
import {byId, html, table, update} from './dom.js';
import {currentRoute, link} from './route.js';
import {
  actionText, badge, count, labelLinks, muted, stillnessLine, treeBadge, waitLine, words,
} from './words.js';

export const PERIOD_MS = 1000;

const TYPING_PAUSE_MS = 250;
const FILTERS = ['search', 'selector'];

export const load = route => get('fleet', route);

export function showFilters(route) {
  for (const name of FILTERS) {
    if (byId(name).value.trim() !== (route[name] ?? '')) byId(name).value = route[name] ?? '';
  }
}

function firstFew(lines, most) {
  const more = lines.length - most;
  return [...lines.slice(0, most), more > 0 && muted(`and ${more} more`)]
      .map(line => line && html('div', {}, line));
}

function row({tree, run}, now) {
  return [
    html('a', {class: 'tree-id', href: link({tree: tree.treeId})}, tree.treeId),
    treeBadge(tree),
    firstFew((tree.running ?? []).map(actionText), 2),
    tree.waitingFor ? firstFew(tree.waitingFor.map(wait => waitLine(wait, now)), 2)
                    : stillnessLine(tree, run, now),
    muted(tree.runId, tree.queuedRunIds && ` +${tree.queuedRunIds.length}\u00a0queued`),
    labelLinks(tree.labels),
  ];
}

function chip(route, change, chosen, content, number) {
  return html('a', {
    class: 'chip', href: link({...route, offset: '', ...change}), 'aria-current': chosen,
  }, content, ' ', html('strong', {}, count(number)));
}

function pager({total, offset, pageSize}, route) {
  const step = (text, to) => to >= 0 && to < total
      ? html('a', {class: 'chip', href: link({...route, offset: to})}, text)
      : html('span', {class: 'chip muted'}, text);
  const last = Math.min(offset + pageSize, total);
  return total > pageSize && [
    step('Previous', offset - pageSize),
    `${count(offset + 1)}–${count(last)} of ${count(total)}`,
    step('Next', offset + pageSize),
  ];
}

export function render(data, route) {
  const states = Object.entries(data.states);
  const all = states.reduce((sum, [, number]) => sum + number, 0);
  update(byId('states'),
      chip(route, {state: '', reason: ''}, !route.state && !route.reason, 'All', all),
      states.map(([state, number]) =>
        chip(route, {state, reason: ''}, route.state === state, badge(state), number)));

  const reasons = Object.entries(data.reasons).filter(([kind, n]) => n || kind === route.reason);
  update(byId('reasons'), muted(reasons.length ? 'Waiting for' : 'No tree waits for anything.'),
      reasons.map(([reason, number]) =>
        chip(route, {reason, state: ''}, route.reason === reason, words(reason), number)));

  const filtered = [...FILTERS, 'state', 'reason'].some(name => route[name]);
  update(byId('trees'), table(
      ['Tree', 'State', 'Action', 'Waiting for, or last outcome', 'Run', 'Labels'],
      data.rows.map(entry => row(entry, data.now)),
      filtered ? 'No tree matches.' : 'No tree is loaded. Load one with: grove load ID FILE'));
  update(byId('pager'), pager(data, route));
}

let typing;
for (const name of FILTERS) {
  byId(name).addEventListener('input', () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      if (currentRoute().tree) return;
      const typed = Object.fromEntries(FILTERS.map(field => [field, byId(field).value.trim()]));
      location.replace(link({...currentRoute(), offset: '', ...typed}));
    }, TYPING_PAUSE_MS);
  });
}
byId('pager').addEventListener('click', event => event.target.href && scrollTo(0, 0));
