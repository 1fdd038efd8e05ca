// A session's newest samples. Each update fetches only what can have changed, however long the session is.

/** How far back a late measurement can fill a null: `LATE` in schema/limits.py. */
const LATE = 1_000;

export const length = (page) => Object.values(page.y)[0].length;

export const offsets = (page) => Array.from({ length: length(page) }, (_, n) => page.start + n);

/** The lowest, highest and latest value of a column, or null if it has none. */
export function extent(column) {
  const values = column.filter((value) => value !== null);
  return values.length ? { low: Math.min(...values), high: Math.max(...values), last: values.at(-1) } : null;
}

function eachColumn(page, make) {
  const group = (key) => Object.fromEntries(Object.keys(page[key]).map((name) => [name, make((p) => p[key][name])]));
  return { u: group("u"), y: group("y"), predicted: group("predicted"), t: make(times) };
}

export const times = (page) => page.t ?? Array(length(page)).fill(null);

/** The part of a page from offset `start` up to `end`. */
function cut(page, start, end = Infinity) {
  start = Math.max(start, page.start);
  const restarts = page.restarts.filter((offset) => offset >= start && offset < end);
  return { start, restarts, ...eachColumn(page, (of) => of(page).slice(start - page.start, end - page.start)) };
}

function join(head, rest) {
  const restarts = [...head.restarts, ...rest.restarts];
  return { start: head.start, restarts, ...eachColumn(rest, (of) => of(head).concat(of(rest))) };
}

function firstUnsettled(page) {
  const from = Math.max(0, length(page) - LATE);
  const nulls = Object.values(page.y).map((column) => column.indexOf(null, from));
  return page.start + Math.min(length(page), ...nulls.filter((row) => row >= 0));
}

/** Resolves to the samples from `start` up to `end`, and fetches them only if the view's tail lacks some. */
export async function between(view, start, end) {
  const { tail, session } = view;
  start = Math.max(start, session.first_offset);
  if (start >= tail.start && end <= tail.start + length(tail)) return cut(tail, start, end);
  return view.call("/samples", { query: { start, limit: Math.max(1, end - start) } });
}

/** Resolves to the session's last `size` samples, reusing what `known` holds of them. */
export async function newest(view, known, size) {
  const { first_offset, next_offset } = view.session;
  const start = Math.max(first_offset, next_offset - size);
  const reusable = known && known.start <= start && known.start + length(known) <= next_offset;
  const from = reusable ? Math.max(start, firstUnsettled(known)) : start;
  const fresh = await view.call("/samples", { query: { start: from, limit: Math.max(1, next_offset - from) } });
  return from > start && fresh.start === from ? join(cut(known, start, from), fresh) : fresh;
}
