// The relative gain array of the signals that are ticked.

import { fill, h, table } from "../dom.js";
import { card } from "./card.js";

export function pairing(view) {
  const { inputs, outputs } = view.session;
  const size = Math.min(inputs.length, outputs.length);
  if (size < 2) return null;
  const boxesOf = (names) => names.map((value, n) => h("input", { type: "checkbox", value, checked: n < size }));
  const boxes = [inputs, outputs].map(boxesOf);
  const result = h("div", { class: "stack scroll" });

  function show({ inputs, outputs, relative_gains, pairs }) {
    const cell = ({ value, lower, upper }) => `${value.toFixed(2)} (${lower.toFixed(2)} to ${upper.toFixed(2)})`;
    const rows = outputs.map((output, n) => [output, ...relative_gains[n].map(cell)]);
    const advised = Object.entries(pairs ?? {}).map(([output, input]) => `${output} with ${input}`);
    const words = pairs ? `Control ${advised.join(", and ")}.` : "No pairing is surely positive throughout.";
    fill(result, table(["With 95% intervals", ...inputs], rows), h("p", {}, words));
  }

  async function render() {
    const [inputs, outputs] = boxes.map((row) => row.filter((box) => box.checked).map((box) => box.value));
    if (inputs.length < 2 || inputs.length !== outputs.length)
      return fill(result, "Tick two or more outputs, and as many inputs.");
    try {
      show(await view.call("/pairing", { method: "POST", body: { inputs, outputs } }));
    } catch (error) {
      // Other signals may have an answer, so the boxes stay in view.
      if (error.status !== 409) throw error;
      fill(result, error.message);
    }
  }

  const choice = (box) => h("label", {}, box, box.value);
  const choices = boxes.map((row) => h("div", { class: "choices" }, row.map(choice)));
  return card(view, { name: "pairing", title: "Relative gains", body: [choices, result], render, every: 5_000 });
}
