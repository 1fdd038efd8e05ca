// The trend's figure: measured against predicted, the error and the inputs, in lanes on one axis.

import { number, shortened } from "../format.js";
import { kindOf } from "../health.js";
import { axis, colour, fitting, line, literal, seriesName } from "../plot.js";
import { extent } from "../tail.js";

/** In pixels. */
const LANE = { output: 210, other: 54, gap: 26, margins: 88 };
const [LETTER, TICK] = [7, 110];
const MOST_MARKS = 100;

/** The gaps that are wide enough to interrupt a line. */
function wideGaps({ gaps, width }, { timed, first, last }) {
  const least = width === 1 ? 0 : (2 * (last.at(-1) - first[0])) / first.length;
  return timed ? gaps.filter(([before, after]) => after - before > least) : [];
}

/** A line through each point's extremes, so that no spike is lost. It stops at gaps and declared breaks. */
function through({ low, high }, summary, places, gaps) {
  const [x, y] = [[], []];
  const add = (at, value) => (x.push(at), y.push(value));
  const restarts = new Set(summary.restarts);
  let gap = 0;
  places.first.forEach((first, n) => {
    if (restarts.has(summary.offset[n])) add(first, null);
    const next = places.first[n + 1] ?? Infinity;
    const before = gaps[gap]?.[0] < next ? gaps[gap][0] : null;
    const falling = y.at(-1) > (low[n] + high[n]) / 2;
    add(first, falling ? high[n] : low[n]);
    if (summary.width > 1) add(before ?? places.last[n], falling ? low[n] : high[n]);
    if (before !== null) add(before, null);
    while (gaps[gap]?.[0] < next) gap += 1;
  });
  return [x, y];
}

/** A line cannot show a value that stands alone, such as a lab result, so each of those gets a dot. */
function dots(trace, run) {
  const { x, y } = trace;
  const alone = y.flatMap((value, n) => {
    const neighbours = [n - run, n + run].some((k) => y[k] != null);
    return value !== null && !neighbours ? [n] : [];
  });
  const marker = {
    color: trace.line.color,
    size: alone.length > 300 ? 4 : 7,
    line: { color: colour("text"), width: 1 },
  };
  const own = { name: `${trace.name} alone`, mode: "markers", marker, showlegend: false, hoverinfo: "skip" };
  return { ...own, x: alone.map((n) => x[n]), y: alone.map((n) => y[n]) };
}

/** A null input holds its last value. */
function held({ low, high }) {
  let last = null;
  const filled = low.map((value, n) => (last = value === null ? last : [value, high[n]]) ?? [null, null]);
  return { low: filled.map(([value]) => value), high: filled.map(([, value]) => value) };
}

/** An axis centred on zero. In so low a lane, Plotly's own ticks would often be zero alone. */
function symmetric(column) {
  const { low, high } = extent(column) ?? { low: 0, high: 0 };
  const largest = Math.max(-low, high) || 1;
  const tickvals = [-1, 0, 1].map((sign) => sign * Number(largest.toPrecision(2)));
  const range = [-1.15 * largest, 1.15 * largest];
  return { tickvals, ticktext: tickvals.map((each) => number(each)), range, zeroline: true };
}

/** Each lane's name, its traces, and any options for its axis. */
function lanes(summary, places, output, inputs) {
  const [gaps, exact] = [wideGaps(summary, places), summary.width === 1];
  const trace = (name, envelope, tint, style) => line(name, ...through(envelope, summary, places, gaps), tint, style);
  const dotted = (each) => [each, dots(each, exact ? 1 : 2)];
  const unlisted = (each) => ({ ...each, showlegend: false });
  const measured = trace("measured", summary.y[output], "measured", { width: exact ? 3.5 : 2.5 });
  const predicted = trace("predicted", summary.predicted[output], "predicted", { width: exact ? 1.5 : 1 });
  const error = trace("error", summary.error[output], "error", { width: 1 });
  const input = (name, n) => trace(name, held(summary.u[name]), seriesName(n), { shape: exact ? "hv" : "linear" });
  return [
    [output, [measured, predicted, dots(measured, exact ? 1 : 2)]],
    ["error: measured − predicted", dotted(unlisted(error)), symmetric(error.y)],
    ...inputs.map(([name, n]) => [name, [unlisted(input(name, n))]]),
  ];
}

const across = { yref: "paper", y0: 0, y1: 1 };
const rule = (name, at, tint, dash) => ({
  ...{ name, type: "line", x0: at, x1: at, ...across },
  line: { color: colour(tint), width: 1, dash },
});

function shade(name, x0, x1, tint, wide) {
  const label = { text: wide ? name : "", textposition: "top center", font: { size: 10 } };
  return { name, type: "rect", x0, x1, ...across, label, layer: "below", fillcolor: colour(tint), line: edge(tint) };
}

