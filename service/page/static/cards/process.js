// The process model: for each input and output, the step response with its band, its grade and its figures in words.

import { fill, h } from "../dom.js";
import { count, digitsFor, number, typed, unitFor } from "../format.js";
import { badge, kindOf } from "../health.js";
import { sketch } from "../sketch.js";
import { clockOf } from "../timeline.js";
import { NO_SAMPLES, card } from "./card.js";

const GRADES = {
  good: [["Good", "good"], "Fit to tune on: the gain is known to within 20%."],
  rough: [["Rough", "warn"], "There is an effect, and its sign is known."],
  none: [["No effect", "muted"], "It has moved enough to show that its effect is negligible."],
  unknown: [["Unknown", "info"], "The data cannot say."],
};
/** With more paths than this, the grid shows only the chosen output's. */
const MOST_PATHS = 12;
/** With more idle or unknown inputs than this, they share a line. */
const MOST_BLANK = 3;

const acts = (path) => ["good", "rough"].includes(path.grade) && path.step_response;
const grade = (path) => badge(...GRADES[path.grade]);

function figure(name, meaning, { value, lower, upper }, unit = "", size = 1) {
  const text = (each) => number(each / size, Math.min(digitsFor(value, upper - lower, 2), 4));
  const interval = h("small", {}, `${text(lower)} to ${text(upper)}`);
  return h("div", {}, h("dt", { title: meaning }, name), h("dd", {}, h("b", {}, number(value / size), unit), interval));
}

function figures({ gain, time_constant, dead_time, integrating }, timed) {
  const time = (name, meaning, estimate) => {
    // A dead time of next to nothing is none.
    const value = estimate.value < estimate.upper / 100 ? 0 : estimate.value;
    const [unit, size] = unitFor(value || estimate.upper, timed);
    return figure(name, meaning, { ...estimate, value }, ` ${unit}`, size);
  };
  return h(
    "dl",
    {},
    integrating
      ? figure("Slope", "How fast the output ramps, for each unit of the input.", gain, timed ? " /s" : " /sample")
      : figure("Gain", "The output's final change, for each unit of the input.", gain),
    integrating
      ? time("Lag", "How far the ramp trails the dead time.", time_constant)
      : time("Time constant", "From the dead time until 63% of the change is reached.", time_constant),
    time("Dead time", "Until the output begins to answer.", dead_time),
  );
}

function sentence({ gain, integrating, settling_time, curve }, timed, now) {
  const [unit, size] = unitFor(settling_time, timed);
  const [by, rising] = [number(Math.abs(gain.value)), gain.value > 0];
  const effect = integrating
    ? `keeps the output ${rising ? "rising" : "falling"} by ${by} a ${timed ? "second" : "sample"}`
    : `${rising ? "raises" : "lowers"} the output by ${by}, settling in ${number(settling_time / size, 2)}\u00a0${unit}`;
  return `${curve ? `Near ${typed(now, curve.input.at(-1) - curve.input[0])}, one` : "One"} more unit ${effect}.`;
}

function stepSketch({ step_response: { t, value, lower, upper } }, timed) {
  const [unit, size] = unitFor(t.at(-1), timed);
  return sketch({ title: "After a step of 1", unit, x: t.map((each) => each / size), y: value, lower, upper });
}

function curveSketches({ curve, integrating }, mark) {
  const { input: x, output, gain, lower, upper } = curve;
  return [
    sketch({ title: `${integrating ? "Slope" : "Gain"} at each input value`, x, y: gain, lower, upper, mark }),
    sketch({ title: integrating ? "Change in the ramp" : "Settled change in output", x, y: output, mark }),
  ];
}

function historySketch(points, clock) {
  const column = (name) => points.map((point) => point[name]);
  const text = ({ t, offset }) =>
    clock && t !== null ? clock.format(Math.round(t)).replace(/:\d\d$/, "") : `sample ${count(offset)}`;
  const when = (point) => h("span", {}, text(point).replace(/ (?=\S+$)/, "\n"));
  const band = { y: column("value"), lower: column("lower"), upper: column("upper") };
  return sketch({
    title: "Gain over time",
    x: column("offset"),
    ...band,
    labels: [points[0], points.at(-1)].map(when),
  });
}

function tile(path, { model, gains, clock, findings }) {
  const own = ({ reason, signal, input }) => reason === "changed" && signal === path.output && input === path.input;
  const changed = findings.find(own);
  const top = h(
    "div",
    { class: "top" },
    h("h4", {}, path.input),
    changed && badge(kindOf("changed"), changed.message),
    grade(path),
  );
  const attributes = { class: `path ${path.grade}`, "aria-label": `${path.input} to ${path.output}` };
  if (!acts(path))
    return h("article", { ...attributes, class: `${attributes.class} blank` }, top, h("p", {}, path.reason));
  const [timed, now] = [model.time_unit === "s", model.operating_point[path.input]];
  const points = gains.find(({ input, output }) => input === path.input && output === path.output)?.points ?? [];
  const sketches = [
    stepSketch(path, timed),
    path.curve && curveSketches(path, now),
    points.length > 1 && historySketch(points, clock),
  ];
  const words = h("p", {}, sentence(path, timed, now), " ", h("span", { class: "muted" }, path.reason));
  return h("article", attributes, top, figures(path, timed), h("div", { class: "sketches" }, sketches), words);
}

/** One line for the many inputs that share a grade. */
function crowd(paths) {
  const names = paths.map(({ input }) => input).join(", ");
  const reasons = paths.map(({ input, reason }) => h("li", {}, h("b", {}, input), ": ", reason));
  return h("details", { class: "crowd" }, h("summary", {}, grade(paths[0]), " ", names), h("ul", {}, reasons));
}

function row(output, paths, context) {
  const blank = paths.filter((path) => !acts(path));
  const tiles = (some) =>
    some.length > 0 &&
    h(
      "div",
      { class: "paths" },
      some.map((path) => tile(path, context)),
    );
  const rest =
    blank.length > MOST_BLANK ? [...Map.groupBy(blank, (path) => path.grade).values()].map(crowd) : tiles(blank);
  return h("div", { class: "effects" }, h("h3", {}, "Effects on ", output), tiles(paths.filter(acts)), rest);
}

export function process(view) {
  const body = h("div", { class: "stack" });
  const asOf = h("span", { class: "muted" });

  async function render() {
    if (!view.session.inputs.length) return "This session has no inputs, so there are no effects to show.";
    if (!view.session.next_offset) return NO_SAMPLES;
    const model = await view.shared("/process");
    const [history, summary] = await Promise.all([
      view.shared("/gains", {}, 10_000),
      view.shared("/summary", { points: 2 }, 10_000),
    ]);
    const context = {
      model,
      gains: history.paths,
      clock: clockOf(summary),
      findings: view.diagnostics.health.findings,
    };
    const paths = model.paths.filter(({ output }) => model.paths.length <= MOST_PATHS || output === view.output);
    fill(asOf, "At the latest inputs, with 95% intervals");
    fill(
      body,
      [...Map.groupBy(paths, (path) => path.output)].map(([output, own]) => row(output, own, context)),
    );
  }

  return card(view, { name: "process", title: "Process model", controls: asOf, body, render, every: 3_000 });
}
