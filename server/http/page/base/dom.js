// Describes elements, and makes the page match. Strings become text nodes, so no one's text is ever
// read as markup.

const SVG = 'http://www.w3.org/2000/svg';
// What the user can change, so that its attribute does not say how it stands.
const LIVE = ['value', 'checked'];

const described = new WeakMap();

class Description {
  constructor(tag, properties, children) {
    Object.assign(this, {tag, properties, children});
  }
}

const present = children => children.flat(Infinity).filter(child => child || child === 0);

// `name` is such as "a", "p.empty" or "section#why.card". The properties may be left out. An element
// with a `key` or an ID stays the same element wherever it moves among its siblings. A child that
// is a Node is left to its owner.
export function h(name, ...children) {
  const properties = children[0]?.constructor === Object ? {...children.shift()} : {};
  const [head, ...classes] = name.split('.');
  const [tag, id] = head.split('#');
  properties.id ??= id;
  properties.class = [...classes, properties.class].filter(Boolean).join(' ') || undefined;
  return new Description(tag, properties, children);
}

function identity(child) {
  if (child instanceof Node) return child;
  if (!(child instanceof Description)) return '#text';
  return `${child.tag} ${child.properties.key ?? child.properties.id ?? ''}`;
}

function setProperty(element, name, value) {
  if (name.startsWith('on')) {
    element[name] = value;
  } else if (name === 'style') {
    element.style.cssText = value ?? ''; // The content security policy forbids the attribute.
  } else if (value === undefined || (value === false && !name.startsWith('aria-'))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value);
  }
}

function patch(node, child) {
  const before = described.get(node)?.properties ?? {};
  described.set(node, child);
  if (!(child instanceof Description)) {
    if (node.data !== String(child)) node.data = child;
    return node;
  }
  const {properties} = child;
  for (const name of Object.keys({...before, ...properties})) {
    const plain = name !== 'key' && !LIVE.includes(name);
    if (plain && properties[name] !== before[name]) setProperty(node, name, properties[name]);
  }
  render(node, child.children);
  for (const name of LIVE) {
    if (name in properties && node[name] !== properties[name]) node[name] = properties[name];
  }
  return node;
}

function create(child, parent) {
  if (!(child instanceof Description)) return new Text();
  const namespace = child.tag === 'svg' ? SVG : parent.namespaceURI;
  return document.createElementNS(namespace, child.tag);
}

// Gives `parent` these children, touching only what differs, so that focus and selection survive.
export function render(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, node => identity(described.get(node) ?? node));
  const nodes = present(children).map(child => {
    const old = spare.get(identity(child))?.shift();
    return child instanceof Node ? child : patch(old ?? create(child, parent), child);
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // To move an element takes the focus from it, so the others move around that one.
    if (node === next || (node.parentNode === parent && node.contains(document.activeElement))) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

let drawPage;
let frame;

export const setPage = draw => void (drawPage = draw);

// Draws the page again before the next frame.
export function redraw() {
  frame ??= requestAnimationFrame(() => {
    frame = undefined;
    drawPage();
  });
}