const edge = (tint) => ({ color: colour(tint), width: 1 });

function shapes(summary, places, { events, exclusions, selected, pin }, pixels) {
  const { at, first, last, timed } = places;
  const wide = (x0, x1) => (pixels * (x1 - x0)) / (last.at(-1) - first[0]) > 70;
  const shaded = (name, tint, [x0, x1]) => shade(name, x0, x1, tint, wide(x0, x1));
  const longest = timed ? summary.gaps.toSorted((a, b) => b[1] - b[0] - (a[1] - a[0])).slice(0, MOST_MARKS) : [];
  const bad = exclusions.filter(({ start, stop }) => start < summary.stop && stop > summary.start);
  return [
    ...longest.map((gap) => shaded("no data", "gap", gap)),
    ...bad.map(({ start, stop }) => shaded("marked bad", "excluded", [at(start), at(stop - 1)])),
    ...summary.restarts.slice(-MOST_MARKS).map((offset) => rule("break", at(offset), "muted", "dot")),
    ...events.map((event) => rule("event", at(event.offset - 1), kindOf(event.kind)[1], "dash")),
    ...(selected ? [shaded("selected", "band", selected)] : []),
    ...(pin >= summary.start && pin < summary.stop ? [rule("pin", at(pin), "text", "solid")] : []),
  ];
}

/** Unseen, it puts each point's time into the box that follows the pointer. */
function timeTrace({ clock, timed, first }, y) {
  const text = first.map((at) => (timed ? "" : "sample ") + clock.format(at));
  const unseen = {
    mode: "lines",
    line: { width: 0 },
    showlegend: false,
    hovertemplate: "<b>%{text}</b><extra></extra>",
  };
  return { name: "time", x: first, y: first.map(() => y), text, ...unseen };
}

/** `marks` holds the events, the exclusions, a selected range of the axis, and the offset of a pin. */
export function figure(summary, places, output, inputs, marks, pixels) {
  const rows = lanes(summary, places, output, inputs);
  const inner = LANE.output + (rows.length - 1) * (LANE.other + LANE.gap);
  const [low, high] = [places.first[0], places.last.at(-1)];
  const range = low < high ? [low, high] : [low - 1, high + 1];
  const events = marks.events
    .filter(({ offset }) => offset > summary.start && offset <= summary.stop)
    .slice(0, MOST_MARKS);
  const ticks = places.clock.ticks(...range, Math.max(3, pixels / TICK));
  const flag = (event) => ({
    ...{ name: "event", x: places.at(event.offset - 1), yref: "paper", y: 1, yanchor: "middle", showarrow: false },
    ...{ text: "▼", font: { color: colour(kindOf(event.kind)[1]) } },
    hovertext: `<b>${kindOf(event.kind)[0]}</b><br>${literal(event.message).replace(/(.{50,}?) /g, "$1<br>")}`,
    hoverlabel: { bgcolor: colour("card"), font: { color: colour("text") } },
  });
  const layout = {
    xaxis: axis(places.clock.title, { type: "linear", anchor: `y${rows.length}`, range, tickangle: 0, ...ticks }),
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1 + (pixels < 600 ? 20 : 6) / inner, yanchor: "bottom" },
    margin: { l: 48, r: 16, t: pixels < 600 ? 44 : 30, b: 56 },
    hoversubplots: "axis",
    annotations: events.map(flag),
    shapes: shapes(summary, places, { ...marks, events }, pixels),
    uirevision: null,
  };
  Object.assign(layout.xaxis, { zeroline: false, ticklabelstandoff: 6, unifiedhovertitle: { text: " " } });
  const traces = rows.flatMap(([name, lines, options], n) => {
    const bottom = (rows.length - 1 - n) * (LANE.other + LANE.gap);
    const domain = [bottom / inner, (bottom + (n ? LANE.other : LANE.output)) / inner];
    const suffix = n ? n + 1 : "";
    const own = { domain, nticks: n ? 4 : 8, zeroline: false, fixedrange: true, ...fitting(lines[0].y), ...options };
    layout[`yaxis${suffix}`] = axis("", own);
    const place = { xref: "paper", yref: "paper", x: 0, y: domain[1], xanchor: "left", yanchor: "bottom", yshift: 2 };
    const text = literal(shortened(name, Math.floor((pixels - (pixels < 600 ? 70 : 300)) / LETTER)));
    layout.annotations.push({ text, showarrow: false, font: { color: colour("text") }, ...place });
    return lines.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  const anywhere = extent(traces[0].y)?.last ?? extent(traces[1].y)?.last ?? 0;
  return { traces: [timeTrace(places, anywhere), ...traces], layout, height: inner + LANE.margins };
}
