// Builds and updates elements. Strings become text nodes, so no one's text is ever read as markup.

export const byId = id => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = children => children.flat(Infinity).filter(child => child || child === 0);

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export function table(headings, rows, whenEmpty) {
  if (!rows.length) return html('p', {class: 'empty'}, whenEmpty);
  return html('table', {},
      html('thead', {}, html('tr', {}, headings.map(text => html('th', {scope: 'col'}, text)))),
      html('tbody', {},
          rows.map(cells => html('tr', {}, cells.map(cell => html('td', {}, cell))))));
}

// Gives `parent` these children, touching only what differs, so that focus and selection survive.
export function update(parent, ...children) {
  const wanted = present(children).map(child => child instanceof Node ? child : new Text(child));
  const current = [...parent.childNodes];
  current.slice(wanted.length).forEach(node => node.remove());
  wanted.forEach((node, index) =>
    current[index] ? morph(current[index], node) : parent.append(node));
}

export function morph(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old.nodeName !== wanted.nodeName || !(old instanceof Element)) return old.replaceWith(wanted);
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const {name, value} of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  update(old, [...wanted.childNodes]);
}
