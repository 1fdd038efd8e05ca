// Follows one session, and lays out its cards.

import { Problem, call } from "./api.js";
import { CARDS } from "./cards/index.js";
import { fill, h } from "./dom.js";
import { header } from "./header.js";
import { addressed, linkWith } from "./links.js";
import { poll } from "./poll.js";
import { View, pathOf } from "./view.js";

function trouble(id, problem) {
  const [title, text] =
    problem.status === 404
      ? [`There is no session “${id}”`, "It was deleted, or has not been created yet. It opens here if it appears."]
      : [`Session “${id}” cannot be shown`, problem.message];
  return h("section", { class: "card message" }, h("h1", {}, title), h("p", {}, text));
}

/** The tabs' links, and their cards. A card on a hidden tab fetches nothing. */
function tabbed(view) {
  const names = [...new Set(CARDS.map(([tab]) => tab))];
  const links = h("div", { class: "pages", role: "group", "aria-label": "Tabs" });
  const cardsOn = (name) => CARDS.filter(([tab]) => tab === name).map(([, card]) => card(view));
  const panels = names.map((name) => h("div", { class: "cards" }, cardsOn(name)));

  function render() {
    const current = Math.max(0, names.indexOf(addressed().tab));
    const link = (name, n) => ({ href: linkWith({ tab: n ? name : null }), "aria-current": n === current && "page" });
    fill(
      links,
      names.map((name, n) => h("a", link(name, n), name)),
    );
    panels.forEach((panel, n) => (panel.hidden = n !== current));
  }

  view.addEventListener("change", render);
  render();
  return [links, ...panels];
}

export function showSession(main, id) {
  const closer = new AbortController();
  let view = null;

  function open(session) {
    view?.close();
    view = new View(session, addressed().output);
    view.addEventListener("stale", refresh);
    main.replaceChildren(header(view), ...tabbed(view));
  }

  async function follow() {
    try {
      const session = await call(pathOf(id));
      if (closer.signal.aborted) return;
      // An id can be deleted and created again, with other signals, between two polls.
      if (session.created !== view?.session.created) open(session);
      await view.update(session);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.unavailable || closer.signal.aborted) return;
      view?.close();
      view = null;
      fill(main, trouble(id, error));
    }
  }

  const refresh = poll(follow, 1_000, closer.signal);
  const update = () => view?.choose(addressed().output);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update, { signal: closer.signal });
  return {
    update,
    close() {
      closer.abort();
      view?.close();
    },
  };
}
