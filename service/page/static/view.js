// What the cards of one session share. It fires "change" when there is news, and "stale" when a card has made some.

import { call } from "./api.js";
import { newest } from "./tail.js";

/** Enough samples to know each input's usual range. */
const LEAST_TAIL = 1_000;

/** In milliseconds: how often a session that gets no samples is checked for other changes. */
const IDLE_CHECK = 5_000;

export const pathOf = (id) => `/${encodeURIComponent(id)}`;

export class View extends EventTarget {
  #closer = new AbortController();
  #fetched = null;
  #checked = 0;
  #size = LEAST_TAIL;
  signal = this.#closer.signal;
  diagnostics = null;
  tail = null;
  /** Counts the changes, so that a card can tell whether it is up to date. */
  revision = 0;

  constructor(session, output) {
    super();
    this.session = session;
    this.choose(output);
  }

  call(path, options) {
    return call(pathOf(this.session.id) + path, options);
  }

  choose(output) {
    this.output = this.session.outputs.includes(output) ? output : this.session.outputs[0];
    this.#changed(true);
  }

  /** Keeps at least this many samples in `tail`. */
  keep(size) {
    this.#size = Math.max(size, LEAST_TAIL);
    this.invalidate();
  }

  /** Has everything fetched and drawn again at once. */
  invalidate() {
    this.#fetched = null;
    this.dispatchEvent(new Event("stale"));
  }

  async update(session) {
    const idle = session.next_offset === this.session.next_offset && session.learning === this.session.learning;
    this.session = session;
    if (idle && this.#fetched && performance.now() < this.#checked + IDLE_CHECK) return;
    const diagnostics = await this.call("/diagnostics");
    this.#checked = performance.now();
    // The offset alone would miss a late measurement, and a retrain or a restore from elsewhere.
    const { learning, updates, skipped, parameter_norm } = diagnostics;
    const state = [session.next_offset, learning, updates, skipped, parameter_norm, this.#size].join();
    if (state === this.#fetched) return;
    this.tail = await newest(this, this.tail, this.#size);
    this.diagnostics = diagnostics;
    const urgent = this.#fetched === null;
    this.#fetched = state;
    this.#changed(urgent);
  }

  close() {
    this.#closer.abort();
  }

  #changed(urgent) {
    this.revision += 1;
    this.dispatchEvent(new CustomEvent("change", { detail: { urgent } }));
  }
}
