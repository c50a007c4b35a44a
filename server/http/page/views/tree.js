// One tree: first why it is doing what it does, then the diagram and the panels.

import {resolveButton, resumeButton, treeActions} from '../actions/buttons.js';
import {ask, get, ifMissing} from '../base/api.js';
import {h} from '../base/dom.js';
import {actionText, haltLine, mayBeMoving, stillnessLine, waitLine} from '../base/reasons.js';
import {link} from '../base/route.js';
import {ago, cut, json, labelsOf, muted, runLink, toneOf, treeBadge} from '../base/words.js';
import {Diagram} from '../diagram/diagram.js';
import {STATUSES, ancestors, linkNodes} from '../diagram/nodes.js';
import {breakpointButton, debugButtons, hasBreakpoint} from '../parts/debugger.js';
import {inspector, selectNode} from '../parts/inspector.js';
import {panelCard, panelFeed} from '../parts/tree_panels.js';
import {isOpen, valuesCard} from '../parts/values.js';

const FOLLOW_AFTER_MS = 800;

const diagram = new Diagram(FOLLOW_AFTER_MS, selectNode);
let structure = {};

export const title = route => route.tree;
export const layout = 'workbench';

async function loadStructure(id, fleet) {
  const nodes = [];
  for (let first; ;) {
    const {source, tree} = await get('nodes', {id, first: nodes.length});
    if (source !== (first ??= source)) return loadStructure(id, fleet); // Replaced meanwhile.
    nodes.push(...(tree.nodes ?? []));
    if (nodes.length >= (tree.nodeCount ?? 0)) return {id, fleet, source, nodes: linkNodes(nodes)};
  }
}

async function loadTree({tree: id, fleet}, earlier) {
  for (;;) {
    const data = await get('tree', {id, seen: earlier?.digest});
    if (!data.tree) return earlier;
    if (data.tree.unloaded) return {...data, nodes: []};
    const fits =
      structure.id === id && structure.fleet === fleet && structure.source === data.source;
    if (fits) return {...data, nodes: structure.nodes};
    structure = await loadStructure(id, fleet);
  }
}

async function loadEntries(treeId, keys) {
  const reply = await ask('GetBlackboard', {treeId, keys}).catch(ifMissing({}));
  if (!reply) return [{key: '', value: 'The blackboard has a value that JSON cannot hold.'}];
  return (reply.entries ?? []).map(entry => ({value: reply.values?.[entry.key], ...entry}));
}

async function loadValues({tree}) {
  const entries = await loadEntries(tree);
  for (const entry of entries.filter(entry => entry.tooLarge && isOpen(entry))) {
    const alone = await loadEntries(tree, [entry.key]);
    entry.value = alone.find(other => other.subtreeNodeId === entry.subtreeNodeId)?.value;
  }
  return entries;
}

export const feeds = {
  state: {period: 120, load: loadTree},
  entries: {period: 200, slow: true, load: loadValues},
  panel: panelFeed,
};

function nodeStates({tree, statuses}) {
  const {haltedNodes = [], running = [], waitingFor = []} = tree;
  const halts = new Map(haltedNodes.map(({nodeId = 0, reason}) => [nodeId, reason]));
  // To the engine a held action is RUNNING, though the robot stands still.
  const overrides = new Map([
    ...running.filter(({state}) => state === 'PENDING').map(({nodeId}) => [nodeId, 'PENDING']),
    ...waitingFor.map(({nodeId}) => [nodeId, 'WAITING']),
  ]);
  return id => {
    const status = overrides.get(id) ?? STATUSES[statuses[id]];
    return {
      status: halts.has(id) && status === 'IDLE' ? 'HALTED' : status,
      why: halts.get(id),
      breakpoint: hasBreakpoint(tree, id),
    };
  };
}

function remedy(treeId, {kind, holdId, executionId}) {
  if (kind === 'PAUSE') return resumeButton(holdId, treeId);
  return ['DECISION', 'HALT_CONFIRMATION'].includes(kind) && resolveButton(treeId, executionId);
}

// The names on the way to a node, whose beginning may be out of view.
function trail(node) {
  const named = node ? ancestors(node).filter(above => above.title !== above.about.type) : [];
  return named.length > 0 && muted(` in ${named.map(above => above.title).join(' › ')}`);
}

function reasons({tree, run, nodes}) {
  const {treeId, waitingFor = [], running = [], haltedNodes = []} = tree;
  const explained = new Set(waitingFor.map(wait => wait.nodeId));
  const lines = [
    ...waitingFor.map(wait => [
      waitLine(wait),
      trail(nodes[wait.nodeId]),
      ' ',
      remedy(treeId, wait),
    ]),
    ...running
      .filter(({nodeId}) => !explained.has(nodeId))
      .map(execution => [
        h('strong', actionText(execution)),
        execution.executor && ` on executor ${execution.executor} `,
        execution.progress && h('code', cut(json(execution.progress), 120)),
        trail(nodes[execution.nodeId]),
      ]),
  ];
  if (waitingFor.length) return lines;
  const halts = haltedNodes.slice(-2).reverse().map(haltLine);
  if (lines.length) return [...lines, ...halts];
  if (tree.state !== 'ACTIVE')
    return [['No run is in progress. ', stillnessLine(tree, run)], ...halts];
  const place = diagram
    .runningTips()
    .slice(0, 3)
    .map(node => node.title)
    .join(', ');
  return [stillnessLine(tree, run), `No action is running${place && `: the tree is in ${place}`}.`];
}

function facts(tree) {
  return h(
    'div.facts',
    [
      tree.runId && ['Run ', runLink(tree.treeId, tree.runId)],
      tree.queuedRunIds && `${tree.queuedRunIds.length} queued`,
      tree.resources && `Holds ${tree.resources.join(', ')}`,
      !tree.unloaded && `${tree.mainTree ? `${tree.mainTree}, ` : ''}${tree.nodeCount ?? 0} nodes`,
      tree.revision && `Revision ${tree.revision}`,
      tree.pendingRevision && `${tree.pendingRevision} after this run`,
      tree.lastTickTime && ['Last tick ', ago(tree.lastTickTime)],
      tree.labels &&
        labelsOf(tree).map(selector => h('a.label', {href: link({selector})}, selector)),
    ].map(fact => fact && h('span', fact)),
  );
}

function summary(state) {
  const {tree} = state;
  return h(
    'section#why.card.summary',
    {
      class: mayBeMoving(tree.waitingFor?.[0]) ? 'bad' : toneOf(tree.state),
      'aria-label': 'What the tree is doing',
    },
    h(
      'div.toolbar',
      h('h1', tree.treeId),
      treeBadge(tree),
      h('span#debug.buttons', debugButtons(tree)),
      treeActions(tree),
    ),
    facts(tree),
    h(
      'ul',
      reasons(state).map(line => line && h('li', line)),
    ),
  );
}

export function content({state, entries, panel}, route) {
  const {tree, nodes} = state;
  const selected = nodes[Number(route.node)];
  const picture = nodes.length > 0 && diagram.show(nodes, nodeStates(state), selected);
  return [
    summary(state),
    picture,
    h(
      'aside',
      selected && inspector(selected, nodes, entries, breakpointButton(tree, selected.id)),
      valuesCard(entries, nodes, route.key),
      panelCard(tree, panel, route),
    ),
  ];
}
