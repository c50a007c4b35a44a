import {query} from './route.js';

const PATIENCE_MS = 5000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem('token') !== null;

export const setToken = token => sessionStorage.setItem('token', token);

export async function get(view, parameters) {
  const response = await fetch(`internal/${view}?${query(parameters)}`, {
    headers: hasToken() ? {Authorization: `Bearer ${sessionStorage.getItem('token')}`} : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response.json();
}
