// How often runs and actions fail and how long they take, by revision and by leaf.

import {ask} from '../base/api.js';
import {h} from '../base/dom.js';
import {periodFilters, periodOf, selectorHint, targetFilters, targetOf} from '../base/filters.js';
import {link} from '../base/route.js';
import {heading, listCard, note, table} from '../base/widgets.js';
import {count, muted, seconds, span} from '../base/words.js';

const USUAL_PERIOD = '86400';

export const title = () => 'Charts';

export const feeds = {
  outcomes: {
    period: 5000,
    slow: true,
    load: route => ask('GetOutcomes', {...targetOf(route), ...periodOf(route, USUAL_PERIOD)}),
  },
};

export const controls = route => [
  heading(title(), targetFilters(route), periodFilters(route, USUAL_PERIOD)),
  selectorHint(route),
];

// Of those that ran to their end: a halt says nothing of how it would have gone.
const failureRate = ({succeeded = 0, failed = 0}) => failed && failed / (succeeded + failed);

export const bar = (tone, share) => h('span.bar', {class: tone, style: `width: ${100 * share}%`});

export function failureChart(outcome) {
  const {succeeded = 0, failed = 0, halted = 0} = outcome;
  const rate = failureRate(outcome);
  const percent = `${(100 * rate).toFixed(rate && rate < 0.1 ? 1 : 0)}%`;
  return h(
    'div.chart',
    h('strong', succeeded + failed ? percent : '–'),
    h('span.track', rate > 0 && bar('bad', rate)),
    h(
      'small',
      `${count(failed)} of ${count(succeeded + failed)}`,
      halted > 0 && `, ${count(halted)} halted`,
    ),
  );
}

function durationChart({durations}, longest) {
  if (!durations) return muted('–');
  const [median, p95, max] = [durations.p50, durations.p95, durations.max].map(seconds);
  return h(
    'div.chart',
    {title: `The longest took ${span(max)}`},
    h('strong', span(median)),
    h('span.track', bar('running faint', p95 / longest), bar('running', median / longest)),
    h('small', `95% within ${span(p95)}`),
  );
}

function chart(id, name, headings, outcomes, describe) {
  const longest = Math.max(0.001, ...outcomes.map(({durations}) => seconds(durations?.p95)));
  const rows = outcomes.map((outcome, index) => ({
    cells: [
      ...describe(outcome, outcomes[index - 1]),
      failureChart(outcome),
      durationChart(outcome, longest),
    ],
  }));
  return listCard(
    id,
    h('h2', name),
    table([...headings, 'Failure rate', 'Median duration'], rows, 'None has ended in that time.'),
  );
}

// A leaf's revisions stay together, newest first, and the leaf that fails most comes first.
function worstFirst(leaves, revisions) {
  const age = leaf => revisions.findIndex(({revision}) => revision === leaf.revision);
  const worst = group => Math.max(...group.map(failureRate));
  return [...Map.groupBy(leaves, ({leaf}) => leaf).values()]
    .sort((a, b) => worst(b) - worst(a))
    .flatMap(group => group.sort((a, b) => age(a) - age(b)));
}

export function content({outcomes: {revisions = [], leaves = [], partial}}, route) {
  const runsLink = ({revision}) =>
    revision &&
    h('a.label', {href: link({last: USUAL_PERIOD, ...route, view: 'runs', revision})}, revision);
  return [
    partial && note('There is too much to read in that time, so only the newest is counted.'),
    chart('by-revision', 'Runs by revision', ['Revision'], revisions, outcome => [
      runsLink(outcome),
    ]),
    chart(
      'by-leaf',
      'Actions by leaf and revision',
      ['Leaf', 'Revision'],
      worstFirst(leaves, revisions),
      (outcome, above) => [
        h('strong', {class: above?.leaf === outcome.leaf && 'repeated'}, outcome.leaf),
        runsLink(outcome),
      ],
    ),
  ];
}
