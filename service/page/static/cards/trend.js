// The whole history, or any part of it. The address holds the part: `start` and `stop`, or the `last` so many samples.

import { action, mistake, submitWith } from "../actions.js";
import { OFFSETS } from "../clock.js";
import { fill, h, labelled } from "../dom.js";
import { count, plural } from "../format.js";
import { addressed, go } from "../links.js";
import { canvas, draw } from "../plot.js";
import { NARROWEST, around, offsetAt, placed, present, readTime } from "../timeline.js";
import { NO_SAMPLES, card, touch } from "./card.js";
import { latestEvents } from "./events.js";
import { figure } from "./lanes.js";
import { stretches } from "./stretches.js";

const SPANS = { "10 min": 600, "1 hour": 3_600, "8 hours": 28_800, "1 day": 86_400, "1 week": 604_800 };
const SIZES = [300, 3_000, 30_000];
const FIRST_INPUTS = 3;
/** Samples about a time that was typed. */
const AROUND = 300;
/** `POINTS` in schema/summary.py. */
const MOST_POINTS = 2_000;

const whole = (text) => (/^\d{1,15}$/.test(text ?? "") ? Number(text) : null);

/** The windows on offer, as samples and their names. */
function windows({ sample_time }) {
  const spans = Object.entries(SPANS).map(([name, seconds]) => [Math.round(seconds / sample_time), `Last ${name}`]);
  const usable = sample_time ? spans.filter(([samples]) => samples >= 3 * NARROWEST) : [];
  return usable.length ? usable : SIZES.map((samples) => [samples, `Last ${count(samples)}`]);
}

/** The offsets that the address asks for, within those that are stored. */
function asked({ first_offset, next_offset }) {
  const [start, stop, last] = ["start", "stop", "last"].map((name) => whole(addressed()[name]));
  const paused = start !== null && stop > start;
  const end = paused ? Math.min(Math.max(stop, first_offset + 1), next_offset) : next_offset;
  const begin = paused ? Math.min(start, end - 1) : last ? end - last : 0;
  return { start: Math.max(begin, first_offset), stop: end, paused, last };
}

export function trend(view) {
  const plot = canvas(view.signal);
  const choices = windows(view.session);
  const size = h(
    "select",
    { "aria-label": "Window", onchange: () => go({ last: size.value, start: null, stop: null, pin: null }) },
    h("option", { value: "" }, "Whole history"),
    choices.map(([value, text]) => h("option", { value }, text)),
    h("option", { value: "other", hidden: true }, "Zoomed"),
  );
  const caption = h("p", { class: "muted caption" });
  const boxes = view.session.inputs.map((_, n) => h("input", { type: "checkbox", checked: n < FIRST_INPUTS }));
  const target = h("input", { class: "time" });
  const live = action("", () => {
    const { start, stop, paused } = asked(view.session);
    go(paused ? { start: null, stop: null, pin: null } : { start, stop });
  });
  const bad = stretches(view, () => shown, plot);
  let shown = null;
  let listening = false;

  /** A button that moves the window by a share of its size, and scales it. */
  function mover(text, label, shift, scale) {
    function onclick() {
      const { start, stop } = asked(view.session);
      go(around(view.session, (start + stop) / 2 + shift * (stop - start), scale * (stop - start)));
    }
    return h("button", { onclick, title: label, "aria-label": label }, text);
  }

  async function seek() {
    const { clock, latest } = await present(view);
    const { start, stop, paused } = asked(view.session);
    const numbered = clock === OFFSETS || OFFSETS.parse(target.value) !== null;
    // A time of day means one on the day that is shown.
    const near = paused && shown?.places.timed ? Math.min(shown.places.last.at(-1) + 43_200, latest) : latest;
    const wanted = readTime(target, numbered ? OFFSETS : clock, near);
    const pin = numbered ? wanted : await offsetAt(view, wanted);
    if (pin === null || pin < view.session.first_offset || pin >= view.session.next_offset)
      throw mistake(`No stored sample is at ${target.value.trim()}. The newest is at ${clock.format(latest)}.`);
    go({ ...around(view.session, pin, Math.min(stop - start, AROUND)), pin });
  }

  function listen() {
    listening = true;
    plot.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change)) return;
      const [start, stop] = shown.places.covering(change["xaxis.range[0]"], change["xaxis.range[1]"]);
      go(around(view.session, (start + stop) / 2, stop - start));
      touch(plot);
    });
    plot.on("plotly_doubleclick", () => go({ start: null, stop: null, last: null, pin: null }));
    plot.on("plotly_selected", (selection) => selection?.range && bad.select(selection.range.x));
  }

  function describe({ start, stop }, { width }, { timed, clock, first, last }) {
    const times = timed ? `${clock.format(first[0])} to ${clock.format(last.at(-1))} · ` : "";
    const detail = width > 1 ? ` · the extremes of each ${plural(width, "sample")}` : "";
    fill(caption, `${times}samples ${count(start)} to ${count(stop - 1)}${detail} · drag to zoom`);
    target.placeholder = clock.format(last.at(-1));
  }

  async function render() {
    const range = asked(view.session);
    const { start, stop, paused, last } = range;
    const known = !paused && (!last || choices.some(([samples]) => samples === last));
    if (!size.matches(":focus") || paused) size.value = known ? (last ?? "") : "other";
    fill(live, paused ? "Go live" : "Pause");
    live.className = paused ? "primary" : "";
    if (stop <= start) return NO_SAMPLES;
    const { output } = view;
    const chosen = view.session.inputs.map((name, n) => [name, n]).filter(([, n]) => boxes[n].checked);
    const points = Math.min(Math.max(2 * plot.offsetWidth, 2 * AROUND), MOST_POINTS);
    const query = { start, stop, points, signal: [output, ...chosen.map(([name]) => name)] };
    const [summary, events, marks] = await Promise.all([
      view.call("/summary", { query }),
      latestEvents(view),
      bad.marks(),
    ]);
    if (!summary.offset.length) return NO_SAMPLES;
    // The picture must not move under a drag.
    if (plot.matches(":active")) return void setTimeout(() => touch(plot), 200);
    const places = placed(summary);
    const pin = whole(addressed().pin) ?? -1;
    const { traces, layout, height } = figure(
      summary,
      places,
      output,
      chosen,
      { events, pin, ...marks },
      plot.offsetWidth,
    );
    plot.style.minHeight = `${height}px`;
    const dragging = { dragmode: bad.selecting() ? "select" : "zoom", selectdirection: "h", selections: [] };
    await draw(plot, traces, { ...layout, ...dragging }, { displayModeBar: false, doubleClick: false });
    shown = { summary, places, range };
    describe(range, summary, places);
    if (!listening && plot.on) listen();
  }

  const jump = action("Go", seek);
  submitWith(jump, target);
  size.oninput = (event) => event.stopPropagation();
  const movers = [mover("‹", "Earlier", -0.5, 1), mover("−", "Zoom out", 0, 3), mover("+", "Zoom in", 0, 1 / 3)];
  const controls = [
    h("span", { class: "joined" }, labelled("Go to", target), jump),
    h("span", { class: "joined" }, movers, mover("›", "Later", 0.5, 1)),
    size,
    live,
    bad.button,
  ];
  const inputs = boxes.map((box, n) => h("label", {}, box, view.session.inputs[n]));
  const body = [
    bad.form,
    plot,
    caption,
    boxes.length > 1 && h("div", { class: "choices", role: "group", "aria-label": "Inputs shown" }, inputs),
    bad.list,
  ];
  return card(view, { name: "trend", title: "Trend", controls, body, render });
}
