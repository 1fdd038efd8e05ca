// Follows one session, and lays out its cards.

import { Problem, call } from "./api.js";
import { CARDS } from "./cards/index.js";
import { fill, h } from "./dom.js";
import { header } from "./header.js";
import { poll } from "./poll.js";
import { View, pathOf } from "./view.js";

function trouble(id, problem) {
  const [title, text] =
    problem.status === 404
      ? [`There is no session “${id}”`, "It was deleted, or has not been created yet. It opens here if it appears."]
      : [`Session “${id}” cannot be shown`, problem.message];
  return h("section", { class: "card message" }, h("h1", {}, title), h("p", {}, text));
}

export function showSession(main, id, output) {
  const closer = new AbortController();
  let view = null;

  function open(session) {
    view?.close();
    view = new View(session, output);
    view.addEventListener("stale", refresh);
    main.replaceChildren(
      header(view),
      h(
        "div",
        { class: "cards" },
        CARDS.map(([, card]) => card(view)),
      ),
    );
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
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  darkness.addEventListener("change", () => view?.choose(output), { signal: closer.signal });
  return {
    id,
    choose(name) {
      output = name;
      view?.choose(name);
    },
    close() {
      closer.abort();
      view?.close();
    },
  };
}
