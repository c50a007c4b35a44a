// What the console can do. An action has:
//   verb, method   its name for people, and in the API
//   effect         what it does, in a sentence or two
//   plan()         the choices, usually one. Each is {label, calls, warning, vouch}, and a call is
//                  {request, treeIds, detail}: what to send, and what that touches
//   nothing        what to say if there is no call to make
//   fields         optional: what it asks for, beside a reason
//   request(form)  optional: what those add to each request. It throws for a bad value
//   stops          whether robots must confirm it
//   needsReason, dangerous

import {ask, listAll} from '../base/api.js';
import {h} from '../base/dom.js';
import {counted} from '../base/words.js';
import {findTreeIds} from './scope.js';

const NO_TREE = 'No tree matches.';

// One call by selector where that says the same, and else one for each tree.
async function callsFor(scope) {
  const treeIds = await scope.treeIds();
  if (scope.selector) return [{request: {selector: scope.selector}, treeIds}];
  return treeIds.map(treeId => ({request: {treeId}, treeIds: [treeId]}));
}

const field = (label, control, hint) => h('label', label, control, hint && h('small', hint));

export function pause(scope) {
  const holdId = `console-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
  const later = scope.selector === '*' ? 'every tree' : `any tree with ${scope.selector}`;
  return {
    verb: 'Pause',
    method: 'Pause',
    stops: true,
    needsReason: true,
    nothing: NO_TREE,
    effect: 'Actions are halted and timers freeze. Each tree keeps its place until Resume.',
    plan: async () => [
      {
        calls: await callsFor(scope),
        warning: scope.selector && `It also holds ${later} that is loaded later.`,
      },
    ],
    request: () => ({holdId, wait: '0s'}),
  };
}

export const halt = scope => ({
  verb: 'Halt',
  method: 'Halt',
  stops: true,
  dangerous: true,
  nothing: NO_TREE,
  effect: 'The current run ends and queued orders are cancelled. This cannot be undone.',
  plan: async () => [{calls: await callsFor(scope)}],
  request: () => ({wait: '0s'}),
});

async function callToLift({holdId, treeId, selector, keptTreeIds = []}) {
  const treeIds = treeId ? [treeId] : [...(await findTreeIds({selector})), ...keptTreeIds];
  return {request: {holdId, treeId, selector}, treeIds};
}

// To lift, of one pause, the parts that cover a tree of `chosen`, or else all.
async function choiceToLift([holdId, parts], chosen) {
  const isChosen = treeId => !chosen || chosen.has(treeId);
  const calls = (await Promise.all(parts.map(callToLift))).filter(
    ({treeIds}) => !chosen || treeIds.some(isChosen),
  );
  const treeIds = [...new Set(calls.flatMap(call => call.treeIds))];
  const others = treeIds.filter(treeId => !isChosen(treeId)).length;
  const [{reason = '', actor}] = parts;
  return {
    label: `${reason} (${holdId}${actor ? `, by ${actor}` : ''})`,
    calls: calls.length === parts.length ? [{request: {holdId}, treeIds}] : calls,
    warning:
      others > 0 &&
      `This pause was set by labels, so lifting it also frees ${counted(others, 'other tree')}.`,
  };
}

// Either may be left out: the pauses that cover `scope`, or the one called `holdId`.
export const resume = (scope, holdId) => ({
  verb: 'Resume',
  method: 'Resume',
  nothing: 'No pause covers this.',
  effect: 'Lifts one pause. Robots that nothing else holds start to move.',
  async plan() {
    const chosen = scope && new Set(await scope.treeIds());
    const {holds = []} = await ask('ListHolds');
    const wanted = holds.filter(hold => !holdId || hold.holdId === holdId);
    const pauses = [...Map.groupBy(wanted, hold => hold.holdId)];
    return Promise.all(pauses.map(pause => choiceToLift(pause, chosen)));
  },
});

const OUTCOMES = [
  ['RETRY', 'Start it again'],
  ['SUCCEEDED', 'It succeeded'],
  ['FAILED', 'It failed'],
];

// With no `executionId`, it takes the decisions alone: a halt is vouched for robot by robot.
export const resolve = (scope, executionId) => ({
  verb: 'Resolve',
  method: 'Resolve',
  nothing: 'Nothing here waits for a decision.',
  effect: 'Says what became of an action that was cut short. The tree then goes on.',
  async plan() {
    const isWanted = ({kind, executionId: id}) =>
      executionId
        ? id === executionId && ['DECISION', 'HALT_CONFIRMATION'].includes(kind)
        : kind === 'DECISION';
    const waits = (await scope.trees()).flatMap(({treeId, waitingFor = []}) =>
      waitingFor.filter(isWanted).map(wait => ({treeId, ...wait})),
    );
    return [
      {
        calls: waits.map(({treeId, executionId, node}) => ({
          request: {treeId, executionId},
          treeIds: [treeId],
          detail: node,
        })),
        vouch:
          waits.some(({kind}) => kind !== 'DECISION') && 'I have checked that the robot is still',
      },
    ];
  },
  fields: [
    h(
      'fieldset',
      h('legend', 'Outcome'),
      OUTCOMES.map(([value, text]) =>
        h(
          'label.option',
          h('input', {type: 'radio', name: 'outcome', required: true, value}),
          text,
        ),
      ),
    ),
    field(
      'Outputs',
      h('input', {name: 'outputs', placeholder: '{"port": 1}'}),
      'Optional: what it would have given, as a JSON object.',
    ),
  ],
  request: form => ({
    outcome: form.get('outcome'),
    outputs: form.get('outputs').trim() ? parseJson(form.get('outputs')) : undefined,
  }),
});

export const release = (scope, resource) => ({
  verb: 'Release',
  method: 'Release',
  nothing: 'No resource is kept here.',
  effect: 'Gives up a resource that was kept after a failure or a halt. The next robot may enter.',
  async plan() {
    const chosen = new Set(await scope.treeIds());
    const calls = (await listAll('ListResources', 'resources'))
      .filter(({name}) => !resource || name === resource)
      .flatMap(({name, holders = []}) =>
        holders
          .filter(claim => claim.kept && chosen.has(claim.treeId))
          .map(({treeId}) => ({
            request: {resource: name, treeId},
            treeIds: [treeId],
            detail: name,
          })),
      );
    return [{calls, vouch: 'I have checked that the robot has left it'}];
  },
});

export const cancel = (scope, runId) => ({
  verb: 'Cancel orders of',
  method: 'Halt',
  stops: true,
  dangerous: true,
  nothing: 'No order is queued here.',
  effect:
    'They leave the queue, and the current run goes on. One that has begun meanwhile is halted.',
  // From the back of each queue, so that none of them is ever next.
  plan: async () => [
    {
      calls: (await scope.trees()).flatMap(({treeId, queuedRunIds = []}) =>
        queuedRunIds
          .filter(id => !runId || id === runId)
          .reverse()
          .map(id => ({request: {treeId, runId: id}, treeIds: [treeId], detail: id})),
      ),
    },
  ],
  request: () => ({wait: '0s'}),
});

function parseJson(text) {
  const exact = (key, value) => {
    if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw new RangeError('That number is too large to keep exactly. Send it as text, in quotes.');
  };
  try {
    return JSON.parse(text, exact);
  } catch (error) {
    if (error instanceof RangeError) throw error;
    throw new Error(`${text} is not JSON. Put text in double quotes, as in "dock 4".`);
  }
}

export const setValue = scope => ({
  verb: 'Set a value in',
  method: 'SetBlackboard',
  nothing: NO_TREE,
  effect: 'Writes to the root blackboard. A tree that reads the key acts on it at once.',
  plan: async () => [{calls: await callsFor(scope)}],
  fields: [
    field('Key', h('input', {name: 'key', required: true, autocapitalize: 'off'})),
    field(
      'Value',
      h('input', {name: 'value', required: true, autocapitalize: 'off'}),
      'As JSON: true, 42, "dock 4" or {"x": 1}.',
    ),
    field(
      'Expires after',
      h('input', {name: 'ttl', type: 'number', min: 0.001, step: 0.001}),
      'Seconds. If empty it never does, even where it takes the place of a sensor’s reading.',
    ),
  ],
  request: form => ({
    values: {[form.get('key').trim()]: parseJson(form.get('value'))},
    ttl: form.get('ttl') ? `${Number(form.get('ttl'))}s` : undefined,
    // The history records a write only if it has a reason.
    reason: form.get('reason').trim() || 'set in the console',
  }),
});
