// Repeats a task, one run at a time, while the tab is in view.

/** The pause is at least this many times what the work took, which spares a slow server or browser. */
const REST = 3;
const LONGEST_REST = 10_000;

/** Returns a function that asks for a run at once. */
export function poll(task, every, signal) {
  let timer;
  let running = false;
  let again = false;

  async function run() {
    clearTimeout(timer);
    again = running;
    if (running || document.hidden || signal?.aborted) return;
    running = true;
    const began = performance.now();
    try {
      await task();
    } finally {
      running = false;
      const rest = Math.min(REST * (performance.now() - began), LONGEST_REST);
      timer = setTimeout(run, again ? 0 : Math.max(every, rest));
    }
  }

  document.addEventListener("visibilitychange", run, { signal });
  timer = setTimeout(run);
  return run;
}
