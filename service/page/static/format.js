// Numbers as people read them. A dash stands for null.

export const count = (value) => value.toLocaleString("en-US");

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export function number(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 10 ** Math.max(7, digits))) return value.toExponential(digits - 1);
  return size >= 10 ** digits ? count(Math.round(value)) : String(Number(value.toPrecision(digits)));
}

/** The digits that tell apart values of this size which differ by a small part of `spread`. */
export function digitsFor(size, spread, least = 3) {
  const lost = size && spread ? Math.ceil(Math.log10(Math.abs(size / spread))) : 0;
  return Math.min(least + Math.max(lost, 0), 15);
}

/** As a field would take it, with no separators. */
export const typed = (value, spread) => String(Number(value.toPrecision(spread ? digitsFor(value, spread) : 12)));

const UNITS = [
  ["days", 86_400, 3],
  ["hours", 3_600, 3],
  ["min", 60, 5],
  ["s", 1, 0.1],
  ["ms", 0.001, 0],
];

/** The name and the size of the unit that suits a span of seconds. With `timed` false, it is a span of samples. */
export const unitFor = (span, timed = true) =>
  timed ? UNITS.find(([, size, least]) => (span || 1) >= least * size) : ["samples", 1];

export function duration(span, timed = true) {
  const [name, size] = unitFor(span, timed);
  return `${number(span / size)} ${name}`;
}

/** A long name without its middle. Tags tend to differ at their ends, so most of the end stays. */
export function shortened(name, most) {
  const letters = [...name];
  const head = Math.floor(most / 4);
  return letters.length <= most
    ? name
    : `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}

/** For a step gain or a pole, where what matters is whether it is below 1: it is never rounded up to 1. */
export const nearOne = (value) => (value < 1 ? Math.min(value, 0.999).toFixed(3) : number(value));

/** The smallest of 1, 2, 5, 10, 20 and so on, up or down, that is at least the value. */
export function roundUp(value) {
  const exponent = Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((factor) => Number(`${factor}e${exponent}`)).find((each) => each >= value);
}
