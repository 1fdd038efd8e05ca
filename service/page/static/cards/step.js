// The response to a step up and a step down from the present point, with the gains and the largest pole there.

import { entered, fill, h, labelled, offer, table } from "../dom.js";
import { nearOne, number, roundUp, shortened } from "../format.js";
import { axis, canvas, draw, line } from "../plot.js";
import { ahead, badHorizon, caveats, horizonField, horizonOf, inputRanges, linearized } from "./ahead.js";
import { modulus, timeUnit, valueField } from "./ahead.js";
import { NO_SAMPLES, card } from "./card.js";

const RISEN = 1 - 1 / Math.E;

function gains(view, linear) {
  const { inputs } = view.session;
  const text = (value) => (value === null ? "unknown, or it integrates" : number(value));
  const rows = inputs.map((name) => [name, h("strong", {}, text(linear.gain[view.output][name]))]);
  return table(["Input", ["Steady-state gain", "The output's final change for each unit of the input."]], rows);
}

const fact = (name, value, title) => h("span", { title }, `${name} `, h("strong", {}, value));

function stability({ poles: [largest], stable }) {
  return [
    largest && fact("Largest pole", nearOne(modulus(largest)), "Its modulus, at the present point. Below 1 it decays."),
    h("span", { class: `badge ${stable ? "good" : "warn"}` }, stable ? "Stable here" : "Not stable here"),
  ];
}

/** Read off the curve, since a committee's slowest pole is often one that hardly shows in it. */
function riseTime(x, response, unit) {
  const final = response.at(-1);
  const settled = Math.abs(response[Math.floor(0.8 * response.length)] - final) < 0.05 * Math.abs(final);
  const n = response.findIndex((value) => value / final >= RISEN);
  if (!settled) return null;
  const at = n && x[n - 1] + ((x[n] - x[n - 1]) * (RISEN * final - response[n - 1])) / (response[n] - response[n - 1]);
  return fact("63% after", `${number(at, 2)} ${unit}`, "The dead time plus the time constant, for the step up.");
}

export function stepResponse(view) {
  const { inputs } = view.session;
  const plot = canvas(view.signal);
  const choice = offer(
    h("select", { "aria-label": "Input" }),
    inputs.map((name) => [name, name]),
  );
  const size = valueField();
  const steps = horizonField();
  const facts = h("p", { class: "facts" });
  const gainTable = h("div", { class: "scroll" });
  choice.oninput = () => (size.value = "");

  async function render() {
    if (!inputs.length) return "This session has no inputs to step.";
    if (!view.session.next_offset) return NO_SAMPLES;
    if (badHorizon(steps)) return badHorizon(steps);
    if (!size.validity.valid || entered(size) === 0) return "Size must be a number other than 0, or empty.";
    const [input, output] = [choice.value, view.output];
    const { linear, reason } = await linearized(view);
    fill(gainTable, linear ? gains(view, linear) : h("p", { class: "muted" }, reason));
    const seen = (await inputRanges(view)).get(input) ?? { low: 0, high: 0, last: 0 };
    const from = linear?.u0[inputs.indexOf(input)] ?? seen.last;
    size.placeholder = roundUp((seen.high - seen.low || Math.abs(from) || 1) / 20);
    const by = Math.abs(entered(size) || size.placeholder);
    const horizon = await horizonOf(view, steps, [input]);
    const reply = await ahead(
      view,
      [0, by, -by].map((move) => new Map([[input, from + move]])),
      horizon,
    );
    // Taking away the forecast for no step leaves the step's own effect, even while the plant is moving.
    const [base, up, down] = reply.candidates.map((path) => path.y[output]);
    const [unit, step] = timeUnit(view, horizon);
    const x = base.map((_, n) => n * step);
    const effect = (path) => path.map((value, n) => value - base[n]);
    const traces = [
      line(`${shortened(input, 32)} + ${by}`, x, effect(up), "predicted", { width: 2 }),
      line(`${shortened(input, 32)} − ${by}`, x, effect(down), "series-0", { width: 2 }),
    ];
    fill(facts, riseTime(x, effect(up), unit), linear && stability(linear), caveats(reply));
    const xaxis = axis(`${unit} after the step`);
    await draw(plot, traces, { xaxis, yaxis: axis(`change in ${output}`), uirevision: [input, output, by].join() });
  }

  const controls = inputs.length ? [inputs.length > 1 && choice, labelled("Size", size), labelled("Steps", steps)] : [];
  const body = [plot, h("div", { class: "findings" }, gainTable, facts)];
  return card(view, { name: "step", title: "Step response", controls, body, render, every: 3_000 });
}
