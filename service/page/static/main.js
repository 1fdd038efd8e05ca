// Shows what the address names: the fleet, a session, or the form for a file.

import { showFleet } from "./fleet.js";
import { addressed } from "./links.js";
import { showBar } from "./bar.js";
import { showSession } from "./session.js";
import { acceptDrops, showUpload } from "./upload.js";

const main = document.querySelector("main");
let shown = {};

function route() {
  const { session, add } = addressed();
  const [title, show] = session
    ? [session, showSession]
    : add
      ? ["Add a file", showUpload]
      : ["All sessions", showFleet];
  if (title === shown.title) return shown.update?.();
  shown.close?.();
  main.replaceChildren();
  scrollTo(0, 0);
  document.title = `${title} · livesysid`;
  shown = { title, ...show(main, session) };
}

showBar();
acceptDrops();
addEventListener("hashchange", route);
route();
