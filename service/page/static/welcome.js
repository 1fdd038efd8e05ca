// What a service with no sessions shows.

import { h } from "./dom.js";

export function welcome() {
  const url = new URL(".", location).href.slice(0, -1);
  const step = (text, command) => [h("p", {}, text), h("pre", {}, command)];
  return h(
    "section",
    { class: "card message" },
    h("h1", {}, "No sessions yet"),
    step("Watch a simulated plant being learned:", `livesysid demo --url ${url}`),
    step("Or send a logger's file:", `livesysid push FILE --session oven -u heater -y temp --url ${url}`),
    h("p", {}, "Or create one through the ", h("a", { href: "docs" }, "API"), ". It opens here as soon as it exists."),
    h("p", { class: "muted" }, "If the service has a key, set LIVESYSID_API_KEY for these commands."),
  );
}
