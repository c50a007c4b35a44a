// The views. Each has:
//   title(route)           its name
//   feeds                  by name, the sources of its data, as Feed takes them
//   controls(route, data)  optional: what shows even with no data, or only a part
//   content(data, route)   the rest, once every feed has answered
//   layout                 optional: a class for the whole

import * as charts from './charts.js';
import * as executors from './executors.js';
import * as fleet from './fleet.js';
import * as history from './history.js';
import * as pauses from './pauses.js';
import * as queues from './queues.js';
import * as resources from './resources.js';
import * as rollouts from './rollouts.js';
import * as run from './run.js';
import * as runs from './runs.js';
import * as servers from './servers.js';
import * as tree from './tree.js';

export const SECTIONS = {
  fleet,
  runs,
  charts,
  history,
  pauses,
  queues,
  resources,
  rollouts,
  executors,
  servers,
};

export function sectionOf(route) {
  if (route.tree) return route.run ? 'runs' : 'fleet';
  return Object.hasOwn(SECTIONS, route.view) ? route.view : 'fleet';
}

export function viewOf(route) {
  if (route.tree) return route.run ? run : tree;
  return SECTIONS[sectionOf(route)];
}
