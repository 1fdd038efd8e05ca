// The list of sessions, one page at a time.

import { Problem, call } from "./api.js";
import { fill, h } from "./dom.js";
import { plural } from "./format.js";
import { addressed, linkTo } from "./links.js";
import { poll } from "./poll.js";

const PAGE = 50;

function entry(session) {
  const facts = [session.kind, plural(session.next_offset, "sample"), ...(session.learning ? [] : ["frozen"])];
  const current = session.id === addressed().session;
  const link = { href: linkTo(session.id), "aria-current": current && "page" };
  return h("li", {}, h("a", link, h("strong", {}, session.id), h("small", {}, facts.join(" · "))));
}

/** Tells `onFirst` of the service's first session, or of none. Returns a function that refreshes the list. */
export function listSessions(onFirst) {
  const [list, search, pager, previous, next] = ["sessions", "search", "pager", "previous", "next"].map((id) =>
    document.getElementById(id),
  );
  let cursors = [];
  let following = null;

  async function fetchPage() {
    if (!search.validity.valid) return { sessions: [], next: null };
    return call("", { query: { limit: PAGE, prefix: search.value, after: cursors.at(-1) } });
  }

  const refresh = poll(async () => {
    const [asked, prefix] = [cursors, search.value];
    try {
      const page = await fetchPage();
      if (asked !== cursors) return;
      const none = h("li", { class: "muted" }, prefix ? "No id starts with that." : "No sessions.");
      fill(list, page.sessions.length ? page.sessions.map(entry) : none);
      following = page.next;
      previous.disabled = !cursors.length;
      next.disabled = !following;
      pager.hidden = previous.disabled && next.disabled;
      if (!prefix && !cursors.length) onFirst(page.sessions[0]);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!error.unavailable) fill(list, h("li", { class: "muted" }, error.message));
    }
  }, 2_000);

  function turnTo(path) {
    cursors = path;
    next.disabled = true;
    list.scrollTop = 0;
    refresh();
  }

  search.oninput = () => turnTo([]);
  previous.onclick = () => turnTo(cursors.slice(0, -1));
  next.onclick = () => turnTo([...cursors, following]);
  return refresh;
}
