// The response to a step up and a step down from the present point, with the gains and the slowest pole there.

import { Problem } from "../api.js";
import { entered, fill, h, labelled, offer } from "../dom.js";
import { number, roundUp } from "../format.js";
import { axis, canvas, draw, line } from "../plot.js";
import { extent } from "../tail.js";
import { ahead, caveats, horizonField } from "./ahead.js";
import { NO_SAMPLES, card } from "./card.js";

/** The slowest pole's time constant in samples, or null if it does not decay. */
function timeConstant({ poles, stable }) {
  if (!stable) return null;
  return poles.length ? -1 / Math.log(Math.hypot(poles[0].real, poles[0].imag)) : 0;
}

/** Long enough for the dead time to pass and the response to settle. */
function settling(linear, input) {
  const lags = linear.states.filter((state) => state.startsWith(`${input}@`)).length;
  return roundUp(Math.min(Math.max(lags + 4 * (timeConstant(linear) ?? 25), 20), 1_000));
}

function summary(view, linear, input) {
  const { sample_time } = view.session;
  const gain = linear.gain[view.output][input];
  const slowest = timeConstant(linear);
  const fact = (name, value) => h("span", {}, `${name} `, h("strong", {}, value));
  const duration = sample_time ? `${number(slowest * sample_time)} s` : `${number(slowest)} samples`;
  return [
    input && fact("Steady-state gain", gain === null ? "none: it integrates" : number(gain)),
    slowest !== null && fact("Slowest time constant", duration),
    h("span", { class: `badge ${linear.stable ? "good" : "warn"}` }, linear.stable ? "Stable here" : "Not stable here"),
  ];
}

export function stepResponse(view) {
  const { inputs, sample_time } = view.session;
  const plot = canvas(view.signal);
  const choice = offer(
    h("select"),
    inputs.map((name) => [name, name]),
  );
  const size = h("input", { type: "number", step: "any" });
  const steps = horizonField();
  const warnings = h("span");
  const facts = h("p", { class: "facts" });
  choice.oninput = () => (size.value = "");

  /** A model too large to linearise still has a step response. */
  async function linearize() {
    try {
      const linear = await view.call("/linearize", { method: "POST", body: {} });
      fill(facts, summary(view, linear, choice.value));
      return linear;
    } catch (error) {
      if (!(error instanceof Problem) || error.status !== 422) throw error;
      fill(facts, error.message);
      return null;
    }
  }

  async function render() {
    if (!inputs.length) return "This session has no inputs to step.";
    if (!view.session.next_offset) return NO_SAMPLES;
    const [input, output] = [choice.value, view.output];
    const linear = await linearize();
    const seen = extent(view.tail.u[input]) ?? { low: 0, high: 0, last: 0 };
    const from = linear?.u0[inputs.indexOf(input)] ?? seen.last;
    size.placeholder = roundUp((seen.high - seen.low || Math.abs(from) || 1) / 20);
    steps.placeholder = linear ? settling(linear, input) : 100;
    const by = Math.abs(entered(size) || size.placeholder);
    const horizon = entered(steps) ?? Number(steps.placeholder);
    const reply = await ahead(
      view,
      [0, by, -by].map((move) => new Map([[input, from + move]])),
      horizon,
    );
    fill(warnings, caveats(reply));
    // Taking away the forecast for no step leaves the step's own effect, even while the plant is moving.
    const [base, up, down] = reply.candidates.map((path) => path.y[output]);
    const x = base.map((_, n) => n * (sample_time ?? 1));
    const effect = (path) => path.map((value, n) => value - base[n]);
    const traces = [
      line(`${input} + ${by}`, x, effect(up), "predicted", { width: 2 }),
      line(`${input} − ${by}`, x, effect(down), "series-0", { width: 2 }),
    ];
    const xaxis = axis(`${sample_time ? "seconds" : "samples"} after the step`);
    await draw(plot, traces, { xaxis, yaxis: axis(`change in ${output}`), uirevision: [input, output, by].join() });
  }

  const controls = inputs.length
    ? [inputs.length > 1 && labelled("Input", choice), labelled("Size", size), labelled("Steps", steps)]
    : [];
  const body = [plot, h("div", { class: "facts" }, facts, warnings)];
  return card(view, { name: "step", title: "Step response", controls, body, render, every: 3_000 });
}
