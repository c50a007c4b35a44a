// What stands around every view: where you are, who you are, and whether the data is fresh.

import {forgetToken, hasToken, session, setToken} from './base/api.js';
import {h} from './base/dom.js';
import {link} from './base/route.js';
import {age} from './base/words.js';
import {SECTIONS, sectionOf} from './views/index.js';

// So that a section opens with the filters that it was left with.
const lastRoutes = new Map();

function sectionLinks(route) {
  const current = sectionOf(route);
  if (!route.tree) lastRoutes.set(`${route.fleet} ${current}`, route);
  return Object.entries(SECTIONS).map(([name, {title}]) =>
    h(
      'a',
      {
        href: link(
          lastRoutes.get(`${route.fleet} ${name}`) ?? {view: name === 'fleet' ? '' : name},
        ),
        'aria-current': name === current && 'page',
      },
      title(),
    ),
  );
}

function fleetChooser(route, fleets = []) {
  const chosen = route.fleet ?? 'default';
  const names = [...new Set([chosen, ...fleets.map(({name}) => name)])].sort();
  return (
    names.length > 1 &&
    h(
      'label',
      'Fleet ',
      h(
        'select#fleet',
        {
          value: chosen,
          onchange: ({target}) => location.assign(link({view: route.view, fleet: target.value})),
        },
        names.map(name => h('option', {key: name, value: name}, name)),
      ),
    )
  );
}

function signOut() {
  forgetToken();
  location.reload(); // So that nothing which the token could read stays in the tab.
}

function account() {
  const limit = !session.actions
    ? 'Start the server with --http-actions to act from here'
    : !session.controller && "A controller's token is needed to act";
  return [
    limit && h('span#read-only.muted', {title: limit}, 'Read-only'),
    hasToken() && [
      h('span#who', session.name),
      h('button#sign-out', {onclick: signOut}, 'Sign out'),
    ],
  ];
}

export function header(route, {fleets, live, signedIn}) {
  return h(
    'header',
    h('a.brand', {href: link({})}, h('img', {src: 'icon.svg', alt: ''}), 'Grove'),
    signedIn && [
      h('nav#sections', {'aria-label': 'Sections'}, sectionLinks(route)),
      h(
        'div.account',
        fleetChooser(route, fleets),
        account(),
        h('span#pulse', live ? '● Live' : '○ Not live'),
      ),
    ],
  );
}

export const problemBar = text => text && h('p#problem', {role: 'alert'}, text);

// For the feeds that have failed or are overdue.
export function staleText(feeds) {
  const failure = feeds.find(feed => feed.failure)?.failure;
  const oldest = Math.min(...feeds.map(feed => feed.answeredAt));
  const known = feeds.some(feed => feed.data !== undefined);
  return (
    `Not live: the server ${failure ? `does not answer (${failure.message})` : 'has not answered'}.` +
    (known ? ` What you see is ${age((Date.now() - oldest) / 1000)} old.` : '')
  );
}

export function signIn(onToken) {
  const onsubmit = event => {
    event.preventDefault();
    setToken(event.target.elements.token.value.trim());
    event.target.reset();
    onToken();
  };
  return h(
    'form#sign-in.card',
    {onsubmit},
    h('h1', 'This server needs a token'),
    h(
      'p',
      "Give a viewer's or a controller's. It is kept in this tab until you sign out or close it.",
    ),
    h(
      'label',
      'Token',
      h('input#token', {
        type: 'password',
        autocomplete: 'off',
        pattern: '\\s*[!-~]+\\s*',
        required: true,
        autofocus: true,
      }),
    ),
    h('button.primary', 'Sign in'),
  );
}
