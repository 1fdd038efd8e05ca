// From a file to a model with no terminal: drop it, pick its columns, and have it learned.

import { mistake } from "./actions.js";
import { Problem, call, callService } from "./api.js";
import { fill, h, labelled, table } from "./dom.js";
import { linkTo } from "./links.js";
import { notify } from "./notices.js";
import { readingOptions } from "./reading.js";
import { pathOf } from "./view.js";

/** `FILE_BYTES` in schema/uploads.py, in MiB. */
export const LARGEST = 40;
const ROLES = { unused: "Not used", time: "Time", input: "Input", output: "Output" };
const ID = /^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/;

let dropped = null;

/** A file may be dropped on any view. */
export function acceptDrops() {
  const hasFile = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => hasFile(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!hasFile(event)) return;
    event.preventDefault();
    if (document.body.matches(".read-only")) return notify("This key is read-only, so it cannot add a file.", "bad");
    [dropped] = event.dataTransfer.files;
    location.assign("#add=file");
    dispatchEvent(new Event("filedrop"));
  });
}

export const inBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(mistake(`${file.name} cannot be opened.`));
    reader.readAsDataURL(file);
  });

function idFor(name) {
  const plain = name
    .replace(/\.\w+$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  return (
    plain
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[^A-Za-z0-9]+|-$/g, "")
      .slice(0, 64) || "plant"
  );
}

/** What can be picked, each with the roles that it may take. Tags come with the columns that may hold their time. */
function offered({ columns, tags, time }) {
  const column = ({ key, name, examples, numeric }) => ({
    ...{ id: `column ${key}`, key, name, examples, role: time.includes(key) ? "time" : "unused" },
    roles: numeric && !tags ? Object.keys(ROLES) : ["unused", "time"],
  });
  const tag = (name) => ({
    id: `tag ${name}`,
    key: name,
    name,
    examples: [],
    role: "unused",
    roles: ["unused", "input", "output"],
  });
  return [...(tags ?? []).map(tag), ...columns.map(column)];
}

function picker(signals) {
  const radio = (signal, role) => {
    const own = { name: signal.id, "aria-label": `${signal.name}: ${ROLES[role]}`, checked: signal.role === role };
    return signal.roles.includes(role) && h("input", { type: "radio", ...own, onchange: () => (signal.role = role) });
  };
  const rows = signals.map((signal) => [
    [h("b", {}, signal.name), h("small", {}, signal.examples.join(" · "))],
    ...Object.keys(ROLES).map((role) => radio(signal, role)),
  ]);
  return table(["Column or tag", ...Object.values(ROLES)], rows);
}

/** Each batch has its offset, so one can be sent again after an outage and is still learned once. */
async function post(id, body) {
  for (;;) {
    try {
      return await call(`${pathOf(id)}/samples`, { method: "POST", body, patient: true });
    } catch (error) {
      if (!error.unavailable) throw error;
      await new Promise((resolve) => setTimeout(resolve, 2_000));
    }
  }
}

async function teach(id, { inputs, outputs, sample_time, batches }, onProgress) {
  await call("", { method: "POST", body: { id, inputs, outputs, sample_time } });
  const stay = (event) => event.preventDefault();
  addEventListener("beforeunload", stay);
  try {
    for (const [n, batch] of batches.entries()) {
      onProgress(n / batches.length);
      await post(id, batch);
    }
  } catch (error) {
    // Part of a file would pass for all of it.
    await call(pathOf(id), { method: "DELETE" });
    throw error;
  } finally {
    removeEventListener("beforeunload", stay);
  }
}

