// Keeps one page up to date, and says so as soon as what it shows may be old.

import { serverFault } from "./api.js";

const EVERY_MS = 2_000;
const PATIENCE_MS = 5_000;
const GIVE_UP_MS = 30_000;
// A slow query is asked less often, so that an open tab takes a small share of the server.
const REST_PER_WORK = 10;
const LONGEST_REST_MS = 10_000;

export class Live {
  #load;
  #show;
  #report;
  #timer;
  #request = null;
  #answeredAt = null;
  #staleAt = 0;
  #tookMs = 0;
  #error = null;
  #stopped = false;
  #watchdog = setInterval(() => this.#judge(), 500);
  #onVisibility = () => {
    this.#staleAt = Date.now() + PATIENCE_MS;
    this.#report({ state: "waiting" });
    this.refresh();
  };

  /**
   * `report` gets {state: "live" | "waiting"}, {state: "stale", error, answeredAt}, or
   * {state: "impaired", error} if the server answers but cannot do its work.
   */
  constructor(load, show, report) {
    [this.#load, this.#show, this.#report] = [load, show, report];
    document.addEventListener("visibilitychange", this.#onVisibility);
    this.#onVisibility();
  }

  /** Ask now. An answer still under way is dropped: it may be to an older question. */
  async refresh() {
    this.#cancel();
    if (document.hidden || this.#stopped) return;
    const request = (this.#request = new AbortController());
    const began = Date.now();
    this.#timer = setTimeout(() => request.abort(), GIVE_UP_MS);
    let restMs = EVERY_MS;
    try {
      const { signal } = request;
      const [data, fault] = await Promise.all([this.#load(signal), serverFault(signal)]);
      if (request !== this.#request) return;
      this.#show(data);
      [this.#answeredAt, this.#error] = [Date.now(), null];
      // Rest longer only after two slow answers in a row: one may mean trouble, which must show.
      const usualMs = Math.min(this.#tookMs, this.#answeredAt - began);
      this.#tookMs = this.#answeredAt - began;
      restMs = Math.min(Math.max(EVERY_MS, usualMs * REST_PER_WORK), LONGEST_REST_MS);
      this.#staleAt = this.#answeredAt + restMs + Math.min(usualMs, PATIENCE_MS) + PATIENCE_MS;
      this.#report({ state: fault ? "impaired" : "live", error: fault });
    } catch (error) {
      if (request !== this.#request) return;
      [this.#error, this.#staleAt] = [error, 0];
      this.#judge();
    }
    this.#cancel();
    this.#timer = setTimeout(() => this.refresh(), restMs);
  }

  stop() {
    this.#stopped = true;
    this.#cancel();
    clearInterval(this.#watchdog);
    document.removeEventListener("visibilitychange", this.#onVisibility);
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#request?.abort();
    this.#request = null;
  }

  // Judging by the wall clock also catches a request that hangs and a laptop that has slept.
  #judge() {
    if (document.hidden || Date.now() < this.#staleAt) return;
    const error = this.#error ?? new Error("The server is not answering.");
    this.#report({ state: "stale", error, answeredAt: this.#answeredAt });
  }
}
