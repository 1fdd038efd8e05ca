// One block of one member at a time: its membership curves, and its rules as sentences.

import { fill, h, offer } from "../dom.js";
import { count, percent, plural } from "../format.js";
import { canvas, seriesName } from "../plot.js";
import { NO_SAMPLES, card, touch } from "./card.js";
import { PANELS, drawMemberships } from "./memberships.js";

/** Each half shows two lines until the rule is clicked, as a consequent can have hundreds of terms. */
function sentence(rule, n) {
  const then = rule.text.lastIndexOf(` THEN ${rule.concludes} = `);
  const half = (word, text) => h("span", { class: "half" }, h("b", {}, word), text.slice(word.length));
  const number = h("span", { class: "number", style: `border-color: var(--${seriesName(n)})` }, rule.number);
  const halves = [half("IF", rule.text.slice(0, then)), half("THEN", rule.text.slice(then + 1))];
  return h("details", { ontoggle: ({ target }) => touch(target) }, h("summary", {}, number, halves));
}

/** A rule of the block to show first: one in the plant's own signals, then one about the output, then the shortest. */
function mostTelling(rules) {
  function rank({ text, premise, consequent, concludes, output }) {
    const names = [...premise.map(({ input }) => input), ...consequent.flatMap(({ factors }) => factors)];
    return 2 * names.every((name) => name.includes("@")) + (concludes === output) + 1 / text.length;
  }
  return rules.reduce((best, rule) => (rank(rule) > rank(best) ? rule : best));
}

function panelGroups(inputs) {
  const starts = Array.from({ length: Math.ceil(inputs / PANELS) }, (_, n) => n * PANELS);
  return starts.map((first) => [first, `${first + 1} to ${Math.min(first + PANELS, inputs)} of ${inputs}`]);
}

export function rules(view) {
  const plot = canvas(view.signal);
  const selects = [h("select"), h("select"), h("select")];
  const [member, block, panels] = selects;
  const list = h("div", { class: "sentences scroll" });
  const caption = h("p", { class: "muted" });
  let fetched = {};

  async function render() {
    if (!view.session.next_offset) return NO_SAMPLES;
    const { output, revision } = view;
    if (fetched.revision !== revision) fetched = { revision, ...(await view.call("/rules", { query: { output } })) };
    if (!fetched.rules.length) return "This model has no rules.";
    const members = Map.groupBy(fetched.rules, (rule) => rule.member);
    offer(
      member,
      [...members].map(([name, [{ weight }]]) => [name, `${name} (${percent(weight)})`]),
      mostTelling(fetched.rules).member,
    );
    const blocks = Map.groupBy(members.get(member.value), (rule) => rule.block);
    offer(
      block,
      [...blocks].map(([name, all]) => [name, `${name} (${plural(all.length, "rule")})`]),
      mostTelling(members.get(member.value)).block,
    );
    const shown = blocks.get(block.value);
    offer(panels, panelGroups(shown[0].premise.length));
    for (const select of selects) select.parentElement.hidden = select.length < 2;
    fill(list, shown.map(sentence));
    const legend =
      "x@2 is x two samples ago, and :change is its step from the sample before. Click a rule to read all of it.";
    fill(caption, `As of sample ${count(fetched.next_offset)}. ${legend}`);
    plot.hidden = !shown[0].premise.length;
    const picked = [...list.children].map((details) => details.open);
    if (!plot.hidden) await drawMemberships(plot, shown, Number(panels.value), picked);
  }

  const controls = ["Member", "Block", "Curves"].map((text, n) => h("label", { hidden: true }, text, selects[n]));
  const body = [h("div", { class: "split" }, plot, list), caption];
  return card(view, { name: "rules", title: "Rules", controls, body, render, every: 10_000 });
}
