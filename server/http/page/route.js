// The view and its filters live after the URL's #, so that any of them can be linked to.

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const query = fields => new URLSearchParams(Object.entries(fields).filter(([, v]) => v));

export const link = route => `#${query(route)}`;
