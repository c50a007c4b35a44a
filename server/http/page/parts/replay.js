// A run's events as moments, and the tree as it was at each.

import {findByPath} from '../diagram/nodes.js';
import {entryId} from './values.js';

// What happened at one time is one moment, with at most one STEP. Each is {time, step, events}.
export function momentsOf(events) {
  const moments = [];
  for (const event of events) {
    const isStep = event.kind === 'STEP';
    const last = moments.at(-1);
    if (last?.time !== event.time || (isStep && last.step))
      moments.push({time: event.time, events: []});
    if (isStep) {
      moments.at(-1).step = {...JSON.parse(event.step), changes: event.changes ?? {}};
    } else {
      moments.at(-1).events.push(event);
    }
  }
  return moments;
}

// What came from outside for a step, and then what its nodes wrote. With no `value`, a key is unset.
export function writesOf(step, nodes) {
  const scopeOf = path => (path ? (findByPath(nodes, path)?.id ?? path) : undefined);
  const given = (values = {}, path) =>
    Object.entries(values).map(([key, value]) => ({key, value, subtreeNodeId: scopeOf(path)}));
  return [
    ...(step.state?.entries ?? []).map(({scope, ...entry}) => ({
      ...entry,
      subtreeNodeId: scopeOf(scope),
    })),
    ...given(step.set),
    ...Object.entries(step.set_in ?? {}).flatMap(([path, values]) => given(values, path)),
    ...(step.expire ?? []).map(key => ({key, expired: true})),
    ...(step.changes.writes ?? []).map(({json, ...entry}) => ({
      ...entry,
      value: json && JSON.parse(json),
    })),
  ];
}

// After the moment `last`: {stateOf(nodeId), entries}, with what it changed marked.
export function stateAt(run, moments, last, nodes) {
  const statuses = new Map();
  const halts = new Map();
  const entries = new Map(
    Object.entries(run.inputs ?? {}).map(([key, value]) => [
      entryId({key}),
      {key, value, writer: 'input'},
    ]),
  );
  moments.slice(0, last + 1).forEach(({step, events}, index) => {
    step?.changes.nodeIds?.forEach((id, place) => statuses.set(id, step.changes.statuses[place]));
    for (const write of step ? writesOf(step, nodes) : []) {
      const id = entryId(write);
      entries.set(id, {...(write.expired && entries.get(id)), ...write, changed: index === last});
      if (write.value === undefined && !write.expired) entries.delete(id);
    }
    for (const {kind, nodeId, message} of events) {
      if (kind === 'HALT_SENT') halts.set(nodeId, message);
      if (kind === 'ACTION_STARTED') halts.delete(nodeId);
    }
  });
  const stateOf = id => {
    const status = statuses.get(id) ?? 'IDLE';
    const halted = halts.has(id) && ['IDLE', 'RUNNING'].includes(status);
    return halted ? {status: 'HALTED', why: halts.get(id)} : {status};
  };
  return {
    stateOf,
    entries: [...entries.values()].sort((a, b) => (entryId(a) < entryId(b) ? -1 : 1)),
  };
}
