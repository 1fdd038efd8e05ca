// The banner that says when the service cannot be reached, and how old the page's data then is.

import { localTime } from "./clock.js";

/** In milliseconds. A call may be slow for good reasons, so after this long the service is asked if it is alive. */
const QUIET = 1_500;
const PROBE = 2_500;

let heardAt = null;
let probing = false;

function show(text) {
  const banner = document.querySelector("#offline");
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
}

export function heard() {
  heardAt = Date.now();
  show("");
}

export const lost = (reason) =>
  show(`${heardAt ? `No fresh data since ${localTime(heardAt)}. ` : ""}${reason} Trying again.`);

async function probe() {
  if (probing || Date.now() - heardAt < QUIET) return;
  const before = heardAt;
  probing = true;
  try {
    await fetch("healthz", { cache: "no-store", signal: AbortSignal.timeout(PROBE) });
  } catch {
    if (heardAt === before) lost("The server does not answer.");
  } finally {
    probing = false;
  }
}

/** Resolves as the call does, and meanwhile looks out for a service that hangs. */
export async function watched(call) {
  const timer = setInterval(probe, QUIET);
  try {
    return await call;
  } finally {
    clearInterval(timer);
  }
}
