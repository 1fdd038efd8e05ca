// What the model has left unexplained: the residuals' correlation with their own past, or with an input.

import { h, labelled, offer } from "../dom.js";
import { axis, canvas, colour, draw, literal } from "../plot.js";
import { card } from "./card.js";

export function residuals(view) {
  const plot = canvas(view.signal);
  const against = offer(h("select"), [["", "their own past"], ...view.session.inputs.map((name) => [name, name])]);

  async function render() {
    const { autocorrelation, input_correlation, correlation_bound: bound } = view.diagnostics.outputs[view.output];
    const input = against.value;
    const y = input ? input_correlation[input] : autocorrelation;
    if (!y.length || bound === null) return "There are too few residuals so far.";
    const marker = { color: y.map((value) => colour(Math.abs(value) > bound ? "error" : "predicted")) };
    const bars = { type: "bar", name: literal(input || "autocorrelation"), x0: input ? 0 : 1, y, marker };
    const band = { type: "rect", xref: "paper", x0: 0, x1: 1, y0: -bound, y1: bound, layer: "below" };
    const reach = Math.max(0.3, 1.2 * bound);
    await draw(plot, [bars], {
      xaxis: axis("lag"),
      yaxis: axis("correlation", { autorangeoptions: { include: [-reach, reach] }, hoverformat: ".2f" }),
      shapes: [{ ...band, fillcolor: colour("band"), line: { width: 0 } }],
      margin: { l: 44, r: 4, t: 6, b: 32 },
      showlegend: false,
    });
  }

  const hint = h("p", { class: "muted" }, "A good model's bars stay near the band.");
  const controls = labelled("Against", against);
  return card(view, { name: "residuals", title: "Residuals", controls, body: [plot, hint], render, every: 3_000 });
}
