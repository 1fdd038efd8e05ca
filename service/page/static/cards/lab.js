// A lab result, typed in with the time at which its sample was drawn.

import { action, mistake, submitWith } from "../actions.js";
import { OFFSETS } from "../clock.js";
import { entered, fill, h, labelled } from "../dom.js";
import { present, readTime } from "../timeline.js";
import { valueField } from "./ahead.js";
import { NO_SAMPLES, card } from "./card.js";

export function lab(view) {
  const [value, time] = [valueField(), h("input", { class: "time" })];
  const [name, when, hint] = [h("span"), h("span"), h("p", { class: "muted" })];
  const save = action("Add result", add, { class: "primary" });

  async function byTime(output, t, result) {
    const body = { readings: { [output]: { t: [t], value: [result] } } };
    const receipt = await view.call("/readings", { method: "POST", body, patient: true });
    if (receipt.late) throw mistake("It was not taken: it is over 30 days old, or the inputs before it are not known.");
    return receipt.repeated ? "The session had" : "Added";
  }

  async function byOffset(output, offset, result) {
    await view.call("/measurements", { method: "POST", body: { offset, y: { [output]: result } } });
    return "Added";
  }

  async function add() {
    const [{ output }, result] = [view, entered(value)];
    if (result === null) throw mistake("Give the result as a number.");
    const { clock, latest } = await present(view);
    const at = readTime(time, clock, latest);
    const place = clock === OFFSETS ? "sample " : "";
    // A later reading would move the session's clock on, past samples that are still to come.
    if (at > latest) throw mistake(`That is after the newest sample, which is at ${place}${clock.format(latest)}.`);
    const outcome = await (clock === OFFSETS ? byOffset : byTime)(output, at, result);
    value.value = time.value = "";
    view.invalidate();
    return `${outcome} ${output} = ${result} at ${place}${clock.format(at)}.`;
  }

  async function render() {
    if (!view.session.next_offset) return NO_SAMPLES;
    const { clock, latest } = await present(view);
    time.placeholder = clock.format(latest);
    fill(name, view.output);
    fill(when, clock === OFFSETS ? "At sample" : "Drawn at");
    const timed = `Give the ${clock.title} at which the sample was drawn. Another result for it corrects the first.`;
    fill(hint, clock === OFFSETS ? "These samples have no times, so a result goes by its sample's number." : timed);
  }

  submitWith(save, value, time);
  const body = [h("div", { class: "fields" }, labelled(name, value), labelled(when, time)), hint, h("p", {}, save)];
  return card(view, { name: "lab writes", title: "Lab result", body, render, every: 5_000 });
}
