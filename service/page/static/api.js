// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

import { askForKey, authorization } from "./key.js";
import { heard, lost, watched } from "./reach.js";

/** Without a limit, one request lost on a dead link would stall its poll for good. `patient` lifts it. */
const PATIENCE = 30_000;
const UNAVAILABLE = [502, 503, 504];

/** The server's refusal, or with status 0 its silence. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
    this.unavailable = status === 0 || UNAVAILABLE.includes(status);
  }
}

async function refusal(response) {
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  return new Problem(response.status, problem.detail ?? `The server answered ${response.status}.`);
}

async function exchange(path, { method = "GET", query = {}, body, file = false, patient = file }, credentials) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const search = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
  try {
    const response = await fetch(`v1${path}${search.size ? `?${search}` : ""}`, {
      method,
      headers: { ...credentials, ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: patient ? null : AbortSignal.timeout(PATIENCE),
    });
    if (!response.ok) return await refusal(response);
    return response.status === 204 ? null : await (file ? response.blob() : response.json());
  } catch {
    return new Problem(0, "The server does not answer.");
  }
}

/** Resolves to the reply's JSON, or to a Blob with `file`. A 401 asks for the key and tries again. */
export async function callService(path, options = {}) {
  for (;;) {
    const credentials = authorization();
    const reply = await watched(exchange(path, options, credentials));
    const problem = reply instanceof Problem ? reply : null;
    if (problem?.unavailable) lost(problem.message);
    else heard();
    if (!problem) return reply;
    if (problem.status !== 401) throw problem;
    // A slow reply may concern a key that has been replaced since.
    if (credentials.Authorization === authorization().Authorization) {
      await askForKey(credentials.Authorization ? "The server refused that key." : "This service needs its API key.");
    }
  }
}

/** The same, for a path under `/v1/sessions`. */
export const call = (path, options) => callService(`/sessions${path}`, options);
