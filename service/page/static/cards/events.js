// What has happened to the session, the newest first.

import { localTime } from "../clock.js";
import { fill, h } from "../dom.js";
import { badge, kindOf } from "../health.js";
import { linkWith } from "../links.js";
import { around, clockOf } from "../timeline.js";
import { card } from "./card.js";

const MOST = 200;

export const latestEvents = async (view) => (await view.shared("/events", { order: "newest", limit: MOST })).events;

export function events(view) {
  const body = h("ul", { class: "happenings scroll" });
  const showTrend = () => document.querySelector(".trend").scrollIntoView({ block: "nearest", behavior: "smooth" });

  function row({ kind, time, t, offset, start, message }, clock) {
    const pin = Math.max(0, offset - 1);
    const place = {
      ...around(view.session, ((start ?? pin) + pin) / 2, Math.max(300, 3 * (pin - (start ?? pin)))),
      pin,
    };
    const link = {
      href: linkWith(place),
      title: `Noticed at ${localTime(time)}. Show it on the trend.`,
      onclick: showTrend,
    };
    // A file's history is noticed all at once, so the plant's own time says more. Silence has none.
    const when =
      clock && t !== null && kindOf(kind)[1] !== "info" && kind !== "silent" ? clock.format(t) : localTime(time);
    return h("li", {}, h("div", {}, badge(kindOf(kind)), " ", h("a", link, when)), h("p", {}, message));
  }

  async function render() {
    const [found, summary] = await Promise.all([latestEvents(view), view.shared("/summary", { points: 2 }, 10_000)]);
    const none = h("li", { class: "muted" }, "Nothing has happened so far.");
    const more = found.length === MOST && h("li", { class: "muted" }, "The API has the older ones.");
    fill(body, found.length ? found.map((event) => row(event, clockOf(summary))) : none, more);
  }

  return card(view, { name: "events", title: "Events", body, render, every: 3_000 });
}
