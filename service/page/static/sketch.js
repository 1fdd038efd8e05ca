// A small curve with its band, in plain SVG. A wide plant has hundreds, which is too many for Plotly.

import { h } from "./dom.js";
import { digitsFor, number, roundUp } from "./format.js";

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat());
  return element;
}

/** From a value to its percentage along an axis that holds these, and the round values on it. */
function scale(values, margin, most) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  const spread = greatest - least || Math.abs(least) || 1;
  const [low, span] = [least - margin * spread, spread * (1 + 2 * margin)];
  const step = roundUp(span / most) ?? span;
  const first = Math.ceil(low / step);
  const ticks = Array.from(
    { length: Math.floor((low + span) / step + 1e-9) - first + 1 },
    (_, n) => (first + n) * step,
  );
  const text = (value) => number(value + 0, digitsFor(value, step, 2)).replace(/\.0+e/, "e");
  return { share: (value) => (100 * (value - low)) / span, ticks, text };
}

/**
 * `lower` and `upper` make a band. `mark` is a place on the x axis to point out, and `labels` stand at that axis's two
 * ends in place of its numbers. The y axis always holds zero, so that a small change looks small.
 */
export function sketch({ title, x, y, lower = y, upper = y, unit = "", mark, labels }) {
  const [across, up] = [scale(x, 0, 5), scale([0, ...lower, ...upper], 0.06, 4.5)];
  const [left, top] = [across.share, (value) => 100 - up.share(value)];
  const points = (values) => values.map((value, n) => `${left(x[n]).toFixed(2)},${top(value).toFixed(2)}`);
  const level = (at) => svg("line", { class: at ? "grid" : "zero", x1: 0, x2: 100, y1: top(at), y2: top(at) });
  const marked = left(mark) >= 0 && left(mark) <= 100;
  const drawing = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
    up.ticks.map(level),
    marked ? svg("line", { class: "mark", x1: left(mark), x2: left(mark), y1: 0, y2: 100 }) : [],
    svg("polygon", { points: [...points(upper), ...points(lower).reverse()].join(" ") }),
    svg("polyline", { points: points(y).join(" ") }),
  );
  const widest = Math.max(...up.ticks.map((at) => up.text(at).length), 1);
  const yTicks = up.ticks.map((at) => h("span", { style: `top: ${top(at)}%` }, up.text(at)));
  // Long numbers would run into one another.
  const sparse = across.ticks.some((at) => across.text(at).length > 7);
  const shown = across.ticks
    .filter((at) => !sparse || (left(at) > 15 && left(at) < 85))
    .filter((_, n) => !sparse || !(n % 2));
  const label = (at) => (unit && at === shown.at(-1) ? `${across.text(at)} ${unit}` : across.text(at));
  const xTicks = labels ?? shown.map((at) => h("span", { style: `left: ${left(at)}%` }, label(at)));
  return h(
    "figure",
    { class: "sketch" },
    h("figcaption", {}, title),
    h("div", { class: "up", style: `width: ${widest}ch` }, yTicks),
    drawing,
    h("div", { class: labels ? "ends" : "across" }, xTicks),
  );
}
