// A session's name, its flags, its buttons and the choice of output.

import { action, download } from "./actions.js";
import { fill, h } from "./dom.js";
import { number, plural } from "./format.js";
import { linkTo } from "./links.js";

function flags(diagnostics) {
  const { warming_up, resting, drift, poorly_excited, out_of_range, under_feedback, dropped, outputs } = diagnostics;
  const drifting = Object.keys(outputs).filter((name) => outputs[name].drift);
  const lamp = (text, lit, tone, meaning, names = []) => {
    const named = names.length > 3 ? plural(names.length, "signal") : names.join(", ");
    const title = [meaning, ...names].join("\n");
    const state = lit ? { class: `lit ${tone}` } : { "aria-hidden": "true" };
    return h("li", { ...state, title }, text, named && `: ${named}`);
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

/** Returns a function that describes how fast samples arrive. */
function pace(view) {
  const opened = { at: Date.now(), offset: view.session.next_offset };
  let arrivals = [];
  return () => {
    const now = { at: Date.now(), offset: view.session.next_offset };
    if (now.offset !== (arrivals.at(-1) ?? opened).offset) arrivals = [...arrivals.slice(-9), now];
    if (!arrivals.length) return null;
    const [first, last] = [arrivals[0], arrivals.at(-1)];
    const rate = (last.offset - first.offset) / ((last.at - first.at) / 1_000);
    const flowing = now.at - last.at < 5_000 && rate >= 0.5;
    return flowing ? `${number(rate, 2)} a second` : `the latest came at ${new Date(last.at).toLocaleString()}`;
  };
}

export function header(view) {
  const { id, inputs, outputs, model, sample_time } = view.session;
  const facts = h("p", { class: "muted" });
  const lamps = h("ul", { class: "flags", "aria-label": "Flags" });
  const tabs = h("div", { class: "tabs", role: "group", "aria-label": "Output", hidden: outputs.length === 1 });
  const warning = h("p", { class: "warning bad", role: "alert" });
  const arriving = pace(view);
  const freeze = action("", async () => {
    const learning = !view.session.learning;
    view.session = await view.call("", { method: "PATCH", body: { learning } });
    render();
    view.invalidate();
    return learning ? "Learning again." : "Frozen. The model goes on predicting, and learns nothing.";
  });

  function render() {
    const parts = [
      model.kind,
      `${plural(inputs.length, "input")}, ${plural(outputs.length, "output")}`,
      sample_time && `period ${number(sample_time)} s`,
      plural(view.session.next_offset, "sample"),
      arriving(),
    ];
    fill(facts, parts.filter(Boolean).join(" · "));
    fill(warning, view.session.warning);
    fill(freeze, view.session.learning ? "Freeze" : "Unfreeze");
    fill(
      tabs,
      outputs.map((name) => h("a", { href: linkTo(id, name), "aria-current": name === view.output && "true" }, name)),
    );
    if (view.diagnostics) fill(lamps, flags(view.diagnostics));
  }

  const timer = setInterval(render, 2_000);
  view.signal.addEventListener("abort", () => clearInterval(timer));
  view.addEventListener("change", render);
  render();
  const buttons = h("div", { class: "controls" }, freeze, download("Download CSV", view, "/samples.csv", `${id}.csv`));
  return h("header", {}, h("h1", {}, id), lamps, buttons, facts, warning, tabs);
}
