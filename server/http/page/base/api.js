// The server, with this tab's token and for the fleet in the address.

import {currentRoute, query} from './route.js';

const PATIENCE_MS = 15000;
const PAGES_AT_ONCE = 20;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem('token') !== null;
export const setToken = token => sessionStorage.setItem('token', token);
export const forgetToken = () => sessionStorage.removeItem('token');

let lastHeard;

// The server's time at its last answer, so that no age depends on the browser's clock.
export const serverNow = () => lastHeard ?? Date.now();

export async function send(path, parameters, {headers, ...options} = {}) {
  const token = hasToken() && {Authorization: `Bearer ${sessionStorage.getItem('token')}`};
  const response = await fetch(
    `internal/${path}?${query({fleet: currentRoute().fleet, ...parameters})}`,
    {...options, headers: {...headers, ...token}, signal: AbortSignal.timeout(PATIENCE_MS)},
  );
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

const urgentFirst = (key, value) =>
  key === 'waitingFor' && Array.isArray(value) && value.every(wait => wait?.urgency)
    ? value.sort((a, b) => b.urgency - a.urgency)
    : value;

// One of the views that are made for this page.
export async function get(view, parameters) {
  const data = JSON.parse(await (await send(view, parameters)).text(), urgentFirst);
  if (data?.now) lastHeard = Date.parse(data.now);
  return data;
}

// A method of TreeService that changes nothing.
export const ask = (method, request = {}) =>
  get(`ask/${method}`, {request: JSON.stringify(request)});

// One that does.
export async function act(method, request, fleet = currentRoute().fleet) {
  const options = {method: 'POST', body: JSON.stringify(request), headers: {'Grove-Console': '1'}};
  return (await send(`act/${method}`, {fleet}, options)).json();
}

// Up to `size` items in `field` of a List method, whose own pages may be short or empty.
export async function list(method, field, request, size) {
  const found = {items: [], next: request.pageToken};
  for (let page = 0; page < PAGES_AT_ONCE || size === Infinity; ++page) {
    const pageSize = Math.min(size - found.items.length, 1000);
    const response = await ask(method, {...request, pageSize, pageToken: found.next});
    found.items.push(...(response[field] ?? []));
    found.next = response.nextPageToken;
    if (!found.next || found.items.length >= size) break;
  }
  return found;
}

export const listAll = async (method, field, request = {}) =>
  (await list(method, field, request, Infinity)).items;

// For `catch`: what is not there reads as `fallback`.
export const ifMissing = fallback => error => {
  if (error.status === 404) return fallback;
  throw error;
};

// What the token may do here. main.js fills it in.
export const session = {name: '', actions: false, controller: false};

export const mayAct = () => session.actions && session.controller;
