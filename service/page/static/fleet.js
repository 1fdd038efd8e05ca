// All sessions, those that need attention first, one page at a time.

import { Problem, call } from "./api.js";
import { ago } from "./clock.js";
import { fill, h, table } from "./dom.js";
import { count, plural } from "./format.js";
import { STATES, finding, stateBadge } from "./health.js";
import { addressed, linkTo, linkWith } from "./links.js";
import { poll } from "./poll.js";
import { welcome } from "./welcome.js";

const PAGE = 50;
const FINDINGS = 2;
const PART_OF_ID = /^[A-Za-z0-9._-]{0,64}$/;
const HEADINGS = ["State", "Session", "What needs attention", "Data last came", "Samples"];

const named = (names, noun) => (names.length > 2 || !names.length ? plural(names.length, noun) : names.join(", "));

function row({ id, health, inputs, outputs, last_data, next_offset, learning }) {
  const more = health.findings.length - FINDINGS;
  const since =
    health.state === "attention" &&
    h("small", {}, more > 0 && `And ${more} more. `, "Noticed ", ago(health.since), ".");
  return [
    stateBadge(health),
    [
      h("a", { href: linkTo(id) }, id),
      !learning && h("span", { class: "badge info" }, "Frozen"),
      h("small", {}, `${named(inputs, "input")} → ${named(outputs, "output")}`),
    ],
    [health.findings.slice(0, FINDINGS).map(finding), since],
    last_data ? ago(last_data) : h("span", { class: "muted" }, next_offset ? "not known" : "never"),
    count(next_offset),
  ];
}

function filters(counts, total, chosen) {
  const link = (state, text, number, tone) =>
    h(
      "a",
      { href: linkWith({ state }), "aria-current": state === chosen && "true" },
      h("b", { class: number && tone }, count(number)),
      " ",
      text,
    );
  return [
    link(null, "All", total),
    Object.entries(STATES).map(([state, [text, tone]]) => link(state, text, counts[state], tone)),
  ];
}

export function showFleet(main) {
  const closer = new AbortController();
  const search = h("input", {
    type: "search",
    placeholder: "Any part of an id",
    "aria-label": "Find a session",
    spellcheck: "false",
  });
  const states = h("div", { class: "filters", role: "group", "aria-label": "State" });
  const list = h("section", { class: "card fleet", "aria-label": "Sessions" });
  const previous = h("button", { onclick: () => turnTo(cursors.slice(0, -1)) }, "Previous");
  const next = h("button", { onclick: () => turnTo([...cursors, following]) }, "Next");
  const pager = h("div", { class: "controls pager", hidden: true }, previous, next);
  const fleet = h("div", { hidden: true }, h("header", {}, h("h1", {}, "Sessions"), states, search), list, pager);
  const empty = h("div", { hidden: true });
  let cursors = [];
  let following = null;

  async function show() {
    const [asked, text] = [cursors, search.value.trim()];
    const state = Object.hasOwn(STATES, addressed().state) ? addressed().state : null;
    const possible = PART_OF_ID.test(text);
    const query = { limit: PAGE, order: "health", state, search: possible ? text : null, after: cursors.at(-1) };
    const page = await call("", { query });
    if (asked !== cursors) return;
    const total = Object.values(page.counts).reduce((a, b) => a + b);
    if (!total && !empty.hasChildNodes()) fill(empty, await welcome());
    [fleet.hidden, empty.hidden] = [!total, Boolean(total)];
    fill(states, filters(page.counts, total, state));
    const none = text ? `No session here has “${text}” in its id.` : "No session is in this state.";
    fill(
      list,
      possible && page.sessions.length ? table(HEADINGS, page.sessions.map(row)) : h("p", { class: "muted" }, none),
    );
    following = possible && page.next;
    [previous.disabled, next.disabled] = [!cursors.length, !following];
    pager.hidden = previous.disabled && next.disabled;
  }

  async function follow() {
    try {
      await show();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.unavailable) return;
      fleet.hidden = false;
      fill(list, h("p", { class: "bad" }, error.message));
    }
  }

  function turnTo(path) {
    cursors = path;
    next.disabled = true;
    scrollTo(0, 0);
    refresh();
  }

  function update() {
    search.value = addressed().search ?? "";
    turnTo([]);
  }

  const refresh = poll(follow, 2_000, closer.signal);
  search.oninput = () => {
    history.replaceState(null, "", linkWith({ search: search.value }));
    turnTo([]);
  };
  main.append(fleet, empty);
  update();
  return { update, close: () => closer.abort() };
}
