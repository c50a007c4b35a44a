// The view and its filters live after the URL's #, so that any of them can be linked to.

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const query = fields =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value || value === 0));

// Within the same fleet, unless `route` names another.
export const link = route => `#${query({fleet: currentRoute().fleet, ...route})}`;

// To the same view with other filters, from its first page.
export const filterLink = change => link({...currentRoute(), offset: '', page: '', ...change});

// Changes the address with no new entry in the browser's history.
export function amend(change) {
  history.replaceState(null, '', filterLink(change));
  dispatchEvent(new Event('hashchange'));
}
