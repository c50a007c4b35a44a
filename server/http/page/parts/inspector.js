// One node: where it is, and what its ports hold. It stands beside the diagram, and covers nothing.

import {h} from '../base/dom.js';
import {amend} from '../base/route.js';
import {table} from '../base/widgets.js';
import {badge, muted} from '../base/words.js';
import {ancestors} from '../diagram/nodes.js';
import {entryId, valueOf} from './values.js';

export const selectNode = node => amend({node});

const placeOf = ({about}) => `${about.file}:${about.line}`;

function portRows({about: {attributes = {}, bindings = [], declared}}, nodes, entries) {
  const byId = new Map(entries.map(entry => [entryId(entry), entry]));
  const bound = binding => {
    const entry = byId.get(entryId(binding));
    const scope = nodes[binding.subtreeNodeId];
    return h(
      'div',
      muted(`${scope ? `${scope.title} / ` : ''}${binding.key} = `),
      entry ? valueOf(entry) : muted('no value'),
    );
  };
  // Any leaf could be fed under its own name, and most are not.
  const used = bindings.filter(
    binding => binding.port || declared === 'CONDITION' || byId.has(entryId(binding)),
  );
  const byPort = Map.groupBy(used, ({port = ''}) => port);
  const ports = new Set([...Object.keys(attributes), ...byPort.keys()]);
  return [...ports]
    .filter(port => port !== 'ID' && port !== 'name')
    .sort()
    .map(port => ({
      key: port,
      cells: [
        h('strong', port || 'Reads'),
        [attributes[port] && h('code', attributes[port]), byPort.get(port)?.map(bound)],
      ],
    }));
}

export function inspector(node, nodes, entries, ...buttons) {
  const {name, type} = node.about;
  const uses = ancestors(node)
    .filter(above => above.about.type === 'SubTree')
    .map(use =>
      h('div', 'In ', h('strong', use.about.name || use.title), `, the SubTree at ${placeOf(use)}`),
    );
  return h(
    'section#node.card.panel',
    h(
      'div.panel-head',
      h('h2', name || type, ' ', badge(node.status)),
      buttons,
      h('button.small', {onclick: () => selectNode(), 'aria-label': 'Close'}, '✕'),
    ),
    h(
      'div.scroll',
      h(
        'div.about',
        node.why && h('div', h('strong', 'Halted: '), node.why),
        muted(`${type} at ${placeOf(node)}, node ${node.id}`),
        uses,
      ),
      table(['Port', 'Value'], portRows(node, nodes, entries), 'It has no ports.'),
    ),
  );
}
