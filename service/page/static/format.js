// Numbers as people read them. A dash stands for null.

export const count = (value) => value.toLocaleString("en-US");

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export function number(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e7)) return value.toExponential(digits - 1);
  return size >= 10 ** digits ? count(Math.round(value)) : String(Number(value.toPrecision(digits)));
}

/** For a step gain or a pole, where what matters is whether it is below 1: it is never rounded up to 1. */
export const nearOne = (value) => (value < 1 ? Math.min(value, 0.999).toFixed(3) : number(value));

/** The smallest of 1, 2, 5, 10, 20 and so on, up or down, that is at least the value. */
export function roundUp(value) {
  const exponent = Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((factor) => Number(`${factor}e${exponent}`)).find((each) => each >= value);
}
