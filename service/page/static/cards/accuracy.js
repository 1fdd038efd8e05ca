// How far to trust the model: its errors, always beside those of repeating the last value.

import { fill, h, table } from "../dom.js";
import { count, nearOne, number } from "../format.js";
import { linkTo } from "../links.js";
import { card } from "./card.js";

const VERDICTS = {
  too_early: ["Too early", "info", "There are too few measurements to judge the model."],
  no_fit: ["No fit", "bad", "Lately it predicts no better than the mean."],
  no_gain: ["No gain", "warn", "Lately it predicts no better than repeating the last value."],
  useful: ["Useful", "good", "Lately it predicts better than repeating the last value."],
};
const RATIO = ["Ratio", "The model's error over that of repeating the last value. Below 1, the model is better."];

const badge = (verdict) => h("span", { class: `badge ${VERDICTS[verdict][1]}` }, VERDICTS[verdict][0]);

function ratio({ model, last_value }) {
  if (!last_value) return number(null);
  return h("strong", { class: model < last_value ? "good" : "warn" }, number(model / last_value, 2));
}

function errors({ one_step, forecast }, horizon) {
  const row = (label, each) => [label, number(each.model), number(each.last_value), ratio(each)];
  const rows = (name, { recent, overall }) => [row(`${name}, recent`, recent), row(`${name}, overall`, overall)];
  const headings = ["RMS error", "Model", ["Last value", "The error of repeating the last measured value."], RATIO];
  return table(headings, [...rows("1 step", one_step), ...rows(`${horizon} steps`, forecast)]);
}

function overview(view) {
  const rows = view.session.outputs.map((name) => {
    const { verdict, one_step, forecast } = view.diagnostics.outputs[name];
    const link = h("a", { href: linkTo(view.session.id, name) }, name);
    return [link, badge(verdict), ratio(one_step.recent), ratio(forecast.recent)];
  });
  const horizon = view.diagnostics.forecast_horizon;
  return table(["Recent ratios", "Verdict", ["1 step", RATIO[1]], [`${horizon} steps`, RATIO[1]]], rows);
}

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

export function accuracy(view) {
  const several = view.session.outputs.length > 1;
  const body = h("div", { class: several ? "stack scroll" : "stack" });

  function render() {
    const output = view.diagnostics.outputs[view.output];
    fill(
      body,
      several && h("h3", {}, view.output),
      h("p", { class: "verdict" }, badge(output.verdict), " ", VERDICTS[output.verdict][2]),
      errors(output, view.diagnostics.forecast_horizon),
      several && overview(view),
      h("h3", {}, several ? "Learning, all outputs" : "Learning"),
      stability(view.diagnostics),
    );
  }

  return card(view, { name: "accuracy", title: "Accuracy", body, render });
}
