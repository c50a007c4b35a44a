// Lays a tree out from left to right, with its children in order from top to bottom.

export const NODE_HEIGHT = 36;
export const TEXT_INDENT = 26;

const ROW = NODE_HEIGHT + 8;
const GAP = 30;
const LEAST_LEAF_WIDTH = 150; // Room for why it was halted.
const PADDING = 16;
// Where a parent sits at most below its first child, so that a long list keeps it in sight.
const MOST_DROP = 6 * ROW;

const ruler = document.createElement('canvas').getContext('2d');

function measure(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

// Gives each node that shows an x, a y (of its middle) and a width. Returns those and their extent.
export function layOut(nodes) {
  const placed = [];
  let rows = 0;
  let width = 0;
  for (const node of nodes) node.placed = false;
  for (const pending = [nodes[0]]; pending.length;) {
    const node = pending.pop();
    node.placed = true;
    node.width ??= Math.max(
      node.about.custom ? LEAST_LEAF_WIDTH : 0,
      Math.ceil(
        TEXT_INDENT +
          PADDING +
          Math.max(measure(node.title, '600 13px'), measure(node.detail, '11px')),
      ),
    );
    node.x = node.parent ? node.parent.x + node.parent.width + GAP : 0;
    width = Math.max(width, node.x + node.width + (node.collapsed ? 40 : 0));
    placed.push(node);
    if (node.collapsed || !node.children.length) node.y = (rows++ + 0.5) * ROW;
    for (const child of node.collapsed ? [] : [...node.children].reverse()) pending.push(child);
  }
  for (const node of [...placed].reverse()) {
    if (node.collapsed || !node.children.length) continue;
    const first = node.children[0].y;
    node.y = first + Math.min((node.children.at(-1).y - first) / 2, MOST_DROP);
  }
  return {placed, width, height: rows * ROW};
}

export function edgePath({parent, x, y}) {
  const from = parent.x + parent.width;
  const bend = x - GAP / 2 + 3;
  const radius = Math.min(6, Math.abs(y - parent.y));
  const turn = y - Math.sign(y - parent.y) * radius;
  return `M${from} ${parent.y}H${bend}V${turn}Q${bend} ${y} ${bend + radius} ${y}H${x}`;
}
