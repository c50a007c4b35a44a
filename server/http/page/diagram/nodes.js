// A tree's nodes, linked to each other.

import {cut} from '../base/words.js';

// By the digits of v1.NodeStatus.
export const STATUSES = [undefined, 'IDLE', 'RUNNING', 'SUCCESS', 'FAILURE', 'SKIPPED'];

// From the API's nodes, whose parents come before their children.
export function linkNodes(described) {
  const nodes = [];
  for (const about of described) {
    const {ID: subtree, name, ...attributes} = about.attributes ?? {};
    const title = about.name || (about.type === 'SubTree' && subtree) || about.type;
    const ports = Object.entries(attributes)
      .sort()
      .map(([port, value]) => `${port}=${value}`);
    const node = {
      id: nodes.length,
      about,
      parent: nodes[about.parent],
      children: [],
      descendants: 0,
      title: cut(title, 32),
      detail: cut(
        [title !== about.type && about.type, ...ports].filter(Boolean).join(' '),
        Math.min(Math.max(title.length + 4, about.custom ? 30 : 20), 36),
      ),
    };
    node.parent?.children.push(node);
    nodes.push(node);
  }
  for (const node of nodes.slice(1).reverse()) node.parent.descendants += node.descendants + 1;
  return nodes;
}

// From the root down to the node's parent.
export function ancestors(node) {
  const found = [];
  for (let above = node.parent; above; above = above.parent) found.unshift(above);
  return found;
}

// By a path of child indexes such as "/2/0". Some nodes number their only child otherwise.
export const findByPath = (nodes, path) =>
  path
    .split('/')
    .filter(part => /^\d+$/.test(part))
    .reduce((node, index) => node?.children[index] ?? node?.children[0], nodes[0]);
