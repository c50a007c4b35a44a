// The tables beside a tree's diagram.

import {html, table} from './dom.js';
import {ago, badge, between, causeText, cut, json, muted, span, words} from './words.js';

const MOST_KEYS = 1000;

function blackboard({blackboard, structure}) {
  if (!blackboard) return html('p', {class: 'empty'}, 'It holds a value that JSON cannot show.');
  // What has expired may be why the tree is held.
  const entries = [...blackboard.entries ?? []].sort((a, b) => !!b.expired - !!a.expired);
  const rows = entries.slice(0, MOST_KEYS).map(entry => {
    const scope = structure.nodes[entry.subtreeNodeId];
    const own = !scope && !entry.expired ? blackboard.values[entry.key] : undefined;
    const value = 'value' in entry ? entry.value : own;
    return [
      [scope && muted(`${scope.name || scope.attributes?.ID || scope.type} / `), entry.key,
        html('small', {}, entry.writer)],
      html('code', {title: json(value, 2000)}, json(value, 56)),
      [entry.age && span(parseFloat(entry.age)), entry.expired && html('div', {}, badge('EXPIRED')),
        entry.expiresIn && html('small', {}, `${span(parseFloat(entry.expiresIn))}\u00a0left`)],
    ];
  });
  if (entries.length > MOST_KEYS) rows.push([muted(`and ${entries.length - MOST_KEYS} more`)]);
  return table(['Key and writer', 'Value', 'Age'], rows, 'Nothing has been written.');
}

function executors({executors, now}) {
  const rows = (executors.executors ?? []).map(executor => {
    const leaves = (executor.offers ?? []).map(offer => offer.leaf).join(', ');
    return [
      [executor.executorId, html('small', {title: leaves}, cut(leaves, 56))],
      badge(executor.lost ? 'LOST' : executor.connected ? 'CONNECTED' : 'DISCONNECTED'),
      ago(executor.lastHeardTime, now),
    ];
  });
  return table(['Executor and leaves', 'State', 'Heard'], rows, 'No executor serves this tree.');
}

function events({tree, now}) {
  const rows = [...tree.events ?? []].reverse().map(event => [
    [html('strong', {}, words(event.kind)), ' ', event.resource ?? event.node ?? event.runId, ' ',
      event.status && badge(event.status), html('small', {}, event.message)],
    ago(event.time, now),
  ]);
  return table(['Event', 'When'], rows, 'None since the server started.');
}

function runs({runs, now}) {
  const rows = (runs.runs ?? []).map(run => [
    [run.runId, html('small', {}, causeText(run))],
    badge(run.state),
    run.startTime && [ago(run.startTime, now),
      run.endTime && html('small', {}, `took ${between(run.startTime, run.endTime)}`)],
  ]);
  return table(['Run', 'Outcome', 'Began'], rows, 'No run yet.');
}

export function panels(data) {
  return Object.entries({blackboard, executors, events, runs}).map(([name, content]) =>
    html('section', {id: name, class: 'card'}, html('h2', {}, words(name.toUpperCase())),
        html('div', {class: 'scroll', tabindex: 0}, content(data))));
}
