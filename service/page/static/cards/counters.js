// The learners' counters, which are the evidence of their stability.

import { fill, h } from "../dom.js";
import { count, nearOne, number } from "../format.js";
import { card } from "./card.js";

function stability(diagnostics) {
  const { updates, skipped, dropped, projections, step_gain, largest_step_gain, parameters } = diagnostics;
  const fact = (name, value, title) => [h("dt", { title }, name), h("dd", {}, value)];
  const largest = h("span", { class: largest_step_gain >= 1 && "bad" }, nearOne(largest_step_gain));
  return h(
    "dl",
    {},
    fact("Updates", count(updates), "Measured outputs that were learned."),
    fact("Skipped", count(skipped), "In warm-up, frozen, at rest or in a spike."),
    fact("Dropped", count(dropped), "Thrown away, as they would not have been finite."),
    fact("Projections", count(projections), "Updates in which a parameter was held inside its box."),
    fact("Step gain", nearOne(step_gain), "The share of the error that the latest update removed."),
    fact("Largest gain", largest, "Below 1, an update cannot overshoot."),
    fact("Parameters", count(parameters)),
    fact("Their norm", number(diagnostics.parameter_norm)),
  );
}

export function counters(view) {
  const body = h("div");
  return card(view, {
    name: "counters",
    title: "Learning",
    body,
    render: () => fill(body, stability(view.diagnostics)),
  });
}
