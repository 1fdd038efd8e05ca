// The options for reading a file. Most files need none, and the reader's messages name the one that is needed.

import { h, labelled } from "./dom.js";

const words = (text) => text.split(/\s+/);
const SEPARATORS = { tab: "\t", space: " " };

/** By the name of `livesysid push`'s option: its label, its choices or an example, and how its text is read. */
const OPTIONS = {
  sample_time: ["Sample time", "seconds", (text) => (Number.isFinite(Number(text)) ? Number(text) : text)],
  time_zone: ["Time zone", `such as ${Intl.DateTimeFormat().resolvedOptions().timeZone}`],
  date_order: ["Date order", ["dmy", "mdy", "ymd"]],
  time_unit: ["Time unit", ["ns", "us", "ms", "s", "min", "h", "d", "excel"]],
  time_format: ["Time format", "such as %d/%m/%Y %H:%M"],
  missing: ["Missing", "such as -9999 Bad", words],
  decimal: ["Decimal", [".", ","]],
  separator: ["Separator", "; or tab or space", (text) => SEPARATORS[text] ?? text],
  encoding: ["Encoding", "such as cp1252"],
  header: ["Header", "its line, or 0 for none", (text) => (/^\d+$/.test(text) ? Number(text) : text)],
  row_names: ["Row names", ["yes"], Boolean],
  sheet: ["Sheet", "a name or a number"],
  tag_column: ["Tag column", "a name or a number"],
  value_column: ["Value column", "a name or a number"],
  quality_column: ["Quality column", "a name, or none"],
  good: ["Good", "such as 192 Good", words],
};

function field(example) {
  if (!Array.isArray(example)) return h("input", { placeholder: example });
  return h(
    "select",
    {},
    ["", ...example].map((value) => h("option", { value }, value || "automatic")),
  );
}

export function readingOptions(onchange) {
  const fields = Object.entries(OPTIONS).map(([name, [label, example, read]]) => ({
    name,
    label,
    read,
    input: field(example),
  }));
  const labels = fields.map(({ label, input }) => labelled(label, input));
  const element = h(
    "details",
    { onchange },
    h("summary", {}, "Reading options"),
    h("div", { class: "fields" }, labels),
  );

  function values() {
    const given = fields.filter(({ input }) => input.value.trim());
    return Object.fromEntries(given.map(({ name, input, read = String }) => [name, read(input.value.trim())]));
  }

  /** The reader's message with the form's names for the command's options. It opens the form if it names one. */
  function explain(message) {
    const text = message.replace(/^content: /, "").replaceAll("pass --", "set --");
    return text.replace(/--([a-z]+(?:-[a-z]+)*)/g, (whole, option) => {
      const name = option.replaceAll("-", "_");
      element.open ||= name in OPTIONS;
      return name === "time" ? "the Time column" : name in OPTIONS ? `“${OPTIONS[name][0]}”` : whole;
    });
  }

  return { element, values, explain };
}
