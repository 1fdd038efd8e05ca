// Asks what the outputs would do if some inputs moved now and stayed there.

import { h } from "../dom.js";

const LONGEST = 5_000;
/** Within `MAGNITUDE` in schema/limits.py. */
const LARGEST = 1e99;

export const horizonField = (value) => h("input", { type: "number", min: 1, max: LONGEST, step: 1, value });

export const valueField = (label) =>
  h("input", { type: "number", step: "any", min: -LARGEST, max: LARGEST, "aria-label": label });

/** Each scenario maps the inputs that move to their values. Resolves to a reply with one path for each. */
export async function ahead(view, scenarios, horizon) {
  const { inputs } = view.session;
  if (!inputs.length) {
    const reply = await view.call("/predict", { method: "POST", body: { horizon } });
    return { ...reply, candidates: [reply] };
  }
  // A null holds the input's last value.
  const columns = (moves) => inputs.map((name) => [name, Array(horizon).fill(moves.get(name) ?? null)]);
  const candidates = scenarios.map((moves) => Object.fromEntries(columns(moves)));
  return view.call("/predict", { method: "POST", body: { candidates } });
}

export function caveats(reply) {
  const extrapolating = reply.candidates.some((path) => path.extrapolating);
  const badge = (text, title) => h("span", { class: "badge warn", title }, text);
  return [
    reply.warming_up && badge("Warming up", "The model has too few samples to be trusted."),
    extrapolating && badge("Extrapolating", "An input or the forecast leaves the range that was learned from."),
  ];
}
