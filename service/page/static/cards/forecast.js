// What if the inputs moved now: the forecast with its band, beside the one for holding them.

import { entered, fill, h, labelled } from "../dom.js";
import { number, roundUp } from "../format.js";
import { axis, canvas, colour, draw, line, readings } from "../plot.js";
import { between, extent, offsets } from "../tail.js";
import { ahead, caveats, horizonField, valueField } from "./ahead.js";
import { NO_SAMPLES, card, touch } from "./card.js";

const HORIZON = 50;

/** A slider over the input's recent range, and a field for any value. Left empty, the input is held. */
function setting(name) {
  const field = valueField(name);
  const slider = h("input", { type: "range", "aria-label": `${name}, slider` });
  slider.oninput = () => (field.value = slider.value);

  function follow(column) {
    const seen = extent(column);
    field.placeholder = seen ? number(seen.last, 5) : "held";
    slider.disabled = !seen || seen.low === seen.high;
    if (slider.disabled || slider.matches(":active")) return;
    const step = roundUp((seen.high - seen.low) / 200);
    const [min, max] = [Math.floor(seen.low / step), Math.ceil(seen.high / step)].map((n) =>
      (n * step).toPrecision(12),
    );
    Object.assign(slider, { min, max, step, value: entered(field) ?? seen.last });
  }

  return { name, field, follow, row: [h("span", { title: name }, name), slider, field] };
}

function traces(output, past, reply) {
  const [path, holding] = reply.candidates;
  const before = offsets(past).map((offset) => offset - reply.next_offset);
  const x = path.y[output].map((_, n) => n);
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
  const steps = horizonField(HORIZON);
  const settings = view.session.inputs.map(setting);
  const warnings = h("span");
  const hold = h("button", { disabled: true }, "Hold all");
  hold.onclick = () => {
    for (const { field } of settings) field.value = "";
    touch(plot);
  };

  async function render() {
    if (!view.session.next_offset) return NO_SAMPLES;
    for (const { name, follow } of settings) follow(view.tail.u[name]);
    const moves = new Map(settings.map(({ name, field }) => [name, entered(field)]).filter(([, to]) => to !== null));
    hold.disabled = !moves.size;
    const horizon = entered(steps) ?? HORIZON;
    const reply = await ahead(view, moves.size ? [moves, new Map()] : [moves], horizon);
    const past = await between(view, reply.next_offset - Math.max(horizon, HORIZON), reply.next_offset);
    fill(warnings, caveats(reply));
    const layout = { xaxis: axis("samples from now"), yaxis: axis(view.output, { zeroline: false }) };
    await draw(plot, traces(view.output, past, reply), { ...layout, uirevision: `${horizon} ${view.output}` });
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
