// One run: how it ended and why, its timeline, and the tree at any step of it.

import {cancelButton} from '../actions/buttons.js';
import {ask, ifMissing, send} from '../base/api.js';
import {h, redraw} from '../base/dom.js';
import {causeText, eventLine, faultText} from '../base/reasons.js';
import {amend, link} from '../base/route.js';
import {note} from '../base/widgets.js';
import {
  badge,
  count,
  date,
  muted,
  pairs,
  runLink,
  secondsBetween,
  span,
  toneOf,
  took,
  treeLink,
} from '../base/words.js';
import {Diagram} from '../diagram/diagram.js';
import {linkNodes} from '../diagram/nodes.js';
import {inspector, selectNode} from '../parts/inspector.js';
import {momentsOf, stateAt, writesOf} from '../parts/replay.js';
import {timeline} from '../parts/timeline.js';
import {valuesCard} from '../parts/values.js';

const MOST_EVENTS = 20000;
const MOMENTS_AROUND = 30;

const diagram = new Diagram(0, selectNode);
// The run that was read last, so that a change of the address reads none of it again.
let known = {};
// Where the slider is while it is being dragged. The address has it once it is let go.
let dragged;
let download = {};

export const title = route => `${route.run} of ${route.tree}`;
export const layout = 'workbench replay';

async function loadNodes(revision) {
  const nodes = [];
  for (;;) {
    const part = await ask('GetRevision', {revision, firstNode: nodes.length}).catch(ifMissing({}));
    if (!part.nodes) return [];
    nodes.push(...part.nodes);
    if (nodes.length >= part.nodeCount) return linkNodes(nodes);
  }
}

async function loadRun({tree: treeId, run: runId, fleet}) {
  // The record comes first, so that the events reach at least as far as it does.
  const run = await ask('GetRun', {treeId, runId, includeUnloaded: true});
  const since = run.queueTime ?? run.startTime; // Not an earlier run that had this ID.
  const id = JSON.stringify([fleet, treeId, runId, since, run.revision]);
  let story =
    known.id === id
      ? known
      : {id, events: [], moments: [], nodes: run.revision ? await loadNodes(run.revision) : []};
  for (let more = true; more && story.events.length < MOST_EVENTS;) {
    const page = await ask('ListEvents', {
      treeId,
      runId,
      since,
      steps: true,
      pageSize: 1000,
      cursor: story.cursor,
    });
    const events = page.events ? [...story.events, ...page.events] : story.events;
    story = {
      ...story,
      events,
      cursor: page.nextCursor,
      moments: page.events ? momentsOf(events) : story.moments,
    };
    more = page.more;
  }
  known = {...story, run};
  return known;
}

export const feeds = {story: {period: 1000, slow: true, load: loadRun}};

async function saveCase({id, run: {treeId, runId}}) {
  try {
    const text = await (await send('case', {id: treeId, run: runId})).text();
    const anchor = document.createElement('a');
    anchor.href = URL.createObjectURL(new Blob([text], {type: 'application/jsonl'}));
    anchor.download =
      `${treeId}-${runId}`.replace(/[^\p{L}\p{N}_-]+/gu, '_').slice(0, 100) + '.jsonl';
    anchor.click();
    URL.revokeObjectURL(anchor.href);
    const {inexact} = JSON.parse(text).replay;
    download = {
      id,
      text: inexact
        ? `The replay is not exact: ${inexact.join('; ')}.`
        : `Replay it with: grove sim ${anchor.download}`,
    };
  } catch (error) {
    download = {id, text: `There is no case to download: ${error.message}`};
  }
  redraw();
}

function causeChain({causes, failure, ...run}) {
  const chain = causes ?? (failure && [failure]);
  if (!chain)
    return h('p', causeText(run), run.preemptedBy && [' ', runLink(run.treeId, run.preemptedBy)]);
  return h(
    'ol#causes',
    {'aria-label': 'From what first went wrong to what ended the run'},
    chain.map(cause =>
      h('li', h('button.plain', {onclick: () => selectNode(cause.nodeId ?? 0)}, faultText(cause))),
    ),
  );
}

