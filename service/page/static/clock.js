// Times as people read and type them. An instant is shown in the browser's zone, and a plant's own clock as it is.

import { h } from "./dom.js";
import { count, roundUp } from "./format.js";

const DAY = 86_400;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200];
const DAYS = [1, 2, 7, 14, 28, 91, 182, 364].map((days) => days * DAY);
const TYPED =
  /^(?:(\d{4}-\d\d-\d\d)|day (-?\d+))?[ T,]*(?:(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(Z|[+-]\d\d:\d\d)?$/i;

/** Beyond this many seconds, a time has no date. */
export const FARTHEST = 2e11;

const iso = (seconds) => new Date(Math.round(seconds * 1_000)).toISOString();
const zoneShift = (seconds) => -60 * new Date(seconds * 1_000).getTimezoneOffset();

function tickStep(span, most) {
  const least = span / most;
  return least < 0.5
    ? roundUp(Math.max(least, 0.001))
    : ([...STEPS, ...DAYS].find((s) => s >= least) ?? roundUp(least));
}

/** Reads and writes the seconds of a `clock` from a summary: "instant", "plant" or "seconds". */
export class Clock {
  constructor(kind) {
    this.kind = kind;
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    this.title = { instant: `time in ${zone}`, plant: "time on the plant's clock", seconds: "time" }[kind];
  }

  /** What the clock on the wall shows, as seconds in UTC. */
  #wall(seconds) {
    return this.kind === "instant" ? seconds + zoneShift(seconds) : seconds;
  }

  #fromWall(wall) {
    return this.kind === "instant" ? wall - zoneShift(wall - zoneShift(wall)) : wall;
  }

  /** The day, and the time of day as far as steps of this size need it. */
  #parts(seconds, step) {
    const wall = this.#wall(seconds);
    const [text, days] = [iso(wall), Math.floor(wall / DAY)];
    const day = this.kind === "seconds" ? (days ? `day ${days + 1}` : "") : text.slice(0, -14);
    return [day, text.slice(-13, step >= 60 ? -8 : step >= 1 ? -5 : -1)];
  }

  format(seconds) {
    return this.#parts(seconds, Number.isInteger(seconds) ? 1 : 0)
      .join(" ")
      .trim();
  }

  /** The seconds that the text names, or null. With no day, it is the last such time of day up to `latest`. */
  parse(text, latest) {
    const [found, date, day, hours, minutes = 0, seconds = 0, zone] = TYPED.exec(text.trim()) ?? [];
    const dated = this.kind !== "seconds";
    if (!found || !(date || hours) || (dated ? day || hours > 23 : date) || (zone && this.kind !== "instant"))
      return null;
    const clock = (hours ?? 0) * 3_600 + minutes * 60 + Number(seconds);
    if (day || clock >= DAY) return ((day ?? 1) - 1) * DAY + clock;
    if (!date) return zone ? null : this.#fromWall(Math.floor((this.#wall(latest) - clock) / DAY) * DAY + clock);
    const midnight = Date.parse(date) / 1_000;
    // Date.parse takes 30 February for a day in March.
    if (Number.isNaN(midnight) || !iso(midnight).startsWith(date)) return null;
    if (!zone) return this.#fromWall(midnight + clock);
    return Date.parse(`${date}T00:00${zone.toUpperCase()}`) / 1_000 + clock || null;
  }

  /** Plotly's own date axis has no zones, and would fold the hour that repeats in autumn onto itself. */
  ticks(low, high, most) {
    const step = tickStep(high - low, most);
    const [tickvals, ticktext] = [[], []];
    let shownDay = "";
    for (let n = Math.ceil(this.#wall(low) / step); ; n++) {
      const at = step > 3_600 ? this.#fromWall(n * step) : n * step - (this.#wall(low) - low);
      if (at > high) return { tickvals, ticktext };
      const [day, time] = this.#parts(at, step);
      tickvals.push(at);
      ticktext.push(step >= DAY ? day || "day 1" : day === shownDay ? time : `${time}<br>${day}`);
      shownDay = day;
    }
  }
}

/** Stands in for a clock where the samples go by their offsets. */
export const OFFSETS = {
  title: "sample",
  format: count,
  parse: (text) => (/^\d[\d,]*$/.test(text.trim()) ? Number(text.replaceAll(",", "")) : null),
  ticks(low, high, most) {
    const step = roundUp(Math.max((high - low) / most, 1));
    const first = Math.ceil(low / step);
    const tickvals = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
    return { tickvals, ticktext: tickvals.map((offset) => count(offset + 0)) };
  },
};

const LOCAL = new Clock("instant");

/** A time on the service's clock, as ISO 8601 or in milliseconds. */
export const localTime = (time) => LOCAL.format(Math.floor(new Date(time) / 1_000));

/** How long ago that was. With `both`, the time itself follows. */
export function ago(time, both = false) {
  const seconds = (Date.now() - new Date(time)) / 1_000;
  const units = { day: DAY, hour: 3_600, minute: 60, second: 1 };
  const [unit, size] = Object.entries(units).find(([, size]) => seconds >= Math.max(2 * size, 10)) ?? [];
  const text = unit ? `${Math.floor(seconds / size)} ${unit}s ago` : "just now";
  return h("time", { datetime: time, title: localTime(time) }, text, both && ` (${localTime(time)})`);
}
