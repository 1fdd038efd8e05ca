// Builds elements. Strings always become text nodes, so a signal's name is never read as markup.

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/**
 * Sets the children, keeping the nodes that look the same, so that a refresh takes no click, focus or selection away.
 * A kept node keeps its handlers: give an element whose handler varies an attribute that varies with it.
 */
export function fill(parent, ...children) {
  patch(parent, [...h("div", {}, children).childNodes]);
}

function patch(parent, nodes) {
  const old = [...parent.childNodes];
  nodes.forEach((node, n) => {
    if (!old[n]) return parent.append(node);
    if (old[n].open) node.open = true;
    if (old[n].cloneNode().isEqualNode(node.cloneNode())) patch(old[n], [...node.childNodes]);
    else old[n].replaceWith(node);
  });
  for (const node of old.slice(nodes.length)) node.remove();
}

/** A heading is a string, or [text, explanation]. */
export function table(headings, rows) {
  const heading = ([text, title]) => h("th", { scope: "col", title }, text);
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        headings.map((each) => heading([each].flat())),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((cells) =>
        h(
          "tr",
          {},
          cells.map((cell) => h("td", {}, cell)),
        ),
      ),
    ),
  );
}

/** Sets a select's [value, text] options, and keeps its choice while that is on offer. */
export function offer(select, options, fallback = options[0]?.[0]) {
  const chosen = options.some(([value]) => String(value) === select.value) ? select.value : fallback;
  fill(
    select,
    options.map(([value, text]) => h("option", { value }, text)),
  );
  select.value = chosen;
  return select;
}

export const labelled = (text, control) => h("label", {}, text, control);

/** A number field's value, or null if it is empty or out of bounds. */
export const entered = (field) => (field.value !== "" && field.validity.valid ? field.valueAsNumber : null);
