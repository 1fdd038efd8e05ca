// What the cards of one session share. It fires "change" when there is news, and "stale" when a card has made some.

import { Problem, call } from "./api.js";
import { newest } from "./tail.js";

/** Samples that are kept at hand. */
const TAIL = 1_000;

/** In milliseconds: how often a session that gets no samples is checked for other changes. */
const IDLE_CHECK = 5_000;

export const pathOf = (id) => `/${encodeURIComponent(id)}`;

export class View extends EventTarget {
  #closer = new AbortController();
  #fetched = null;
  #checked = 0;
  #kept = new Map();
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

  /** The reply to a GET that cards share. It is fetched again once there is news and it is `life` milliseconds old. */
  shared(path, query = {}, life = 2_500) {
    const key = JSON.stringify([path, query]);
    let kept = this.#kept.get(key);
    if (!kept || (kept.state !== this.#fetched && performance.now() > kept.until)) {
      kept = { state: this.#fetched, until: performance.now() + life, reply: this.call(path, { query }) };
      kept.reply.catch(() => this.#kept.delete(key));
      this.#kept.set(key, kept);
    } else if (kept.state !== this.#fetched) {
      // The news may be the last, so the cards must come back for it.
      kept.timer ??= setTimeout(() => this.#changed(false), kept.until - performance.now() + 10);
    }
    return kept.reply;
  }

  /** The process model's paths, or none if this kind of model has none. */
  async paths() {
    try {
      return (await this.shared("/process")).paths;
    } catch (error) {
      if (!(error instanceof Problem) || error.unavailable) throw error;
      return [];
    }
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
    const { learning, updates, skipped, parameter_norm, health, last_data } = diagnostics;
    const state = JSON.stringify([session.next_offset, learning, updates, skipped, parameter_norm, health, last_data]);
    if (state === this.#fetched) return;
    const urgent = this.#fetched === null;
    this.tail = await newest(this, urgent ? null : this.tail, TAIL);
    this.diagnostics = diagnostics;
    if (urgent) this.#kept.clear();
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
