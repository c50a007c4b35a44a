// Keeps one piece of data fresh, and knows when it is not.

import {Refusal} from './api.js';
import {redraw} from './dom.js';

const GRACE_MS = 1000;

export class Feed {
  data;
  error;
  answeredAt = Date.now();
  #source;
  #route;
  #timer;
  #turn = 0;
  #took = 0;

  // `source.load(route, earlier)` is called every `source.period` ms. It gets its last result for
  // this route, and returns that same object if nothing has changed.
  constructor(source) {
    this.#source = source;
  }

  // The server has answered, and will not give this.
  get refusal() {
    return this.error instanceof Refusal && this.error.status < 500 ? this.error : undefined;
  }

  get failure() {
    return this.refusal ? undefined : this.error;
  }

  // Whether what it has is older than it should be.
  get overdue() {
    const allowed = this.#source.period + GRACE_MS + (this.#source.slow ? 3 * this.#took : 0);
    return this.data !== undefined && Date.now() - this.answeredAt > allowed;
  }

  // What it has stays on show until the first answer.
  follow(route) {
    this.#route = route;
    this.#poll(undefined);
  }

  stop() {
    clearTimeout(this.#timer);
    ++this.#turn;
  }

  async #poll(earlier) {
    this.stop();
    const turn = this.#turn;
    const begun = Date.now();
    const outcome = await this.#source.load(this.#route, earlier).then(
      data => ({data}),
      error => ({error}),
    );
    if (turn !== this.#turn) return;
    if (outcome.data !== this.data || this.error || this.overdue) redraw();
    this.error = outcome.error;
    if (!this.failure) {
      this.data = outcome.data;
      this.answeredAt = Date.now();
      this.#took = this.answeredAt - begun;
    }
    // A server that finds a slow source hard gets as long to rest as it took.
    const wait = Math.max(this.#source.period, this.#source.slow ? this.#took : 0);
    if (document.hidden) return;
    this.#timer = setTimeout(() => this.#poll(outcome.data), this.failure ? GRACE_MS : wait);
  }
}
