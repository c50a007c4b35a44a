// Chooses the view, keeps it fresh, and says so when it cannot.

import {Refusal, hasToken, setToken} from './api.js';
import {byId, html, update} from './dom.js';
import * as fleetView from './fleet.js';
import {currentRoute, link} from './route.js';
import * as treeView from './tree.js';
import {span} from './words.js';

let turn = 0;
let timer;
let lastAnswer;
let fleetRoute = {};

function show(id) {
  for (const section of ['fleet', 'tree', 'sign-in']) byId(section).hidden = section !== id;
}

function report(problem, live) {
  byId('problem').hidden = !problem;
  update(byId('problem'), problem);
  update(byId('pulse'), live ? '● Live' : '○ Not live');
  document.body.classList.toggle('stale', !live);
}

// Returns whether to try again.
function explain(error, route) {
  if (error.status === 401 || error.status === 403) {
    report(hasToken() && `Refused: ${error.message}`, false);
    show('sign-in');
    byId('token').focus();
    return false;
  }
  if (error instanceof Refusal && error.status < 500) {
    report(error.message, false);
    show(route.tree ? null : 'fleet');
    return true;
  }
  const age = lastAnswer && ` What you see is ${span((Date.now() - lastAnswer) / 1000)} old.`;
  report(`The server does not answer (${error.message}).${age ?? ''} Trying again.`, false);
  return true;
}

async function refresh() {
  const mine = ++turn;
  const route = currentRoute();
  const view = route.tree ? treeView : fleetView;
  clearTimeout(timer);
  try {
    const data = await view.load(route);
    if (mine !== turn) return;
    lastAnswer = Date.now();
    show(route.tree ? 'tree' : 'fleet');
    report(!data.storeHealthy && 'The server cannot write to its disk: nothing new starts.', true);
    view.render(data, route);
  } catch (error) {
    if (mine !== turn || !explain(error, route)) return;
  }
  if (!document.hidden) timer = setTimeout(refresh, view.PERIOD_MS);
}

function navigate() {
  const route = currentRoute();
  if (route.tree) {
    show(null);  // Never one tree's picture under another's name.
  } else {
    fleetRoute = route;
    fleetView.showFilters(route);
  }
  document.title = `${route.tree ?? 'Fleet'} · Grove`;
  update(byId('crumbs'), html('a', {href: link(fleetRoute)}, 'Fleet'),
      route.tree && [' / ', html('strong', {}, route.tree)]);
  refresh();
}

byId('sign-in').addEventListener('submit', event => {
  event.preventDefault();
  setToken(byId('token').value.trim());
  event.target.reset();
  refresh();
});
addEventListener('hashchange', navigate);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
navigate();
