// A run's actions and holds as bars against time.

import {serverNow} from '../base/api.js';
import {h} from '../base/dom.js';
import {SIGNS, count, span, toneOf, words} from '../base/words.js';

const TICKS = 4;

// Each lane is {name, bars}, and a bar is {from, to, state, text}. One that goes on has no `to`.
function lanesOf(events) {
  const lanes = new Map();
  const open = new Map();
  const begin = (id, lane, name, event, state, text) => {
    if (!lanes.has(lane)) lanes.set(lane, {name, bars: []});
    open.set(id, {from: Date.parse(event.time), state, text});
    lanes.get(lane).bars.push(open.get(id));
  };
  const change = (id, fields) => Object.assign(open.get(id) ?? {}, fields);
  const end = (id, event, fields) => {
    change(id, {to: Date.parse(event.lastTime ?? event.time), ...fields});
    open.delete(id);
  };
  for (const event of events) {
    const {executionId: id, message} = event;
    const repeats = event.count > 1 ? `${count(event.count)} times` : undefined;
    ({
      RUN_QUEUED: () => begin('queue', 'queue', 'In the queue', event, 'QUEUED'),
      RUN_STARTED: () => end('queue', event),
      ACTION_STARTED: () => begin(id, event.nodeId, event.node, event, 'RUNNING', repeats),
      ACTION_FINISHED: () => end(id, event, {state: event.status, text: message ?? repeats}),
      HALT_SENT: () => change(id, {state: 'HALTED', text: message}),
      HALT_CONFIRMED: () => end(id, event),
      INTERRUPTED: () => end(id, event, {state: 'HALTED', text: message}),
      RESOLVED: () => end(id, event),
      HELD() {
        end('hold', event);
        begin('hold', 'hold', 'Holds', event, 'HELD', message);
      },
      RELEASED: () => end('hold', event),
      RESOURCE_GRANTED: () =>
        begin(
          `has ${event.resource}`,
          `has ${event.resource}`,
          `Has ${event.resource}`,
          event,
          'RESERVED',
        ),
      RESOURCE_RELEASED: () => end(`has ${event.resource}`, event),
    })[event.kind]?.();
  }
  return [...lanes.values()];
}

// `now` is the time that the cursor stands at, and `onPick` gets the time that was clicked.
export function timeline(run, events, now, onPick) {
  const first = Date.parse(run.queueTime ?? run.startTime);
  const end = run.endTime ? Date.parse(run.endTime) : serverNow();
  const length = Math.max(end - first, Date.parse(events.at(-1)?.time) - first || 0, 1);
  const percent = milliseconds => `${(100 * milliseconds) / length}%`;
  const bar = ({from, to = Math.max(end, from), state, text}) =>
    h(
      'span.span',
      {
        class: toneOf(state),
        style: `left: ${percent(from - first)}; width: ${percent(to - from)}`,
        title: [words(state), span((to - from) / 1000), text].filter(Boolean).join(', '),
      },
      `${SIGNS[toneOf(state)]} ${text ?? span((to - from) / 1000)}`,
    );
  const onclick = event => {
    const {left, width} = event.currentTarget.getBoundingClientRect();
    onPick(first + (length * (event.clientX - left)) / width);
  };
  const cursor = h('span.cursor', {
    key: 'cursor',
    style: `left: ${percent(Date.parse(now) - first)}`,
  });
  const lanes = lanesOf(events);
  return h(
    'div#timeline',
    h(
      'div.lanes',
      lanes.map(({name, bars}) =>
        h(
          'div.lane',
          h('span.name', {title: name}, name),
          h('div.road', {onclick}, bars.map(bar), cursor),
        ),
      ),
      !lanes.length && h('p.empty', 'No action or hold is recorded.'),
    ),
    h(
      'div.lane.axis',
      h('span'),
      h(
        'div',
        Array.from({length: TICKS + 1}, (_, tick) =>
          h('span', span((length * tick) / TICKS / 1000)),
        ),
      ),
    ),
  );
}
