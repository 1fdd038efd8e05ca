// The test to run for a path that is rough or unknown, within the limits that are typed in.

import { entered, fill, h, labelled, offer } from "../dom.js";
import { valueField } from "./ahead.js";
import { card } from "./card.js";

export function advice(view) {
  const input = h("select", { "aria-label": "Input" });
  const [inputLimits, outputLimits] = [0, 1].map(() => [valueField(), valueField()]);
  const longest = valueField();
  const [reason, text] = [h("p", { class: "muted" }), h("p", { role: "status" })];
  const limited = { input: null, output: null };

  /** Limits belong to one signal, so they are cleared when another takes its place. */
  function limitsOf(role, name, fields) {
    if (limited[role] !== null && limited[role] !== name) for (const field of fields) field.value = "";
    limited[role] = name;
    return fields.some((field) => field.value !== "") ? [[name, fields.map(entered)]] : [];
  }

  async function render() {
    const paths = (await view.paths()).filter(({ output }) => output === view.output);
    const poor = paths.filter(({ grade }) => ["rough", "unknown"].includes(grade));
    input.hidden = !poor.length;
    if (!paths.length) return "This session has no process model to test for.";
    if (!poor.length) return `No effect on ${view.output} needs a test.`;
    offer(
      input,
      poor.map((path) => [path.input, path.input]),
    );
    const path = poor.find((each) => each.input === input.value);
    fill(reason, path.reason);
    const limits = [...limitsOf("input", path.input, inputLimits), ...limitsOf("output", path.output, outputLimits)];
    if (limits.some(([, bounds]) => bounds.includes(null))) return fill(text, "Give both ends of a limit.");
    const body = { input: path.input, output: path.output, limits: Object.fromEntries(limits) };
    try {
      const { tests } = await view.call("/advice", { method: "POST", body: { ...body, longest: entered(longest) } });
      fill(text, tests[0]?.text);
    } catch (error) {
      // A slip must not hide the fields in which to mend it.
      if (error.status !== 422) throw error;
      fill(text, error.message);
    }
  }

  const pair = (name, [low, high]) => [labelled(`Lowest ${name}`, low), labelled(`Highest ${name}`, high)];
  const time = labelled(`Longest test, ${view.session.sample_time ? "s" : "samples"}`, longest);
  const fields = h("div", { class: "fields" }, pair("input", inputLimits), pair("output", outputLimits), time);
  const body = [reason, text, fields];
  return card(view, { name: "advice", title: "What to do next", controls: input, body, render, every: 5_000 });
}
