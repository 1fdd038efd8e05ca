// Saving the model, and rolling it back.

import { WRITES, action, download, submitWith } from "../actions.js";
import { localTime } from "../clock.js";
import { fill, h, table } from "../dom.js";
import { count } from "../format.js";
import { card, touch } from "./card.js";

export function snapshots(view) {
  const body = h("div", { class: "scroll" });
  const label = h("input", { placeholder: "Label (optional)", "aria-label": "Label", maxlength: 200 });
  const save = action("Save snapshot", keep);
  submitWith(save, label);

  async function keep() {
    const saved = await view.call("/snapshots", { method: "POST", body: { label: label.value.trim() || null } });
    label.value = "";
    touch(body);
    return `Saved snapshot ${saved.id}.`;
  }

  function row({ id, label, automatic, created, next_offset }) {
    const path = `/snapshots/${id}`;
    const own = { "data-snapshot": id };

    async function restore() {
      if (!confirm(`Roll the model back to snapshot ${id}? It loses what it has learned since, and keeps its samples.`))
        return;
      await view.call(`${path}/restore`, { method: "POST" });
      view.invalidate();
      return `Restored snapshot ${id}.`;
    }

    async function remove() {
      if (!confirm(`Delete snapshot ${id} for good?`)) return;
      await view.call(path, { method: "DELETE" });
      touch(body);
      return `Deleted snapshot ${id}.`;
    }

    const buttons = [
      action("Restore", restore, { ...own, ...WRITES }),
      download("Download", view, path, `${view.session.id}-${id}.json`, own),
      !automatic && action("Delete", remove, { ...own, ...WRITES }),
    ];
    const name = label ?? h("span", { class: "muted" }, automatic ? "automatic" : "no label");
    return [id, name, localTime(created), count(next_offset), h("span", { class: "controls" }, buttons)];
  }

  async function render() {
    const newestFirst = (await view.call("/snapshots")).snapshots.sort((a, b) => b.id - a.id);
    const none = h("p", { class: "muted" }, "None yet. Save one to be able to roll the model back to it.");
    fill(body, newestFirst.length ? table(["Id", "Label", "Saved", "At sample", ""], newestFirst.map(row)) : none);
  }

  const controls = h("span", { class: "controls writes" }, label, save);
  return card(view, { name: "snapshots", title: "Snapshots", controls, body, render, every: 5_000, always: true });
}
