// Who has each lift, door or dock, and who waits for it.

import {releaseButton} from '../actions/buttons.js';
import {list} from '../base/api.js';
import {h} from '../base/dom.js';
import {firstFew, heading, listCard, table, tokenPager} from '../base/widgets.js';
import {badge, count, muted, since, treeLink} from '../base/words.js';

const CLAIMS_SHOWN = 10;

export const title = () => 'Resources';

export const feeds = {
  resources: {
    period: 400,
    load: route => list('ListResources', 'resources', {pageToken: route.page}, 50),
  },
};

export const controls = () => heading(title());

function row({name, capacity, holders = [], waiters = []}) {
  const claim = ({treeId, kept, ...claim}) =>
    h(
      'div.claim',
      {key: treeId},
      h('span', treeLink(treeId), ' ', muted(`for ${since(claim.since)} `), kept && badge('KEPT')),
      kept && releaseButton(treeId, name),
    );
  // Those that have kept it come first, since only a person can move them on.
  const keptFirst = holders.toSorted((a, b) => !a.kept - !b.kept);
  return {
    key: name,
    cells: [
      h('strong', name),
      `${count(holders.length)} of ${count(capacity)}`,
      firstFew(keptFirst.map(claim), CLAIMS_SHOWN),
      firstFew(waiters.map(claim), CLAIMS_SHOWN),
    ],
  };
}

export const content = ({resources}) => [
  listCard(
    'resources',
    table(
      ['Resource', 'In use', 'Holders', 'Waiters, next first'],
      resources.items.map(row),
      'No resource is held or waited for.',
    ),
  ),
  tokenPager(resources.next),
];
