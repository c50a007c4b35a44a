// Parts that several views have.

import {mayAct} from './api.js';
import {h} from './dom.js';
import {amend, currentRoute, filterLink} from './route.js';
import {count, muted} from './words.js';

// Each row is {key, cells, class}. On a narrow screen its cells stack, each under its heading.
export function table(headings, rows, whenEmpty) {
  if (!rows.length) return h('p.empty', whenEmpty);
  return h(
    'table',
    {onkeydown: moveBetweenRows},
    h(
      'thead',
      h(
        'tr',
        headings.map(text => h('th', {scope: 'col'}, text)),
      ),
    ),
    h(
      'tbody',
      rows.map(({cells, ...properties}) =>
        h(
          'tr',
          properties,
          cells.map((cell, column) => h('td', {'data-heading': headings[column]}, cell)),
        ),
      ),
    ),
  );
}

function moveBetweenRows(event) {
  const side = {ArrowDown: 'nextElementSibling', ArrowUp: 'previousElementSibling'}[event.key];
  const target = side && event.target.closest('tr')?.[side]?.querySelector('a, button, summary');
  if (!target) return;
  event.preventDefault();
  target.focus();
}

export const listCard = (id, ...content) => h('div.card.list', {id}, content);

export const heading = (title, ...controls) => h('div.toolbar', h('h1', title), controls);

export const note = (...text) => h('p.note', text);

// It is left out for someone who may only look.
export const actionButton = (label, onclick, properties) =>
  mayAct() && h('button', {key: label, type: 'button', onclick, ...properties}, label);

// These two are bound to the field `name` of the address.
export function textFilter(label, name, placeholder) {
  return h(
    'label',
    {key: name},
    label,
    h('input', {
      id: name,
      type: 'search',
      placeholder,
      autocomplete: 'off',
      autocapitalize: 'off',
      spellcheck: 'false',
      value: currentRoute()[name] ?? '',
      oninput: ({target}) => amend({[name]: target.value}),
    }),
  );
}

export function choiceFilter(label, name, choices, chosen = currentRoute()[name] ?? '') {
  return h(
    'label',
    {key: name},
    label,
    h(
      'select',
      {id: name, value: chosen, onchange: ({target}) => amend({[name]: target.value})},
      choices.map(([value, text]) => h('option', {key: value, value}, text)),
    ),
  );
}

export function firstFew(lines, most) {
  const more = lines.length - most;
  return [
    lines.slice(0, most).map(line => h('div', line)),
    more > 0 && h('div', muted(`and ${count(more)} more`)),
  ];
}

// A step that leads nowhere stays a link, so that it keeps the focus.
function pageStep(text, change) {
  return h(
    'a.chip',
    {
      key: text,
      href: filterLink(change ?? currentRoute()),
      'aria-disabled': !change,
      onclick: () => Boolean(change),
    },
    text,
  );
}

export function pager({total, offset, pageSize}) {
  const last = Math.floor((total - 1) / pageSize) * pageSize;
  const step = (text, to, leads) => pageStep(text, leads ? {offset: to} : undefined);
  return (
    total > pageSize &&
    h(
      'nav.pager',
      {'aria-label': 'Pages'},
      step('First', 0, offset > 0),
      step('Previous', offset - pageSize, offset > 0),
      h(
        'span',
        `${count(offset + 1)}–${count(Math.min(offset + pageSize, total))} of ${count(total)}`,
      ),
      step('Next', offset + pageSize, offset < last),
      step('Last', last, offset < last),
    )
  );
}

const pageBefore = new Map();

// For a list that the API pages by token.
export function tokenPager(next) {
  const {page = ''} = currentRoute();
  if (next && next !== page) pageBefore.set(next, page);
  return (
    (page || next) &&
    h(
      'nav.pager',
      {'aria-label': 'Pages'},
      pageStep('First', page ? {} : undefined),
      pageStep('Previous', page ? {page: pageBefore.get(page)} : undefined),
      pageStep('Next', next ? {page: next} : undefined),
    )
  );
}
