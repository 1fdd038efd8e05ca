// The present model, and a saved one, on a file that they have not learned.

import { mistake } from "../actions.js";
import { Problem, callService } from "../api.js";
import { entered, fill, h, labelled, offer, table } from "../dom.js";
import { number, plural } from "../format.js";
import { axis, canvas, draw, line, readings } from "../plot.js";
import { readingOptions } from "../reading.js";
import { LARGEST, inBase64 } from "../upload.js";
import { card } from "./card.js";
import { models } from "./export.js";

/** A file's batches, as one record. */
function joined(batches, timed) {
  const columns = (part) =>
    Object.fromEntries(Object.keys(batches[0][part]).map((name) => [name, batches.flatMap((b) => b[part][name])]));
  return { u: columns("u"), y: columns("y"), t: timed && batches[0].t ? batches.flatMap(({ t }) => t) : null };
}

export function check(view) {
  const chooser = h("input", { type: "file", "aria-label": "File to check", onchange: () => attempt(true) });
  const rival = h("select", { "aria-label": "Compare with", onchange: () => attempt(false) });
  const horizon = h("input", { class: "value", type: "number", min: 1, onchange: () => attempt(false) });
  const options = readingOptions(() => attempt(true));
  const status = h("p", { role: "status" }, "Choose a file with this session's signals. Nothing is learned from it.");
  const [scores, plot] = [h("div"), canvas(view.signal)];
  const results = h("div", { class: "stack", hidden: true }, scores, plot);
  let [record, checks, busy] = [null, [], Promise.resolve()];
  plot.style.height = "300px";

  async function read(file) {
    if (file.size > LARGEST * 2 ** 20) throw mistake(`This file has more than ${LARGEST} MiB.`);
    const { inputs, outputs, sample_time } = view.session;
    const upload = { name: file.name, content: await inBase64(file), options: options.values() };
    const post = (task, body) => callService(`/files/${task}`, { method: "POST", body, patient: true });
    const { time } = await post("columns", upload);
    const timing = sample_time ? { time, sample_time } : {};
    const found = await post("samples", { ...upload, inputs, outputs, options: { ...upload.options, ...timing } });
    return joined(found.batches, Boolean(sample_time));
  }

  async function simulate() {
    const ask = (more) =>
      view.call("/check", { method: "POST", body: { ...record, horizon: entered(horizon), ...more }, patient: true });
    const live = await ask();
    checks = [["Present model", live, "predicted"]];
    // Both take one lead-in, so that they are scored on the same samples.
    const saved = rival.value && (await ask({ snapshot: Number(rival.value), lead_in: live.lead_in }));
    if (saved) checks.push([`Snapshot ${rival.value}`, saved, "series-0"]);
    const outside = live.extrapolating && " The file leaves the range that the model has learned from.";
    fill(status, `Simulated from the inputs alone, after a lead-in of ${plural(live.lead_in, "sample")}.`, outside);
  }

  /** Checks take turns, so that the latest choice is the one that is shown. */
  function attempt(afresh) {
    busy = busy.then(async () => {
      if (!chooser.files[0]) return;
      checks = [];
      fill(status, "Checking…");
      try {
        if (afresh) record = null;
        record ??= await read(chooser.files[0]);
        await simulate();
      } catch (error) {
        if (!(error instanceof Problem)) return reportError(error);
        fill(status, h("span", { class: "bad" }, options.explain(error.message)));
      }
      await show();
    });
  }

  async function show() {
    results.hidden = !checks.length;
    if (!checks.length) return;
    const own = checks.map(([name, { outputs }, tint]) => [name, outputs[view.output], tint]);
    const { last_value, plot: shown } = own[0][1];
    const row = (name, score) => [name, score?.fit == null ? "–" : `${number(score.fit)}%`, number(score?.rms_error)];
    const rows = [...own.map(([name, { model }]) => row(name, model)), row("Last value", last_value)];
    fill(scores, table(["Simulated by", ["Fit", "100% is exact, and 0 is as good as the mean."], "RMS error"], rows));
    const traces = [
      readings("Measured", shown.row, shown.measured, "measured"),
      line("Last value", shown.row, shown.last_value, "muted", { dash: "dot" }),
      ...own.map(([name, result, tint]) => line(name, shown.row, result.plot.model, tint)),
    ];
    await draw(plot, traces, { xaxis: axis("sample"), yaxis: axis(view.output), uirevision: view.output });
  }

  async function render() {
    offer(rival, [["", "Nothing"], ...(await models(view)).slice(1)]);
    await show();
  }

  const controls = [chooser, labelled("Compare with", rival), labelled("Restart after", horizon)];
  horizon.placeholder = "never";
  const body = [status, results, options.element];
  return card(view, { name: "check", title: "Check on other data", controls, body, render, every: 5_000, always: true });
}
