// Selecting a stretch of the trend and marking it as bad, and the list of those that are.

import { WRITES, action, mistake, submitWith } from "../actions.js";
import { fill, h, labelled } from "../dom.js";
import { count, plural } from "../format.js";
import { go, linkWith } from "../links.js";
import { notify } from "../notices.js";
import { offsetAt, readTime } from "../timeline.js";
import { touch } from "./card.js";

/** `shown` gives the trend's present summary, its places and its range. */
export function stretches(view, shown, plot) {
  const ends = [h("input", { class: "time" }), h("input", { class: "time" })];
  const reason = h("input", { maxlength: 200, placeholder: "optional" });
  const list = h("ul", { class: "stretches", "aria-label": "Bad stretches" });
  const save = action("Mark as bad", mark, { class: "primary" });
  const form = h(
    "div",
    { class: "form panel", hidden: true },
    h("span", {}, "Drag across the stretch, or type its ends. The model will unlearn it."),
    labelled("From", ends[0]),
    labelled("To", ends[1]),
    labelled("Reason", reason),
    save,
    h("button", { onclick: close }, "Cancel"),
  );
  /** What a drag chose, while the fields still say so. The text alone is ambiguous in the hour that repeats. */
  let dragged = [];

  function open() {
    if (!shown()) return;
    const { start, stop } = shown().range;
    form.hidden = false;
    go({ start, stop });
    touch(plot);
  }

  function close() {
    form.hidden = true;
    for (const field of [...ends, reason]) field.value = "";
    touch(plot);
  }

  function select([low, high]) {
    const { first, last, clock } = shown().places;
    const chosen = [first.find((_, n) => last[n] >= low), last.findLast((_, n) => first[n] <= high)];
    if (chosen[0] <= chosen[1]) {
      dragged = chosen.map((at) => [clock.format(at), at]);
      ends.forEach((field, n) => (field.value = dragged[n][0]));
    }
    touch(plot);
  }

  /** The two ends on the trend's axis. `read` takes a field, a clock and the latest time. */
  function selected(read) {
    const { clock, last } = shown().places;
    return ends.map((field, n) => (field.value === dragged[n]?.[0] ? dragged[n][1] : read(field, clock, last.at(-1))));
  }

  async function offsets() {
    const [{ summary, places }, [low, high]] = [shown(), selected(readTime)];
    if (low > high) throw mistake("The stretch ends before it begins.");
    if (low < places.first[0] || high > places.last.at(-1))
      throw mistake("The stretch reaches beyond the trend. Zoom out until all of it is in view.");
    if (!places.timed) return [low, high + 1];
    const find = async (time) => (await offsetAt(view, time, summary.start, summary.stop)) ?? summary.stop;
    return Promise.all([find(low), find(high + view.session.sample_time / 1_000)]);
  }

  async function mark() {
    const [start, stop] = await offsets();
    notify("Learning the history again without that stretch…");
    const body = { start, stop, reason: reason.value.trim() || null };
    await view.call("/exclusions", { method: "POST", body, patient: true });
    close();
    view.invalidate();
    return `Marked ${plural(stop - start, "sample")} as bad. The model has unlearned them.`;
  }

  function row({ id, start, stop, reason }) {
    async function lift() {
      await view.call(`/exclusions/${id}`, { method: "DELETE", patient: true });
      view.invalidate();
      return "The stretch is learned again.";
    }
    const margin = Math.ceil((stop - start) / 2);
    const href = linkWith({ start: Math.max(0, start - margin), stop: stop + margin, pin: null });
    const link = h("a", { href }, `samples ${count(start)} to ${count(stop - 1)}`);
    const undo = action("Unmark", lift, { class: "link writes", "data-exclusion": id });
    return h("li", {}, h("span", { class: "badge bad" }, "Bad"), link, reason && h("span", {}, reason), undo);
  }

  /** Resolves to what the trend should shade. */
  async function marks() {
    const { exclusions } = await view.shared("/exclusions", {}, 10_000);
    fill(list, exclusions.map(row));
    const range = !form.hidden && selected((field, clock, latest) => clock.parse(field.value, latest));
    return { exclusions, selected: range && !range.includes(null) ? range : null };
  }

  submitWith(save, ...ends, reason);
  for (const field of ends) field.onchange = () => touch(plot);
  const button = h("button", { onclick: open, ...WRITES }, "Mark a bad stretch");
  return { button, form, list, marks, select, selecting: () => !form.hidden };
}
