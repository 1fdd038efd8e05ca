// Plotly, in the page's colours.

import { h } from "./dom.js";
import { digitsFor, shortened } from "./format.js";
import { extent } from "./tail.js";

const CONFIG = {
  displaylogo: false,
  showTips: false,
  // Named one by one, as Plotly's own set includes a button that uploads the data to its cloud.
  modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
  doubleClick: "autosize",
};
const SERIES = 8;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const seriesName = (n) => `series-${n % SERIES}`;

/** Plotly reads tags and entities in every label. Each signal's name goes through this first. */
export const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** An axis's title can run no further than a small plot is high. */
const LONGEST_TITLE = 40;

export function axis(title, options = {}) {
  return {
    title: { text: literal(shortened(title, LONGEST_TITLE)), standoff: 6, font: { size: 11 } },
    gridcolor: colour("grid"),
    zerolinecolor: colour("border"),
    exponentformat: "e",
    minexponent: 7,
    hoverformat: ",.7~g",
    automargin: true,
    ...options,
  };
}

/** Options for an axis that shows these values distinctly, however far from zero they lie. */
export function fitting(values) {
  const { low, high } = extent(values) ?? { low: 0, high: 0 };
  const digits = digitsFor(Math.max(-low, high), high - low, 4);
  return { hoverformat: `,.${digits}~g`, ...(digits > 7 && { tickformat: `,.${digits}~g` }) };
}

export function line(name, x, y, tint, style = {}) {
  return { name: literal(name), x, y, mode: "lines", line: { color: colour(tint), width: 1.5, ...style } };
}

/** A line cannot show a value between two nulls, so sparse values, such as lab results, are drawn as dots. */
export function readings(name, x, y, tint, style = {}) {
  const measured = y.filter((value) => value !== null).length;
  const sparse = measured < 0.8 * y.length || measured < 2;
  const marker = { color: colour(tint), size: measured > 300 ? 4 : 7, line: { color: colour("text"), width: 1 } };
  return { ...line(name, x, y, tint, style), ...(sparse && { mode: "markers", marker }) };
}

/** Makes an element for `draw`. It follows its box's size until the signal aborts. */
export function canvas(signal) {
  const element = h("div", { class: "plot" });
  const observer = new ResizeObserver(() => element.data && element.offsetWidth && Plotly.Plots.resize(element));
  observer.observe(element);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    Plotly.purge(element);
  });
  return element;
}

export async function draw(element, traces, layout, config = {}) {
  // A reply can arrive after the user has left for another session.
  if (!element.isConnected) return;
  const common = {
    autosize: true,
    margin: { l: 56, r: 12, t: 28, b: 36 },
    font: { family: "system-ui, sans-serif", size: 11, color: colour("muted") },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "x unified",
    template: { layout: { xaxis: { spikecolor: colour("muted"), spikethickness: -2 } } },
    hoverlabel: { namelength: -1, bordercolor: colour("border"), font: { color: colour("text") } },
    uirevision: true,
  };
  await Plotly.react(element, traces, { ...common, ...layout }, { ...CONFIG, ...config });
}
