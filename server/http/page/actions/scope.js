// The trees that an action is for. A scope has `treeIds()`, `trees()` with those trees as the
// API gives them, and `selector` if that names exactly these trees.

import {ask, get, listAll} from '../base/api.js';
import {fleetFilters} from '../base/filters.js';

export const findTreeIds = async filters => (await get('tree-ids', filters)).treeIds;

export const oneTree = treeId => ({
  treeIds: async () => [treeId],
  trees: async () => [await ask('GetTree', {treeId})],
});

export function filteredTrees(route) {
  const filters = fleetFilters(route);
  const {selector, ...others} = filters;
  return {
    selector: Object.values(others).some(Boolean) ? undefined : selector,
    treeIds: () => findTreeIds(filters),
    async trees() {
      const chosen = new Set(await findTreeIds(filters));
      return (await listAll('ListTrees', 'trees', {selector})).filter(({treeId}) =>
        chosen.has(treeId),
      );
    },
  };
}
