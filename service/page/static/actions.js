// Buttons that ask the server for something, and say how it went.

import { Problem } from "./api.js";
import { h } from "./dom.js";
import { notify } from "./notices.js";

/** Marks an element that changes something, so that it is not offered to a read-only key. */
export const WRITES = { class: "writes" };

/** `work` resolves to the message to show, if any. */
export function action(label, work, attributes = {}) {
  async function onclick({ currentTarget: button, detail: clicks }) {
    // By a double click's second half, a toggle would already mean the opposite.
    if (clicks > 1) return;
    button.disabled = true;
    try {
      const outcome = await work();
      if (outcome) notify(outcome);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      notify(error.status === 403 ? `${error.message} Nothing was changed.` : error.message, "bad");
    } finally {
      button.disabled = false;
    }
  }
  return h("button", { onclick, ...attributes }, label);
}

/** A field's text cannot be used. Thrown from an action's work, it is shown as the server's refusals are. */
export const mistake = (text) => new Problem(422, text);

/** Has Enter in any of the fields press the button. */
export function submitWith(button, ...fields) {
  for (const field of fields) {
    field.addEventListener("keydown", (event) => event.key === "Enter" && button.click());
    // Typing is no reason to render the card again.
    field.addEventListener("input", (event) => event.stopPropagation());
  }
}

/** A plain link could not carry the key, so the file is fetched and then handed to the browser. */
export function download(label, view, path, name, attributes = {}) {
  async function save() {
    notify(`Fetching ${name}…`);
    const href = URL.createObjectURL(await view.call(path, { file: true }));
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
    return `Downloaded ${name}.`;
  }
  return action(label, save, attributes);
}
