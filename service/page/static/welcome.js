// What a service with no sessions shows.

import { callService } from "./api.js";
import { h } from "./dom.js";
import { authorization } from "./key.js";

export async function welcome() {
  const { command } = await callService("/caller");
  const url = new URL(".", location).href.slice(0, -1);
  const ways = command && [
    h("p", {}, "Drop a logger's file anywhere on this page, pick its columns, and get a model."),
    h("p", {}, h("a", { class: "button primary", href: "#add=file" }, "Choose a file")),
    h("p", {}, "Or watch a simulated plant being learned. Run this where the service runs:"),
    h("pre", {}, `${command} demo --url ${url}`),
    authorization().Authorization && h("p", { class: "muted" }, "Set LIVESYSID_API_KEY to your key first."),
    h("p", {}, "Or create a session through the ", h("a", { href: "docs" }, "API"), "."),
  ];
  const waiting = h("p", { class: "muted" }, "A session appears here as soon as it exists.");
  return h("section", { class: "card message" }, h("h1", {}, "No sessions yet"), ways, waiting);
}
