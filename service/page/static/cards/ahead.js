// Asks what the outputs would do if some inputs moved now and stayed there.

import { Problem } from "../api.js";
import { entered, h } from "../dom.js";
import { count, roundUp, unitFor } from "../format.js";
import { extent } from "../tail.js";

const SHORTEST = 20;
const LONGEST = 5_000;
/** The steps to show of a response that may never settle. */
const UNSETTLED = 100;
/** Within `MAGNITUDE` in schema/limits.py. */
const LARGEST = 1e99;

export const horizonField = () => h("input", { type: "number", min: 1, max: LONGEST, step: 1 });

/** What is wrong with a field from `horizonField`, if anything. */
export const badHorizon = (field) =>
  field.validity.valid ? null : `Steps must be a whole number from 1 to ${count(LONGEST)}, or empty to fit the plant.`;

export const modulus = (pole) => Math.hypot(pole.real, pole.imag);

/** Resolves to the linear model or, where there is none to be had, to the reason. A forecast needs none. */
export async function linearized(view) {
  try {
    return { linear: await view.call("/linearize", { method: "POST", body: {} }) };
  } catch (error) {
    if (!(error instanceof Problem) || ![409, 422].includes(error.status)) throw error;
    return { reason: error.status === 409 ? "Gains need every output to have been measured." : error.message };
  }
}

/** Steps enough for the dead time to pass and the slowest pole to decay. */
function byPoles({ states, poles: [largest], stable }, inputs) {
  if (!stable) return UNSETTLED;
  const lags = inputs.map((input) => states.filter((state) => state.startsWith(`${input}@`)).length);
  return Math.max(0, ...lags) + (largest ? -4 / Math.log(modulus(largest)) : 0);
}

async function settling(view, inputs) {
  const own = (path) => path.output === view.output && inputs.includes(path.input) && path.grade !== "none";
  const paths = (await view.paths()).filter((path) => own(path) && path.settling_time);
  const longest = Math.max(...paths.map((path) => path.settling_time * (path.integrating ? 3 : 1.1)));
  if (paths.length) return longest / (view.session.sample_time ?? 1);
  const { linear } = await linearized(view);
  return linear ? byPoles(linear, inputs) : UNSETTLED;
}

/** The steps that were typed, or else as many as the chosen output takes to settle after these inputs move. */
export async function horizonOf(view, field, inputs) {
  field.placeholder = Math.min(roundUp(Math.max(await settling(view, inputs), SHORTEST)), LONGEST);
  return entered(field) ?? Number(field.placeholder);
}

/** The unit for so many steps, and one step in it. */
export function timeUnit({ session: { sample_time } }, steps) {
  const [unit, size] = unitFor(steps * sample_time, Boolean(sample_time));
  return [unit, (sample_time ?? 1) / size];
}

/** Each input's lowest and highest value in the whole history, and its latest. Null if it never had one. */
export async function inputRanges(view) {
  const { u } = await view.shared("/summary", { points: 2 }, 10_000);
  const range = (name) => extent([...u[name].low, ...u[name].high, ...view.tail.u[name]]);
  return new Map(view.session.inputs.map((name) => [name, range(name)]));
}

/** An output that was never measured has no scale, so any value stands in for it, and the others can be forecast. */
function standIns(view) {
  const { outputs } = view.session;
  const lately = (name) => view.tail.predicted[name].at(-1) != null || extent(view.tail.y[name]);
  const never = outputs.filter((name) => name !== view.output && !lately(name));
  return never.length ? Object.fromEntries(outputs.map((name) => [name, never.includes(name) ? 0 : null])) : null;
}

export const valueField = (label) =>
  h("input", { class: "value", type: "number", step: "any", min: -LARGEST, max: LARGEST, "aria-label": label });

/** Each scenario maps the inputs that move to their values. Resolves to a reply with one path for each. */
export async function ahead(view, scenarios, horizon) {
  const [{ inputs }, measured] = [view.session, standIns(view)];
  if (!inputs.length) {
    const reply = await view.call("/predict", { method: "POST", body: { horizon, measured } });
    return { ...reply, candidates: [reply] };
  }
  // A null holds the input's last value.
  const columns = (moves) => inputs.map((name) => [name, Array(horizon).fill(moves.get(name) ?? null)]);
  const candidates = scenarios.map((moves) => Object.fromEntries(columns(moves)));
  return view.call("/predict", { method: "POST", body: { candidates, measured } });
}

export function caveats(reply) {
  const extrapolating = reply.candidates.some((path) => path.extrapolating);
  const badge = (text, title) => h("span", { class: "badge warn", title }, text);
  return [
    reply.warming_up && badge("Warming up", "The model has too few samples to be trusted."),
    extrapolating && badge("Extrapolating", "An input or the forecast leaves the range that was learned from."),
  ];
}
