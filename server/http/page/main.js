// Chooses the view, keeps its data fresh, and says so when it cannot.

import {closeDialog} from './actions/dialog.js';
import {ask, get, hasToken, session} from './base/api.js';
import {h, redraw, render, setPage} from './base/dom.js';
import {Feed} from './base/feed.js';
import {currentRoute} from './base/route.js';
import {header, problemBar, signIn, staleText} from './frame.js';
import {viewOf} from './views/index.js';

const CHECK_MS = 200;
const AGES_MS = 1000;

// It goes through the fleet's event loop, so a view that refreshes slowly is not long called live.
const pulse = new Feed({
  period: 400,
  load: async (route, earlier) => {
    const {storeHealthy} = await get('pulse');
    return earlier?.storeHealthy === storeHealthy ? earlier : {storeHealthy};
  },
});
const access = new Feed({
  period: 5000,
  load: async () => {
    Object.assign(session, await get('session'));
    return ask('ListFleets');
  },
});

// What is on show, and its feeds by name.
let shown = {feeds: {}};
// By address: how far the page was scrolled, and which link had the focus.
const places = new Map();
let placeToRestore;

const allFeeds = () => [pulse, access, ...Object.values(shown.feeds)];
const staleFeeds = () =>
  [pulse, ...Object.values(shown.feeds)].filter(feed => feed.failure || feed.overdue);

function viewContent() {
  const {view, route, feeds} = shown;
  const refusal = Object.values(feeds).find(feed => feed.refusal)?.refusal;
  const data = Object.fromEntries(Object.entries(feeds).map(([name, feed]) => [name, feed.data]));
  const loaded = Object.values(data).every(part => part !== undefined);
  const body = loaded
    ? view.content(data, route)
    : h('p#notice.card.empty', {role: 'status'}, refusal?.message ?? 'Loading…');
  return {
    loaded,
    main: h('main', {key: shown.subject, class: view.layout}, view.controls?.(route, data), body),
  };
}

function restorePlace({top, href}) {
  [...document.querySelectorAll('main a')].find(a => a.href === href)?.focus({preventScroll: true});
  scrollTo(0, top);
}

function draw() {
  const page = document.getElementById('page');
  const denied = access.refusal ?? (pulse.refusal?.status === 401 && pulse.refusal);
  if (denied) {
    allFeeds().forEach(feed => feed.stop());
    closeDialog();
    page.className = '';
    return render(
      page,
      header(shown.route, {}),
      problemBar(hasToken() && `Refused: ${denied.message}`),
      signIn(restart),
    );
  }
  const stale = staleFeeds();
  const {loaded, main} = viewContent();
  const diskFails = pulse.data?.storeHealthy === false;
  page.className = stale.length ? 'stale' : '';
  render(
    page,
    header(shown.route, {fleets: access.data?.fleets, live: !stale.length, signedIn: true}),
    problemBar(
      stale.length
        ? staleText(stale)
        : diskFails && 'The server cannot write to its store: nothing new starts.',
    ),
    main,
  );
  if (loaded && placeToRestore) restorePlace(placeToRestore);
  if (loaded) placeToRestore = undefined;
}

function navigate() {
  const route = currentRoute();
  const view = viewOf(route);
  // Never one tree's picture under another's name.
  const subject = JSON.stringify([route.fleet, route.view, route.tree, route.run]);
  if (subject !== shown.subject) {
    Object.values(shown.feeds).forEach(feed => feed.stop());
    closeDialog();
    const feeds = Object.entries(view.feeds).map(([name, source]) => [name, new Feed(source)]);
    shown = {subject, view, feeds: Object.fromEntries(feeds)};
    placeToRestore = places.get(location.hash) ?? {top: 0};
  } else if (route.offset !== shown.route.offset || route.page !== shown.route.page) {
    scrollTo(0, 0);
  }
  shown.route = route;
  document.title = `${view.title(route)} · Grove`;
  [pulse, ...Object.values(shown.feeds)].forEach(feed => feed.follow(route));
  draw();
}

function refresh() {
  access.follow(shown.route);
  navigate();
}

function restart() {
  pulse.error = access.error = shown.subject = undefined;
  refresh();
}

function rememberPlace() {
  if (!placeToRestore) places.set(location.hash, {top: scrollY, href: document.activeElement.href});
}

function focusSearch(event) {
  if (event.key !== '/' || event.target.matches('input, textarea, select')) return;
  event.preventDefault();
  document.querySelector('input[type=search]')?.focus();
}

setPage(draw);
history.scrollRestoration = 'manual';
addEventListener('hashchange', navigate);
addEventListener('keydown', focusSearch);
for (const name of ['scroll', 'focusin', 'click']) addEventListener(name, rememberPlace);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
setInterval(() => staleFeeds().length && redraw(), CHECK_MS);
setInterval(redraw, AGES_MS);
refresh();
