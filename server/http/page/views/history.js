// What happened and who did it, oldest first.

import {ask} from '../base/api.js';
import {h} from '../base/dom.js';
import {periodFilters, periodOf, selectorHint, targetFilters, targetOf} from '../base/filters.js';
import {eventLine} from '../base/reasons.js';
import {choiceFilter, heading, listCard, table, tokenPager} from '../base/widgets.js';
import {date, runLink, treeLink} from '../base/words.js';

const USUAL_PERIOD = '3600';
const PAGE_SIZE = 100;
const READS_FOR_A_PAGE = 10;
const KINDS = {
  commands: /^COMMAND$/,
  stops: /^(HALT_|HELD|RELEASED|INTERRUPTED|RESOLVED|WARNING)/,
};

export const title = () => 'History';

// Goes on from where the last call got to, until the page is full.
async function loadEvents(route, earlier) {
  if (earlier?.next) return earlier;
  const found = {events: [...(earlier?.events ?? [])], cursor: earlier?.cursor ?? route.page};
  for (let reads = 0; reads < READS_FOR_A_PAGE; ++reads) {
    const {
      events = [],
      nextCursor,
      more,
    } = await ask('ListEvents', {
      ...targetOf(route),
      ...periodOf(route, USUAL_PERIOD),
      cursor: found.cursor,
      pageSize: route.kind ? 1000 : PAGE_SIZE + 1,
    });
    found.events.push(...events.filter(({kind}) => kind.match(KINDS[route.kind] ?? '')));
    Object.assign(found, {cursor: nextCursor, more});
    if (found.events.length > PAGE_SIZE) {
      return {events: found.events.slice(0, PAGE_SIZE), next: found.events[PAGE_SIZE - 1].cursor};
    }
    if (!more) break;
  }
  return found;
}

export const feeds = {history: {period: 500, slow: true, load: loadEvents}};

export const controls = route => [
  heading(
    title(),
    targetFilters(route),
    choiceFilter('Show', 'kind', [
      ['', 'Everything'],
      ['commands', 'Who did what'],
      ['stops', 'Halts and holds'],
    ]),
    periodFilters(route, USUAL_PERIOD),
  ),
  selectorHint(route),
];

const row = event => ({
  key: event.cursor,
  cells: [
    h('time', date(event.time)),
    treeLink(event.treeId),
    eventLine(event),
    event.actor,
    event.runId && runLink(event.treeId, event.runId),
  ],
});

export const content = ({history}) => [
  listCard(
    'history',
    table(
      ['When', 'Tree', 'Event', 'By', 'Run'],
      history.events.map(row),
      history.more ? 'Reading…' : 'Nothing in that time.',
    ),
  ),
  tokenPager(history.next),
];
