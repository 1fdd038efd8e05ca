// What if the inputs moved now: the forecast with its band, beside the one for holding them.

import { entered, fill, h, labelled } from "../dom.js";
import { roundUp, typed } from "../format.js";
import { axis, canvas, colour, draw, fitting, line, readings } from "../plot.js";
import { between, offsets } from "../tail.js";
import { ahead, badHorizon, caveats, horizonField, horizonOf, inputRanges, timeUnit, valueField } from "./ahead.js";
import { NO_SAMPLES, card, touch } from "./card.js";

/** Samples of the past that are shown, at least and at most. */
const PAST = [20, 1_000];

/** A slider over the input's whole range, and a field for any value. Left empty, the input is held. */
function setting(name) {
  const field = valueField(name);
  const slider = h("input", { type: "range", "aria-label": `${name}, slider` });
  slider.oninput = () => (field.value = slider.valueAsNumber);

  function follow(seen) {
    field.placeholder = seen ? typed(seen.last, seen.high - seen.low) : "held";
    slider.disabled = !seen;
    if (slider.disabled || slider.matches(":active")) return;
    // An input that has never moved can still be tried on either side.
    const margin = seen.low === seen.high ? Math.abs(seen.low) / 10 || 1 : 0;
    const [low, high] = [seen.low - margin, seen.high + margin];
    const step = roundUp((high - low) / 200);
    const [min, max] = [Math.floor(low / step), Math.ceil(high / step)].map((n) => (n * step).toPrecision(15));
    Object.assign(slider, { min, max, step, value: entered(field) ?? seen.last });
  }

  return { name, field, follow, row: [h("span", {}, name), slider, field] };
}

function traces(output, past, reply, step) {
  const [path, holding] = reply.candidates;
  const before = offsets(past).map((offset) => (offset - reply.next_offset) * step);
  const x = path.y[output].map((_, n) => n * step);
  const edge = (name, y) => ({ ...line(name, x, y[output], "band", { width: 0 }), legendgroup: "band" });
  const measured = readings("measured", before, past.y[output], "measured", { width: 2.5 });
  return [
    measured,
    measured.mode === "markers" && line("estimated", before, past.predicted[output], "predicted", { width: 1 }),
    line("forecast", x, path.y[output], "predicted", { width: 2 }),
    { ...edge("lower", path.lower), showlegend: false },
    { ...edge("95% band", path.upper), fill: "tonexty", fillcolor: colour("band") },
    holding && line("inputs held", x, holding.y[output], "muted", { dash: "dot" }),
  ].filter(Boolean);
}

export function forecast(view) {
  const plot = canvas(view.signal);
  const steps = horizonField();
  const settings = view.session.inputs.map(setting);
  const warnings = h("span");
  const hold = h("button", { disabled: true }, "Hold all");
  hold.onclick = () => {
    for (const { field } of settings) field.value = "";
    touch(plot);
  };

  async function render() {
    if (!view.session.next_offset) return NO_SAMPLES;
    if (badHorizon(steps)) return badHorizon(steps);
    const ranges = await inputRanges(view);
    for (const { name, follow } of settings) follow(ranges.get(name));
    const moves = new Map(settings.map(({ name, field }) => [name, entered(field)]).filter(([, to]) => to !== null));
    hold.disabled = !moves.size;
    const horizon = await horizonOf(view, steps, view.session.inputs);
    const reply = await ahead(view, moves.size ? [moves, new Map()] : [moves], horizon);
    const back = Math.min(Math.max(Math.round(horizon / 2), PAST[0]), PAST[1]);
    const past = await between(view, reply.next_offset - back, reply.next_offset);
    const wrong = settings.find(({ field }) => !field.validity.valid);
    fill(
      warnings,
      caveats(reply),
      wrong && h("span", { class: "badge bad" }, `${wrong.name} is no number, so it is held`),
    );
    const [unit, step] = timeUnit(view, horizon);
    const drawn = traces(view.output, past, reply, step);
    const yaxis = axis(view.output, { zeroline: false, ...fitting(drawn.flatMap(({ y }) => y)) });
    await draw(plot, drawn, { xaxis: axis(`${unit} from now`), yaxis, uirevision: `${horizon} ${view.output}` });
  }

  const controls = [warnings, labelled("Steps", steps), settings.length > 0 && hold];
  const body = [
    plot,
    h(
      "div",
      { class: "settings" },
      settings.map(({ row }) => row),
    ),
  ];
  const title = settings.length ? "What if" : "Forecast";
  return card(view, { name: "forecast", title, controls, body, render, every: 1_000 });
}
