// The servers, and which owns each fleet.

import {ask} from '../base/api.js';
import {h} from '../base/dom.js';
import {link} from '../base/route.js';
import {heading, listCard, table} from '../base/widgets.js';
import {badge, muted} from '../base/words.js';

export const title = () => 'Servers';

export const feeds = {
  servers: {period: 500, load: () => ask('ListServers')},
  fleets: {period: 500, load: () => ask('ListFleets')},
};

export const controls = () => heading(title());

const fleetLink = fleet => h('a.label', {key: fleet, href: link({fleet})}, fleet);

const serverRow = ({serverId, address, version, draining, answered, fleets = []}) => ({
  key: serverId,
  cells: [
    [h('strong', address), answered && muted(' (this one)')],
    badge(draining ? 'DRAINING' : 'SERVING'),
    fleets.map(fleetLink),
    version,
    h('code', serverId),
  ],
});

const fleetRow = ({name, serverAddress, epoch}) => ({
  key: name,
  class: !serverAddress && 'alarm',
  cells: [fleetLink(name), serverAddress ?? 'None: it waits for a server to take it', epoch],
});

export const content = ({servers: {servers = []}, fleets: {fleets = []}}) => [
  listCard(
    'servers',
    table(
      ['Server', 'State', 'Fleets', 'Version', 'ID'],
      servers.map(serverRow),
      'No server is listed.',
    ),
  ),
  listCard(
    'fleets',
    h('h2', 'Fleets'),
    table(['Fleet', 'Owner', 'Epoch'], fleets.map(fleetRow), 'There is no fleet yet.'),
  ),
];
