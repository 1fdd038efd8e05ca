// Buttons that ask the server for something, and say how it went.

import { Problem } from "./api.js";
import { h } from "./dom.js";
import { notify } from "./notices.js";

/** `work` resolves to the message to show, if any. */
export function action(label, work, attributes = {}) {
  async function onclick({ currentTarget: button }) {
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
