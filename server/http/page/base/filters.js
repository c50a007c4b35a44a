// Reads the filters in the address as people type them, and turns them into requests.

import {serverNow} from './api.js';
import {h} from './dom.js';
import {amend, currentRoute, filterLink} from './route.js';
import {choiceFilter, textFilter} from './widgets.js';

const PERIODS = [
  ['900', 'Last 15 minutes'],
  ['3600', 'Last hour'],
  ['86400', 'Last day'],
  ['604800', 'Last week'],
  ['all', 'Any time'],
  ['between', 'Between…'],
];

const termsOf = (selector = '') =>
  selector
    .split(',')
    .map(term => term.trim())
    .filter(Boolean);

const isWhole = term => /^[^=*]*[^=*!\s]\s*=[^=*]+$/.test(term);

// The terms that are still being typed.
export const unfinishedTerms = route =>
  termsOf(route.selector).filter(term => term !== '*' && !isWhole(term));

export const selectorOf = route => termsOf(route.selector).filter(isWhole).join(',') || '*';

// "halt confirmation" names HALT_CONFIRMATION.
export const enumName = text => text?.trim().toUpperCase().replace(/[ -]/g, '_') || undefined;

// The same filters with this label too, in place of any other value of its key.
export function labelLink(label) {
  const key = label.slice(0, label.indexOf('=') + 1);
  const others = termsOf(currentRoute().selector).filter(t => isWhole(t) && !t.startsWith(key));
  return filterLink({selector: [...others, label].join(',')});
}

export const selectorFilter = () => textFilter('Labels', 'selector', 'site=north,kind=forklift');

export function selectorHint(route) {
  const [term] = unfinishedTerms(route);
  return (
    term &&
    h('p#hint.note', {role: 'status'}, `“${term}” is not applied yet: write a label as key=value.`)
  );
}

// The trees that a view of the history is about: the one in `of`, or else those with the labels.
export const targetOf = route => (route.of ? {treeId: route.of} : {selector: selectorOf(route)});

export const targetFilters = route => [
  textFilter('Tree', 'of', 'its whole ID'),
  !route.of && selectorFilter(),
];

export function periodOf({last, from, to}, usual) {
  const stamp = time => new Date(time).toJSON() ?? undefined;
  if (last === 'between') return {since: stamp(from), until: stamp(to)};
  return {since: stamp(serverNow() - 1000 * (last ?? usual))};
}

export function periodFilters(route, usual) {
  // A half-typed date has no value, so the address must not write this field back.
  const moment = (label, name) =>
    h(
      'label',
      {key: name},
      label,
      h('input', {
        id: name,
        type: 'datetime-local',
        ...(route[name] && {value: route[name]}),
        onchange: ({target}) => amend({[name]: target.value}),
      }),
    );
  return [
    choiceFilter('Time', 'last', PERIODS, route.last ?? usual),
    route.last === 'between' && [moment('From', 'from'), moment('To', 'to')],
  ];
}

export const fleetFilters = route => ({
  selector: selectorOf(route),
  // A keyboard and a program may spell one accented letter in two ways.
  search: route.search?.trim().normalize('NFC'),
  searchDecomposed: route.search?.trim().normalize('NFD'),
  state: enumName(route.state),
  reason: enumName(route.reason),
  revision: route.revision,
});
