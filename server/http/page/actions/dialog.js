// Takes an action from its preview, through its calls, to the robots' confirmations.

import {act} from '../base/api.js';
import {h, render} from '../base/dom.js';
import {currentRoute} from '../base/route.js';
import {count, counted, muted, treeLink} from '../base/words.js';
import {findTreeIds} from './scope.js';

// Of a browser's six connections, two are left for the page.
const CALLS_AT_ONCE = 4;
const CONFIRMATION_CHECK_MS = 300;
const MOST_LISTED = 200;

const dialog = document.getElementById('dialog');
// The action on show. One that has been closed still makes its calls, but draws nothing.
let current;

const treesOf = calls => [...new Set(calls.flatMap(call => call.treeIds))];

const closeButton = text => h('button#close', {type: 'button', onclick: closeDialog}, text);

function listOf(id, items) {
  const more = items.length - MOST_LISTED;
  return h(
    'ul.touched',
    {id, tabindex: 0},
    items.slice(0, MOST_LISTED).map(item => h('li', item)),
    more > 0 && h('li', muted(`and ${count(more)} more`)),
  );
}

class Flow {
  #action;
  // The address may move on while the calls are being made.
  #fleet = currentRoute().fleet ?? '';

  constructor(action) {
    this.#action = action;
  }

  #show(title, ...content) {
    if (current === this) render(dialog, h('h2#dialog-title', title), content);
  }

  async begin() {
    const {verb, plan, nothing} = this.#action;
    const say = text =>
      this.#show(`${verb}…`, h('p', text), h('div.buttons', closeButton('Close')));
    say('Finding what this touches…');
    try {
      const choices = (await plan()).filter(({calls}) => calls.length);
      if (!choices.length) return say(nothing);
      this.#preview(choices, choices[0]);
      dialog.querySelector('input')?.focus();
    } catch (error) {
      say(`Nothing was done: ${error.message}`);
    }
  }

  #preview(choices, choice, problem) {
    const {verb, effect, fields, needsReason, dangerous, request} = this.#action;
    const title = `${verb} ${counted(treesOf(choice.calls).length, 'tree')}`;
    const onsubmit = event => {
      event.preventDefault();
      const form = new FormData(event.target);
      try {
        this.#perform(title, choice.calls, {reason: form.get('reason').trim(), ...request?.(form)});
      } catch (error) {
        this.#preview(choices, choice, error.message);
      }
    };
    this.#show(
      title,
      h(
        'form',
        {onsubmit},
        h('p', effect),
        choice.label &&
          h(
            'fieldset',
            choices.map(other =>
              h(
                'label.option',
                h('input', {
                  type: 'radio',
                  name: 'choice',
                  checked: other === choice,
                  onchange: () => this.#preview(choices, other),
                }),
                other.label,
              ),
            ),
          ),
        listOf(
          'touched',
          choice.calls.flatMap(({treeIds, detail}) =>
            treeIds.map(id => [id, detail && muted(` ${detail}`)]),
          ),
        ),
        choice.warning && h('p#warning.callout.held', choice.warning),
        fields,
        h(
          'label',
          {key: 'reason'},
          needsReason ? 'Reason' : 'Reason (optional)',
          h('input', {name: 'reason', required: needsReason, autocomplete: 'off'}),
        ),
        choice.vouch &&
          h('label#vouch.option', h('input', {type: 'checkbox', required: true}), choice.vouch),
        problem && h('p#mistake.callout.bad', {role: 'alert'}, problem),
        h(
          'div.buttons',
          closeButton('Back'),
          h('button#confirm.primary', {class: dangerous && 'bad'}, title),
        ),
      ),
    );
  }

  async #perform(title, calls, shared) {
    const result = {title, done: [], failed: [], owing: new Set()};
    const waiting = calls.values();
    const progress = () =>
      this.#show(
        title,
        h(
          'p',
          {role: 'status'},
          `Sending: ${count(result.done.length + result.failed.length)} of ${count(calls.length)}`,
        ),
      );
    const work = async () => {
      for (const call of waiting) {
        progress();
        await this.#call(call, shared, result);
      }
    };
    const stay = event => event.preventDefault();
    addEventListener('beforeunload', stay);
    dialog.addEventListener('cancel', stay);
    await Promise.all(Array.from({length: CALLS_AT_ONCE}, work));
    removeEventListener('beforeunload', stay);
    dialog.removeEventListener('cancel', stay);
    this.#report(result);
    dialog.querySelector('#close')?.focus();
    await this.#awaitConfirmations(result);
  }

  async #call(call, shared, {done, failed, owing}) {
    try {
      const {trees, treeIds} = await act(
        this.#action.method,
        {...call.request, ...shared},
        this.#fleet,
      );
      done.push({treeIds: trees?.map(tree => tree.treeId) ?? treeIds ?? call.treeIds});
      for (const tree of trees ?? []) if (!tree.confirmed) owing.add(tree.treeId);
    } catch (error) {
      const doubt = error.status < 500 ? '' : ' (it may have taken effect)';
      const {treeId, selector, holdId} = call.request;
      failed.push(`${treeId ?? selector ?? holdId}: ${error.message}${doubt}`);
    }
  }

  async #awaitConfirmations(result) {
    while (result.owing.size && current === this) {
      await new Promise(resolve => setTimeout(resolve, CONFIRMATION_CHECK_MS));
      try {
        const owing = await findTreeIds({reason: 'HALT_CONFIRMATION'});
        result.owing = new Set(owing.filter(treeId => result.owing.has(treeId)));
        this.#report(result);
      } catch (error) {
        this.#report(result, `This list is old: ${error.message}`);
      }
    }
  }

  #report({title, done, failed, owing}, problem) {
    const trees = counted(treesOf(done).length, 'tree');
    const confirmed = this.#action.stops ? ', and every robot has confirmed' : '';
    this.#show(
      title,
      h(
        'div#outcome',
        {role: 'status'},
        failed.length > 0 && [
          h('p.callout.bad', `${counted(failed.length, 'call')} failed:`),
          listOf('failed', failed),
        ],
        done.length > 0 && !owing.size && h('p.callout.good', `Done for ${trees}${confirmed}.`),
        owing.size > 0 && [
          h(
            'p.callout.bad',
            `Sent to ${trees}. ${count(owing.size)} not confirmed, and may still be moving:`,
          ),
          listOf('unconfirmed', [...owing].map(treeLink)),
        ],
        problem && h('p', problem),
      ),
      h('div.buttons', closeButton('Close')),
    );
  }
}

export function openDialog(action) {
  current = new Flow(action);
  render(dialog);
  current.begin();
  dialog.showModal();
}

export function closeDialog() {
  current = undefined;
  dialog.close();
}

// For what needs no preview. Only a refusal is shown.
export async function actAtOnce(method, request) {
  try {
    await act(method, request);
  } catch (error) {
    current = undefined;
    render(
      dialog,
      h('h2#dialog-title', `${method} failed`),
      h('p.callout.bad', error.message),
      h('div.buttons', closeButton('Close')),
    );
    dialog.showModal();
  }
}

dialog.addEventListener('close', () => dialog.open || closeDialog());