function summary(story) {
  const {run} = story;
  const facts = [
    ['Tree ', treeLink(run.treeId)],
    run.startTime && `Began ${date(run.startTime)}`,
    took(run) && `Took ${took(run)}`,
    run.priority && `Priority ${run.priority}`,
    run.revision && [
      'Revision ',
      h('a', {href: link({view: 'runs', revision: run.revision})}, run.revision),
    ],
    ...['inputs', 'outputs'].map(
      side =>
        Object.keys(run[side] ?? {}).length > 0 && [
          side === 'inputs' ? 'Inputs ' : 'Outputs ',
          pairs(run[side]),
        ],
    ),
  ];
  return h(
    'section#run.card.summary',
    {class: toneOf(run.state)},
    h(
      'div.toolbar',
      h('h1', run.runId),
      badge(run.state),
      h(
        'div#actions.buttons',
        run.state === 'QUEUED' && cancelButton(run.treeId, run.runId),
        run.startTime &&
          h('button#download', {onclick: () => saveCase(story)}, 'Download as a test case'),
      ),
    ),
    h(
      'div.facts',
      facts.map(fact => fact && h('span', fact)),
    ),
    causeChain(run),
    download.id === story.id && h('p#downloaded.muted', {role: 'status'}, download.text),
  );
}

const goTo = index => amend({step: index + 1});

function slider({moments}, index, offset) {
  const stepButton = (id, text, label, to) =>
    h(
      'button.small',
      {
        id,
        'aria-label': label,
        'aria-disabled': !moments[to],
        onclick: () => moments[to] && goTo(to),
      },
      text,
    );
  return h(
    'div.slider',
    stepButton('earlier', '◄', 'Step back', index - 1),
    stepButton('later', '►', 'Step on', index + 1),
    h('input#step', {
      type: 'range',
      min: 1,
      max: moments.length,
      value: String(index + 1),
      'aria-label': 'Step',
      oninput({target}) {
        dragged = Number(target.value);
        redraw();
      },
      onchange({target}) {
        dragged = undefined;
        goTo(target.value - 1);
      },
    }),
    h(
      'output#position',
      `Step ${count(index + 1)} of ${count(moments.length)}, at ${offset(moments[index])}`,
    ),
  );
}

function storyCard({moments, nodes}, index, offset) {
  const first = Math.max(0, index - MOMENTS_AROUND);
  const item = (moment, place) => {
    const keys = moment.step ? writesOf(moment.step, nodes).map(({key}) => key) : [];
    return h(
      'li',
      {key: first + place, 'aria-current': first + place === index},
      h('button.plain', {onclick: () => goTo(first + place)}, offset(moment)),
      h(
        'div',
        moment.events.map(event => h('div', eventLine(event))),
        keys.length > 0 && h('div', muted(`New: ${[...new Set(keys)].join(', ')}`)),
        moment.step?.cut && h('div', 'The server recorded no further steps.'),
        !keys.length && !moment.events.length && muted('The tree moved on'),
      ),
    );
  };
  return h(
    'section#story.card.panel',
    h('div.panel-head', h('h2', 'Up to this step, latest first')),
    h(
      'ol.scroll',
      moments
        .slice(first, index + 1)
        .map(item)
        .reverse(),
    ),
  );
}

export function content({story}, route) {
  const {run, events, moments, nodes} = story;
  if (!moments.length) return [summary(story), note('The history has no events of this run.')];
  const index =
    Math.max(Math.min(dragged ?? (parseInt(route.step) || Infinity), moments.length), 1) - 1;
  const offset = ({time}) => span(secondsBetween(run.queueTime ?? run.startTime, time));
  const pick = time =>
    goTo(
      Math.max(
        0,
        moments.findLastIndex(moment => Date.parse(moment.time) <= time),
      ),
    );
  const {stateOf, entries} = stateAt(run, moments, index, nodes);
  const selected = nodes[Number(route.node)];
  return [
    summary(story),
    h(
      'section#time.card',
      {'aria-label': 'Timeline'},
      timeline(run, events, moments[index].time, pick),
      slider(story, index, offset),
      events.length >= MOST_EVENTS &&
        note(`Only its first ${count(events.length)} events are shown.`),
    ),
    nodes.length
      ? diagram.show(nodes, stateOf, selected)
      : h(
          'p#canvas.card.empty',
          run.revision
            ? 'The server does not keep this revision’s tree.'
            : 'The run has not begun.',
        ),
    h(
      'aside',
      selected && inspector(selected, nodes, entries),
      valuesCard(entries, nodes, route.key, 'The run had read and written nothing.'),
      storyCard(story, index, offset),
    ),
  ];
}
