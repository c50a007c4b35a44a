// One tree: first why it is doing what it does, then the diagram and the panels.

import {get} from './api.js';
import {Diagram} from './diagram.js';
import {byId, html, update} from './dom.js';
import {panels} from './panels.js';
import {
  actionText, ago, json, labelLinks, muted, stillnessLine, treeBadge, waitLine,
} from './words.js';

export const PERIOD_MS = 400;

const diagram = new Diagram();
let structure = {};
let shown;

async function loadStructure(id) {
  const found = {id, nodes: []};
  for (;;) {
    const {source, tree} = await get('nodes', {id, first: found.nodes.length});
    if (source !== (found.source ??= source)) return loadStructure(id);  // Replaced meanwhile.
    found.nodes.push(...tree.nodes ?? []);
    if (found.nodes.length >= (tree.nodeCount ?? 0)) return found;
  }
}

export async function load({tree: id}) {
  for (;;) {
    const data = await get('tree', {id});
    if (data.tree.unloaded) return {...data, structure: {nodes: []}};
    if (structure.id === id && structure.source === data.source) return {...data, structure};
    structure = await loadStructure(id);
  }
}

function actionLine(execution) {
  return [html('strong', {}, actionText(execution)),
    execution.executor && ` on executor ${execution.executor} `,
    execution.progress && html('code', {}, json(execution.progress, 120))];
}

function reasons(data) {
  const {tree, now} = data;
  const waits = tree.waitingFor ?? [];
  const explained = new Set(waits.map(wait => wait.nodeId));
  const lines = [
    ...waits.map(wait => waitLine(wait, now)),
    ...(tree.running ?? []).filter(({nodeId}) => !explained.has(nodeId)).map(actionLine),
  ];
  if (lines.length) return lines;
  const stillness = stillnessLine(tree, data.runs.runs?.find(run => run.startTime), now);
  if (tree.state !== 'ACTIVE') return [['No run is in progress. ', stillness]];
  const place = diagram.runningTips().slice(0, 3).map(node => node.title).join(', ');
  return [stillness, `No action is running${place && `: the tree is in ${place}`}.`];
}

function summary(data) {
  const {tree, now} = data;
  const facts = [
    tree.runId && `Run ${tree.runId}`,
    tree.queuedRunIds && `${tree.queuedRunIds.length} queued`,
    tree.resources && `Holds ${tree.resources.join(', ')}`,
    !tree.unloaded && `${tree.mainTree ? `${tree.mainTree}, ` : ''}${tree.nodeCount} nodes`,
    tree.revision && `Revision ${tree.revision}`,
    tree.pendingRevision && `${tree.pendingRevision} after this run`,
    tree.lastTickTime && ['Last tick ', ago(tree.lastTickTime, now)],
  ];
  return [
    html('div', {class: 'heading'}, html('h1', {}, tree.treeId), treeBadge(tree),
        facts.map(fact => fact && muted(fact)), html('span', {}, labelLinks(tree.labels))),
    html('ul', {}, reasons(data).map(line => line && html('li', {}, line)),
        !tree.unloaded && html('li', {}, html('small', {}, diagram.trail()))),
  ];
}

export function render(data) {
  byId('canvas').hidden = !!data.tree.unloaded;
  if (!data.tree.unloaded) {
    if (shown !== data.structure) diagram.load(data.structure.nodes);
    shown = data.structure;
    diagram.show(data.statuses, data.tree);
  }
  byId('why').className = `card ${data.tree.state.toLowerCase()}`;
  update(byId('why'), summary(data));
  update(byId('panels'), panels(data));
}
