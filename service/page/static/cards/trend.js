// Measured against predicted, the error and the inputs, in lanes on one time axis.

import { h, labelled, offer } from "../dom.js";
import { count, number } from "../format.js";
import { axis, canvas, colour, draw, line, literal, readings, seriesName } from "../plot.js";
import { between, extent, length, offsets, times } from "../tail.js";
import { NO_SAMPLES, card, touch } from "./card.js";

const SIZES = [100, 300, 1_000, 3_000, 10_000];
const FIRST_INPUTS = 3;
const MOST_BREAKS = 50;
/** In pixels. */
const LANE = { output: 220, other: 60, gap: 26, margins: 64 };

/** The samples' own times if all have one and they only go forward, and otherwise their offsets. */
function abscissa(page) {
  const t = times(page);
  const dated = typeof t[0] === "string";
  const x = dated ? t.map((each) => new Date(each)) : t;
  if (!t.every((each, n) => each !== null && typeof each === typeof t[0] && (!n || x[n] > x[n - 1]))) {
    return [offsets(page), axis("sample", { type: "linear", hoverformat: ",d", separatethousands: true })];
  }
  if (dated) return [x, axis("local time", { type: "date", hoverformat: "" })];
  return [x, axis("t (s)", { type: "linear", hoverformat: ",.13~g", exponentformat: "none" })];
}

/** A null input holds its last value. */
function held(column) {
  let last = null;
  return column.map((value) => (last = value ?? last));
}

/** An axis centred on zero. In so low a lane, Plotly's own ticks would often be zero alone. */
function symmetric(column) {
  const { low, high } = extent(column) ?? { low: 0, high: 0 };
  const largest = Math.max(-low, high) || 1;
  const tickvals = [-1, 0, 1].map((sign) => sign * Number(largest.toPrecision(2)));
  const reach = [-1.15 * largest, 1.15 * largest];
  return {
    tickvals,
    ticktext: tickvals.map((each) => number(each)),
    autorangeoptions: { include: reach },
    zeroline: true,
  };
}

/** Each lane's name, its traces, and any options for its axis. */
function lanes(page, x, output, inputs) {
  const [y, predicted] = [page.y[output], page.predicted[output]];
  const error = y.map((value, n) => (value === null || predicted[n] === null ? null : value - predicted[n]));
  const unlisted = (trace) => [{ ...trace, showlegend: false }];
  return [
    [output, [readings("measured", x, y, "measured", { width: 3.5 }), line("predicted", x, predicted, "predicted")]],
    ["error: measured − predicted", unlisted(readings("error", x, error, "error", { width: 1 })), symmetric(error)],
    ...inputs.map(([name, n]) => [name, unlisted(line(name, x, held(page.u[name]), seriesName(n), { shape: "hv" }))]),
  ];
}

function figure(page, output, inputs, uirevision) {
  const [x, xaxis] = abscissa(page);
  const rows = lanes(page, x, output, inputs);
  const inner = LANE.output + (rows.length - 1) * (LANE.other + LANE.gap);
  const dotted = { color: colour("muted"), width: 1, dash: "dot" };
  const breaks = page.restarts.slice(-MOST_BREAKS).map((offset) => x[offset - page.start]);
  const layout = {
    xaxis: { ...xaxis, anchor: `y${rows.length}`, uirevision },
    legend: { orientation: "h", x: 0.5, xanchor: "center", y: 1, yanchor: "bottom" },
    hoversubplots: "axis",
    annotations: [],
    shapes: breaks.map((at) => ({ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: dotted })),
  };
  const traces = rows.flatMap(([name, lines, options], n) => {
    const bottom = (rows.length - 1 - n) * (LANE.other + LANE.gap);
    const domain = [bottom / inner, (bottom + (n ? LANE.other : LANE.output)) / inner];
    const suffix = n ? n + 1 : "";
    layout[`yaxis${suffix}`] = axis("", {
      domain,
      nticks: n ? 5 : 9,
      zeroline: false,
      ...options,
      uirevision: `${uirevision} ${output} ${name}`,
    });
    const place = { xref: "paper", yref: "paper", x: 0, y: domain[1], xanchor: "left", yanchor: "bottom" };
    layout.annotations.push({ text: literal(name), showarrow: false, font: { color: colour("text") }, ...place });
    return lines.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  return { traces, layout, height: inner + LANE.margins };
}

export function trend(view) {
  const plot = canvas(view.signal);
  const size = offer(
    h("select"),
    SIZES.map((each) => [each, count(each)]),
    300,
  );
  const position = h("input", { type: "range", "aria-label": "Position in the history" });
  const range = h("span", { class: "muted" });
  const live = h("button", { onclick: () => pauseAt(end === null ? view.session.next_offset : null) });
  const boxes = view.session.inputs.map((_, n) => h("input", { type: "checkbox", checked: n < FIRST_INPUTS }));
  /** The offset after the last sample shown, or null to follow the newest. */
  let end = null;
  let shown = {};
  let zoom = 1;
  let listening = false;

  function pauseAt(offset, keepZoom = false) {
    end = offset;
    if (!keepZoom) zoom += 1;
    touch(plot);
  }

  /** A paused window is fetched once, however many samples arrive meanwhile. */
  async function samples(last, wanted) {
    const key = [last, wanted].join();
    if (end === null || shown.key !== key) shown = { key, page: await between(view, last - wanted, last) };
    return shown.page;
  }

  async function render() {
    const { first_offset, next_offset, inputs } = view.session;
    const wanted = Number(size.value);
    const earliest = Math.min(next_offset, first_offset + wanted);
    const last = Math.max(end ?? next_offset, earliest);
    Object.assign(position, { min: earliest, max: next_offset, value: last, disabled: earliest === next_offset });
    live.textContent = end === null ? "Pause" : "Go live";
    live.className = end === null ? "" : "primary";
    const page = await samples(last, wanted);
    if (!length(page)) return NO_SAMPLES;
    range.textContent = `samples ${count(page.start)} to ${count(page.start + length(page) - 1)}`;
    const chosen = inputs.map((name, n) => [name, n]).filter(([, n]) => boxes[n].checked);
    const { traces, layout, height } = figure(page, view.output, chosen, zoom);
    plot.style.minHeight = `${height}px`;
    await draw(plot, traces, layout);
    if (!listening && plot.on) {
      // What the user zooms into would otherwise scroll out of the window.
      plot.on(
        "plotly_relayout",
        (change) => "xaxis.range[0]" in change && pauseAt(end ?? Number(position.value), true),
      );
      listening = true;
    }
  }

  position.oninput = () => pauseAt(position.value === position.max ? null : position.valueAsNumber);
  size.oninput = () => {
    zoom += 1;
    view.keep(Number(size.value));
  };
  const choices = boxes.map((box, n) => h("label", {}, box, view.session.inputs[n]));
  const body = [
    plot,
    h("div", { class: "history" }, position, range),
    boxes.length > 1 && h("div", { class: "choices", role: "group", "aria-label": "Inputs shown" }, choices),
  ];
  return card(view, { name: "trend", title: "Trend", controls: [labelled("Window", size), live], body, render });
}
