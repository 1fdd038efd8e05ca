// PID settings for one loop, beside its present ones, with their margins and simulated responses.

import { entered, fill, h, labelled, offer, table } from "../dom.js";
import { number, percent, unitFor } from "../format.js";
import { axis, canvas, draw, line } from "../plot.js";
import { valueField } from "./ahead.js";
import { card } from "./card.js";

const SPEEDS = [
  [0.25, "Very calm"],
  [0.5, "Calm"],
  [1, "Usual"],
  [2, "Tight"],
];

function figures(loop, unit) {
  const margin = (name) => {
    const worst = loop.worst_case.stable ? number(loop.worst_case[name]) : "unstable";
    return loop.stable ? `${number(loop[name])} (${worst})` : h("span", { class: "bad" }, "unstable");
  };
  const { set_point_response: step, load_response: load } = loop;
  return [
    ["Gain", h("strong", {}, number(loop.gain, 4))],
    [`Integral time, ${unit}`, h("strong", {}, number(loop.integral_time, 4))],
    [`Derivative time, ${unit}`, h("strong", {}, number(loop.derivative_time, 4))],
    ["Sensitivity peak (worst case)", margin("sensitivity_peak")],
    ["Gain margin", margin("gain_margin")],
    ["Phase margin, degrees", margin("phase_margin")],
    [`Delay margin, ${unit}`, margin("delay_margin")],
    ["Overshoot", step ? percent(step.peak) : "–"],
    ["Integral of the error after a unit load", number(load?.integral_error)],
    ["Noise in the input", number(loop.input_noise)],
  ];
}

function plotResponses(plot, tuning, loops, kind, cause) {
  const stable = loops.filter(([, loop]) => loop[kind]);
  const [unit, size] = unitFor(tuning[kind].t.at(-1), tuning.time_unit === "s");
  const traces = stable.map(([name, { [kind]: response }, tint]) => {
    const x = response.t.map((t) => t / size);
    return line(name, x, response.output, tint, { width: 2 });
  });
  const xaxis = axis(`${unit} after a step of 1 in the ${cause}`);
  const uirevision = [tuning.input, tuning.output].join();
  return draw(plot, traces, { xaxis, yaxis: axis(`change in ${tuning.output}`), uirevision });
}

export function tuning(view) {
  const select = (label) => h("select", { "aria-label": label });
  const input = select("Input");
  const controller = offer(select("Controller"), [
    ["pi", "PI"],
    ["pid", "PID"],
  ]);
  const speed = offer(select("Speed"), SPEEDS, 1);
  const [gain, integral, derivative] = [valueField(), valueField(), valueField()];
  const [numbers, notes] = [h("div"), h("div", { class: "muted" })];
  const plots = [canvas(view.signal), canvas(view.signal)];
  const trouble = h("p", { class: "bad", role: "status" });

  /** A slip in the present settings must not hide the fields in which to mend it. */
  async function ask(body) {
    const post = (more) => view.call("/tuning", { method: "POST", body: { ...body, ...more } });
    fill(trouble);
    if (!entered(gain)) return post();
    const times = { integral_time: entered(integral) || null, derivative_time: entered(derivative) ?? 0 };
    try {
      return await post({ present: { gain: entered(gain), ...times } });
    } catch (error) {
      if (error.status !== 422) throw error;
      fill(trouble, error.message);
      return post();
    }
  }

  async function render() {
    const paths = (await view.paths()).filter(({ output }) => output === view.output);
    if (!paths.length) return "This session has no process model to tune on.";
    const usable = paths.filter(({ grade }) => ["good", "rough"].includes(grade));
    input.hidden = !usable.length;
    if (!usable.length) return `There is nothing to tune on yet. ${paths[0].reason}`;
    offer(
      input,
      usable.map((path) => [path.input, path.input]),
    );
    const choice = { input: input.value, output: view.output, controller: controller.value };
    const reply = await ask({ ...choice, speed: Number(speed.value) });
    const loops = [["Advised", reply, "predicted"], ...(reply.present ? [["Present", reply.present, "series-0"]] : [])];
    const columns = loops.map(([, loop]) => figures(loop, reply.time_unit));
    const rows = columns[0].map(([title], n) => [title, ...columns.map((column) => column[n][1])]);
    fill(numbers, table(["Ideal form, in the signals' units", ...loops.map(([name]) => name)], rows));
    fill(
      notes,
      reply.notes.map((note) => h("p", {}, note)),
    );
    await plotResponses(plots[0], reply, loops, "set_point_response", "set point");
    await plotResponses(plots[1], reply, loops, "load_response", "load");
  }

  const fields = [labelled("Present gain", gain), labelled("Integral time", integral)];
  const present = h("div", { class: "fields" }, fields, labelled("Derivative time", derivative));
  const body = [h("div", { class: "split" }, numbers, plots), notes, present, trouble];
  const controls = [input, controller, labelled("Speed", speed)];
  return card(view, { name: "tuning", title: "PID settings", controls, body, render, every: 5_000 });
}
