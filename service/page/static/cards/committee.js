// The networks that predict an output, and their shares of the blend.

import { fill, h, table } from "../dom.js";
import { count, nearOne, percent } from "../format.js";
import { card } from "./card.js";

const HEADINGS = [
  "Member",
  ["1-step weight", "Its share of the one-step prediction."],
  ["Forecast weight", "Its share of a forecast."],
  "Learner",
  "Parameters",
  ["Step gain", "The share of the error that its latest update removed."],
];

const share = (value) => h("span", { class: "share" }, h("meter", { value }), h("span", {}, percent(value)));

export function committee(view) {
  const body = h("div", { class: "scroll" });

  function render() {
    const rows = view.diagnostics.outputs[view.output].members.map((member) => [
      member.name,
      share(member.weight),
      share(member.forecast_weight),
      member.learner,
      count(member.parameters),
      nearOne(member.step_gain),
    ]);
    fill(body, table(HEADINGS, rows));
  }

  return card(view, { name: "committee", title: "Committee", body, render });
}
