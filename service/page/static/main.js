// Shows what the address names: `#session=ID&output=NAME`.

import { offerKeyChange } from "./key.js";
import { addressed, linkTo } from "./links.js";
import { showSession } from "./session.js";
import { listSessions } from "./sessions.js";
import { welcome } from "./welcome.js";

const main = document.querySelector("main");
let shown = null;

function route() {
  const { session: id, output } = addressed();
  if (id && id === shown?.id) return shown.choose(output);
  shown?.close();
  main.replaceChildren();
  document.title = id ? `${id} · livesysid` : "livesysid";
  shown = id ? showSession(main, id, output) : null;
  refreshList();
}

function openFirst(first) {
  if (addressed().session) return;
  if (first) location.replace(linkTo(first.id));
  else if (!main.hasChildNodes()) main.append(welcome());
}

const refreshList = listSessions(openFirst);
offerKeyChange();
addEventListener("hashchange", route);
route();
