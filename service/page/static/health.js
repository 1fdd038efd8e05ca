// A session's health in words.

import { ago } from "./clock.js";
import { h } from "./dom.js";

export const STATES = { attention: ["Attention", "bad"], learning: ["Learning", "info"], ok: ["OK", "good"] };

/** Reasons, and the other kinds of event. */
const KINDS = {
  stuck: ["Stuck sensor", "bad"],
  absent: ["Absent signal", "bad"],
  changed: ["Plant changed", "bad"],
  no_fit: ["No fit", "bad"],
  silent: ["Silent", "bad"],
  late_input: ["Late input", "bad"],
  cleared: ["Cleared", "good"],
  ready: ["Ready", "good"],
  frozen: ["Frozen", "info"],
  thawed: ["Unfrozen", "info"],
  restored: ["Restored", "info"],
  retrained: ["Retrained", "info"],
};

/** Its name and its tone. */
export const kindOf = (kind) => KINDS[kind] ?? [kind.replaceAll("_", " "), "info"];

export const badge = ([text, tone], title) => h("span", { class: `badge ${tone}`, title }, text);

export const stateBadge = ({ state }) => badge(STATES[state]);

export const finding = ({ reason, message }) =>
  h("p", {}, h("strong", { class: "bad" }, `${kindOf(reason)[0]}:`), " ", message);

export const findings = (health) =>
  health.findings.length > 0 && [
    health.findings.map(finding),
    h("small", {}, "Noticed ", ago(health.since, true), "."),
  ];
