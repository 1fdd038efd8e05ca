// A session's name, its health, its flags, its buttons and the choice of output.

import { WRITES, action, download } from "./actions.js";
import { ago } from "./clock.js";
import { fill, h } from "./dom.js";
import { duration, plural } from "./format.js";
import { findings, stateBadge } from "./health.js";
import { linkWith } from "./links.js";

function flags(diagnostics) {
  const { warming_up, resting, drift, poorly_excited, out_of_range, under_feedback, dropped, outputs } = diagnostics;
  const drifting = Object.keys(outputs).filter((name) => outputs[name].drift);
  const lamp = (text, lit, tone, meaning, names = []) => {
    const named = names.length > 3 ? plural(names.length, "signal") : names.join(", ");
    const title = [meaning, ...names].join("\n");
    return lit && h("li", { class: `lit ${tone}`, title }, text, named && `: ${named}`);
  };
  return [
    lamp("Warming up", warming_up, "warn", "Too few samples, or too few since a break, to trust the model."),
    lamp("Frozen", !diagnostics.learning, "info", "The model predicts, but does not learn."),
    lamp("At rest", resting, "info", "The plant is not moving, so its samples are not learned."),
    lamp("Drift", drift, "bad", "Recent errors are well above their usual level: the plant has changed.", drifting),
    lamp("Poor excitation", diagnostics.poor_excitation, "warn", "An input moves too little to learn.", poorly_excited),
    lamp("Out of range", out_of_range.length > 0, "warn", "A spike, a stuck sensor or a change.", out_of_range),
    lamp("Stuck", diagnostics.stuck.length > 0, "bad", "It only repeats, so it counts as missing.", diagnostics.stuck),
    lamp("Under feedback", under_feedback.length > 0, "info", "A controller sets this input.", under_feedback),
    lamp("Dropped updates", dropped > 0, "bad", "Updates were thrown away, as they would not have been finite."),
  ];
}

export function header(view) {
  const { id, inputs, outputs, model, sample_time } = view.session;
  const state = h("span");
  const facts = h("p", { class: "muted" });
  const lamps = h("ul", { class: "flags", "aria-label": "Flags" });
  const needs = h("div", { class: "needs", role: "group", "aria-label": "Needs attention" });
  const tabs = h("div", { class: "tabs", role: "group", "aria-label": "Output", hidden: outputs.length === 1 });
  const warning = h("p", { class: "warning bad", role: "alert" });

  async function toggle() {
    const learning = !view.session.learning;
    view.session = await view.call("", { method: "PATCH", body: { learning } });
    render();
    view.invalidate();
    return learning ? "Learning again." : "Frozen. The model goes on predicting, and learns nothing.";
  }

  function render() {
    const { session, diagnostics } = view;
    const parts = [
      model.kind !== "auto" && model.kind,
      `${plural(inputs.length, "input")}, ${plural(outputs.length, "output")}`,
      plural(session.next_offset, "sample") + (sample_time ? `, every ${duration(sample_time)}` : ""),
    ];
    const came = diagnostics?.last_data && [" · data last came ", ago(diagnostics.last_data, true)];
    fill(facts, parts.filter(Boolean).join(" · "), came);
    fill(warning, session.warning);
    fill(freeze, session.learning ? "Freeze" : "Unfreeze");
    const link = (name) => ({ href: linkWith({ output: name }), "aria-current": name === view.output && "true" });
    fill(
      tabs,
      outputs.map((name) => h("a", link(name), name)),
    );
    if (!diagnostics) return;
    fill(state, stateBadge(diagnostics.health));
    fill(needs, findings(diagnostics.health));
    fill(lamps, flags(diagnostics));
  }

  const freeze = action("", toggle, WRITES);
  const timer = setInterval(render, 2_000);
  view.signal.addEventListener("abort", () => clearInterval(timer));
  view.addEventListener("change", render);
  render();
  const buttons = h("div", { class: "controls" }, freeze, download("Download CSV", view, "/samples.csv", `${id}.csv`));
  return h("header", {}, h("h1", {}, id), state, lamps, buttons, facts, warning, needs, tabs);
}