export function showUpload(main) {
  const closer = new AbortController();
  const chooser = h("input", {
    type: "file",
    "aria-label": "File",
    onchange: () => chooser.files[0] && open(chooser.files[0]),
  });
  const chosenName = h("b", {}, "Drop a file here, or choose one");
  const [trouble, status] = [h("p", { class: "bad", role: "alert" }), h("p", { class: "progress muted" })];
  const [columns, id] = [h("div", { class: "picker scroll" }), h("input", { maxlength: 64, spellcheck: "false" })];
  const options = readingOptions(() => upload && attempt(list));
  const others = h("button", { onclick: takeOthers }, "Use all others as inputs");
  const start = h("button", { class: "primary", onclick: ({ detail }) => detail < 2 && attempt(learn) }, "Learn");
  const advice = h("p", {}, "Pick what you want to predict as an output, and what moves it as inputs.");
  const choice = h(
    "div",
    { class: "stack", hidden: true },
    advice,
    columns,
    h("div", { class: "form" }, others, labelled("Session id", id), start),
  );
  const limits = `CSV or other text, a workbook, Parquet or MATLAB, of up to ${LARGEST} MiB.`;
  const zone = h("label", { class: "drop" }, chosenName, h("span", { class: "muted" }, limits), chooser);
  const form = h("fieldset", { class: "stack" }, zone, choice, options.element);
  const section = h("section", { class: "card message upload" }, h("h1", {}, "Add a file"), form, status, trouble);
  let upload = null;
  let signals = [];
  let busy = Promise.resolve();

  const keys = (role) => signals.filter((signal) => signal.role === role).map(({ key }) => key);
  const working = (text, value) => fill(status, h("progress", { value }), text);

  function read(task, fields, more) {
    working(`Reading ${upload.name}…`);
    const body = { ...upload, ...fields, options: { ...options.values(), ...more } };
    return callService(`/files/${task}`, { method: "POST", body, patient: true });
  }

  /** Steps take turns, so that Learn waits for the reading that a changed option has just begun. */
  function attempt(step) {
    busy = busy.then(async () => {
      fill(trouble);
      try {
        await step();
      } catch (error) {
        if (!(error instanceof Problem)) return reportError(error);
        fill(trouble, options.explain(error.message));
        trouble.scrollIntoView({ block: "nearest" });
      } finally {
        form.disabled = false;
        fill(status);
      }
    });
  }

  function open(file) {
    attempt(async () => {
      [upload, signals, choice.hidden, chooser.value, id.value] = [null, [], true, "", idFor(file.name)];
      fill(chosenName, file.name);
      if (file.size > LARGEST * 2 ** 20)
        throw mistake(`This file has more than ${LARGEST} MiB. Send it with “livesysid push”.`);
      upload = { name: file.name, content: await inBase64(file) };
      await list();
    });
  }

  async function list() {
    const before = new Map(signals.map((signal) => [signal.id, signal]));
    const found = offered(await read("columns"));
    const kept = ({ id, roles, role }) => (roles.includes(before.get(id)?.role) ? before.get(id).role : role);
    signals = found.map((signal) => ({ ...signal, role: kept(signal) }));
    columns.replaceChildren(picker(signals));
    choice.hidden = false;
  }

  function takeOthers() {
    for (const signal of signals) if (signal.role === "unused" && signal.roles.includes("input")) signal.role = "input";
    columns.replaceChildren(picker(signals));
  }

  async function learn() {
    const name = id.value.trim();
    if (!keys("output").length) throw mistake("Pick at least one output.");
    if (keys("time").length > 2) throw mistake("Pick one column as the time, or a date and a clock.");
    if (!ID.test(name))
      throw mistake("An id has letters, digits, dots, hyphens and underscores, and begins with a letter or a digit.");
    form.disabled = true;
    const found = await read("samples", { inputs: keys("input"), outputs: keys("output") }, { time: keys("time") });
    await teach(name, found, (share) => working("Learning…", share));
    if (closer.signal.aborted) return notify(`${upload.name} is learned, as session ${name}.`);
    if (!found.notes.length) return location.assign(linkTo(name));
    const notes = found.notes.map((note) => h("p", {}, note));
    const link = h("a", { class: "button primary", href: linkTo(name) }, "Open the model");
    section.replaceChildren(h("h1", {}, `${upload.name} is learned`), ...notes, h("p", {}, link));
  }

  function takeDropped() {
    if (!dropped) return;
    if (!form.isConnected) section.replaceChildren(h("h1", {}, "Add a file"), form, status, trouble);
    open(dropped);
    dropped = null;
  }

  main.append(section);
  addEventListener("filedrop", takeDropped, { signal: closer.signal });
  takeDropped();
  return { close: () => closer.abort() };
}
