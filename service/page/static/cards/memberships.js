// Draws a block's membership curves: a panel for each input of the premise, and a colour for each rule.

import { shortened } from "../format.js";
import { axis, draw, fitting, line, seriesName } from "../plot.js";

export const PANELS = 6;
const COLUMNS = 3;
/** In pixels. */
const PANEL_WIDTH = 230;
const LETTER = 7;
const ROW_HEIGHT = 170;
/** Where a curve is sampled, in widths from its centre. */
const GRID = Array.from({ length: 51 }, (_, n) => (n - 25) / 10);
const HEIGHTS = GRID.map((z) => Math.exp(-z * z));

/** Draws the panels from input number `first` on. `picked` holds a flag for each rule: the others fade. */
export async function drawMemberships(plot, rules, first, picked) {
  const inputs = rules[0].premise.slice(first, first + PANELS);
  const columns = Math.min(inputs.length, COLUMNS, Math.floor(plot.offsetWidth / PANEL_WIDTH) || 1);
  const rows = Math.ceil(inputs.length / columns);
  const layout = {
    grid: { rows, columns, pattern: "independent", xgap: 0.18, ygap: 0.35 },
    margin: { l: 32, r: 12, t: 28, b: 40 },
    hovermode: "closest",
    showlegend: false,
    uirevision: [rules[0].output, rules[0].member, rules[0].block, first].join(),
  };
  const traces = inputs.flatMap(({ input }, n) => {
    const suffix = n ? n + 1 : "";
    const edges = rules.map((rule) => rule.premise[first + n]).flatMap((m) => [m.centre - m.width, m.centre + m.width]);
    const title = shortened(input, Math.floor(plot.offsetWidth / columns / LETTER));
    layout[`xaxis${suffix}`] = axis(title, { zeroline: false, nticks: 4, ...fitting(edges) });
    layout[`yaxis${suffix}`] = axis("", { range: [0, 1.05], dtick: 0.5, fixedrange: true, hoverformat: ".2f" });
    return rules.map((rule, r) => {
      const { centre, width } = rule.premise[first + n];
      const x = GRID.map((z) => centre + z * width);
      const curve = line(`rule ${rule.number}`, x, HEIGHTS, seriesName(r), picked[r] && { width: 3 });
      const opacity = picked.includes(true) && !picked[r] ? 0.2 : 1;
      return { ...curve, opacity, xaxis: `x${suffix}`, yaxis: `y${suffix}` };
    });
  });
  plot.style.minHeight = `${rows * ROW_HEIGHT + 40}px`;
  await draw(plot, traces, layout);
}
