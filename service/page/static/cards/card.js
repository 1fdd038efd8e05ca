// A card's frame. It renders only while on screen, and only when the session or its own controls have changed.

import { Problem } from "../api.js";
import { h } from "../dom.js";
import { poll } from "../poll.js";

export const NO_SAMPLES = "Waiting for the first sample.";

/**
 * `render` may resolve to a sentence, which then stands in place of the body. With `every`, in milliseconds, the card
 * takes news no more often than that; with `always`, it renders even without news.
 */
export function card(view, { name, title, controls = [], body, render, every, always = false }) {
  const note = h("p", { class: "note", hidden: true });
  const content = h("div", { class: "body" }, body);
  const top = h("div", { class: "top" }, h("h2", {}, title), h("div", { class: "controls" }, controls));
  const element = h("section", { class: `card ${name}`, "aria-label": title }, top, content, note);
  let visible = false;
  let rendered = null;

  function say(sentence) {
    note.textContent = sentence ?? "";
    note.hidden = !sentence;
    content.classList.toggle("covered", Boolean(sentence));
  }

  async function update() {
    if (!visible || !view.diagnostics || (rendered === view.revision && !always)) return;
    rendered = view.revision;
    try {
      say(await render());
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.unavailable) rendered = null;
      else say(error.message);
    }
  }

  const run = poll(update, every ?? 2_000, view.signal);
  const observer = new IntersectionObserver((entries) => (visible = entries.at(-1).isIntersecting) && run(), {
    rootMargin: "100px",
  });
  observer.observe(element);
  view.signal.addEventListener("abort", () => observer.disconnect());
  view.addEventListener("change", ({ detail }) => (detail.urgent || !every || !note.hidden) && run());
  element.addEventListener("input", () => {
    rendered = null;
    run();
  });
  return element;
}

/** Renders a card again, as a change to one of its fields does. */
export const touch = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));
