// How far to trust the model: its errors, always beside those of repeating the last value.

import { fill, h, table } from "../dom.js";
import { number } from "../format.js";
import { linkWith } from "../links.js";
import { card } from "./card.js";

const VERDICTS = {
  too_early: ["Too early", "info", "There are too few measurements to judge the model."],
  no_fit: ["No fit", "bad", "Lately it predicts no better than the mean."],
  no_gain: ["No gain", "warn", "Lately it is not clearly better than the last value, at one step or in forecasts."],
  useful: ["Useful", "good", "Lately it predicts better than repeating the last value."],
  blind: ["Cannot tell", "bad", "Its sensor is stuck or absent, so these figures are from before that."],
};
const RATIO = ["Ratio", "The model's error over that of repeating the last value. Below 1, the model is better."];

const badge = (verdict) => h("span", { class: `badge ${VERDICTS[verdict][1]}` }, VERDICTS[verdict][0]);

/** A model can be judged only while its output is measured. */
function verdictOn({ diagnostics }, name) {
  const dead = ({ reason, signal }) => signal === name && ["stuck", "absent"].includes(reason);
  const blind = diagnostics.stuck.includes(name) || diagnostics.health.findings.some(dead);
  return blind ? "blind" : diagnostics.outputs[name].verdict;
}

function ratio({ model, last_value }) {
  if (!last_value) return number(null);
  return h("strong", { class: model < last_value ? "good" : "warn" }, number(model / last_value, 2));
}

function errors({ one_step, forecast }, horizon, span, title) {
  const row = (label, each) => [label, number(each.model), number(each.last_value), ratio(each)];
  const headings = [title, "Model", ["Last value", "The error of repeating the last measured value."], RATIO];
  return table(headings, [row("1 step ahead", one_step[span]), row(`${horizon} steps ahead`, forecast[span])]);
}

function overview(view) {
  const rows = view.session.outputs.map((name) => {
    const { one_step, forecast } = view.diagnostics.outputs[name];
    const link = h("a", { href: linkWith({ output: name }) }, name);
    return [link, badge(verdictOn(view, name)), ratio(one_step.recent), ratio(forecast.recent)];
  });
  const horizon = view.diagnostics.forecast_horizon;
  return table(["Recent ratios", "Verdict", ["1 step", RATIO[1]], [`${horizon} steps`, RATIO[1]]], rows);
}

export function accuracy(view) {
  const several = view.session.outputs.length > 1;
  const body = h("div", { class: several ? "stack scroll" : "stack" });

  function render() {
    const output = view.diagnostics.outputs[view.output];
    const [verdict, horizon] = [verdictOn(view, view.output), view.diagnostics.forecast_horizon];
    fill(
      body,
      several && h("h3", {}, view.output),
      h("p", { class: "verdict" }, badge(verdict), " ", VERDICTS[verdict][2]),
      errors(output, horizon, "recent", "RMS error, lately"),
      h("details", {}, h("summary", {}, "Since the start"), errors(output, horizon, "overall", "RMS error, overall")),
      several && overview(view),
    );
  }

  return card(view, { name: "accuracy", title: "Accuracy", body, render });
}
