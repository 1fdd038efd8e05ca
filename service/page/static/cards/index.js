// The cards of a session, each with the tab that it stands on. Tabs and cards appear in this order.

import { accuracy } from "./accuracy.js";
import { advice } from "./advice.js";
import { check } from "./check.js";
import { committee } from "./committee.js";
import { counters } from "./counters.js";
import { events } from "./events.js";
import { exporting } from "./export.js";
import { forecast } from "./forecast.js";
import { lab } from "./lab.js";
import { pairing } from "./pairing.js";
import { process } from "./process.js";
import { residuals } from "./residuals.js";
import { rules } from "./rules.js";
import { snapshots } from "./snapshots.js";
import { stepResponse } from "./step.js";
import { trend } from "./trend.js";
import { tuning } from "./tuning.js";

/** A card is a function from the session's `View` to an element, which `card` in card.js makes. */
export const CARDS = [
  ["Plant", process],
  ["Plant", trend],
  ["Plant", accuracy],
  ["Plant", events],
  ["Plant", lab],
  ["What if", forecast],
  ["What if", stepResponse],
  ["Control", advice],
  ["Control", tuning],
  ["Control", pairing],
  ["Model", rules],
  ["Model", committee],
  ["Model", residuals],
  ["Model", counters],
  ["Snapshots", snapshots],
  ["Snapshots", check],
  ["Snapshots", exporting],
];
