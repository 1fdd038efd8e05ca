// The process model as files, from the present model or a saved one.

import { download } from "../actions.js";
import { fill, h, offer } from "../dom.js";
import { card } from "./card.js";

const FORMATS = [
  ["FMU", "fmu", "fmu", "For a simulator. It holds its C sources, so it can be built for any system."],
  ["C", "c", "zip", "For a controller or a microcontroller. It allocates nothing."],
  ["JSON", "json", "json", "The plain numbers."],
];

/** The [id, text] of the present model, whose id is empty, and of each saved snapshot. */
export async function models(view) {
  const saved = (await view.call("/snapshots")).snapshots.filter(({ automatic }) => !automatic);
  return [["", "Present model"], ...saved.map(({ id, label }) => [id, `Snapshot ${id}${label ? `: ${label}` : ""}`])];
}

export function exporting(view) {
  const model = h("select", { "aria-label": "Model" });
  const body = h("div", { class: "stack" });

  function row([label, format, suffix, meaning]) {
    const path = `/export?format=${format}${model.value && `&snapshot=${model.value}`}`;
    return h("p", {}, download(label, view, path, `${view.session.id}.${suffix}`, { "data-path": path }), " ", meaning);
  }

  async function render() {
    offer(model, await models(view));
    fill(body, FORMATS.map(row));
  }

  return card(view, { name: "export", title: "Export", controls: model, body, render, every: 5_000, always: true });
}
