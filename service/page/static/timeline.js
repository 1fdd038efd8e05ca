// Between a session's offsets and its times, by way of summaries.

import { mistake } from "./actions.js";
import { Clock, FARTHEST, OFFSETS } from "./clock.js";

/** The fewest samples in a window. */
export const NARROWEST = 10;

/** The clock of a summary's newest sample, if it has one that can be shown. */
export const clockOf = ({ clock, t_first, t_last }) =>
  clock && Math.max(-t_first[0], t_last.at(-1)) < FARTHEST ? new Clock(clock) : null;

/** Where a summary's points stand on an axis: by time if all samples have one and it only goes forward. */
export function placed(summary) {
  const { offset, stop, t_first, t_last, rising } = summary;
  const clock = rising && clockOf(summary);
  const lastOffsets = offset.map((_, n) => (offset[n + 1] ?? stop) - 1);
  const [first, last] = clock ? [t_first, t_last] : [offset, lastOffsets];

  /** The place of a sample, or of the nearest that is shown. */
  function at(sample) {
    const n = Math.max(
      0,
      offset.findLastIndex((each) => each <= sample),
    );
    const share = Math.min(Math.max((sample - offset[n]) / (lastOffsets[n] - offset[n] || 1), 0), 1);
    return first[n] + share * (last[n] - first[n]);
  }

  /** The offsets of the points that touch a range of the axis. */
  function covering(low, high) {
    const [from, to] = [last.findIndex((x) => x >= low), first.findIndex((x) => x > high)];
    return [offset[from] ?? stop, offset[to] ?? stop];
  }

  return { clock: clock || OFFSETS, timed: Boolean(clock), first, last, at, covering };
}

/** Resolves to the offset of the first sample at or after a time, or to null if the time lies outside the samples. */
export async function offsetAt(view, seconds, start, stop) {
  for (;;) {
    const found = await view.call("/summary", { query: { start, stop, signal: view.output } });
    const { offset, t_first, t_last, width } = found;
    // Where time has started afresh, its latest round counts.
    const reaches = (n) => (t_first[n] ?? Infinity) <= seconds || (t_last[n - 1] ?? Infinity) < seconds;
    const n = t_last.findLastIndex((last, n) => last !== null && seconds <= last && reaches(n));
    if (n < 0) return null;
    if (width === 1 || seconds <= t_first[n]) return offset[n];
    [start, stop] = [offset[n], offset[n] + width];
  }
}

/** Resolves to the session's clock, and the time or else the offset of its newest sample. */
export async function present(view) {
  const start = Math.max(0, view.session.next_offset - 1);
  const newest = await view.call("/summary", { query: { start, points: 2, signal: view.output } });
  const clock = clockOf(newest);
  return { clock: clock ?? OFFSETS, latest: clock ? newest.t_last.at(-1) : newest.stop - 1 };
}

/** What a field's text names on a clock. It throws a message for the user if it names nothing. */
export function readTime(field, clock, latest) {
  const time = clock.parse(field.value, latest);
  if (time !== null) return time;
  throw mistake(`Give ${clock === OFFSETS ? "a sample's number" : "a time"}, such as ${clock.format(latest)}.`);
}

/** The address's fields for a window of this size about an offset, moved to lie within the stored samples. */
export function around({ first_offset, next_offset }, middle, size) {
  size = Math.min(Math.max(Math.round(size), NARROWEST), next_offset - first_offset);
  const start = Math.min(Math.max(Math.round(middle - size / 2), first_offset), next_offset - size);
  return { start, stop: start + size, pin: null };
}
