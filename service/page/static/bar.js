// The top bar: how many sessions need attention, and what the key may do.

import { Problem, call, callService } from "./api.js";
import { count } from "./format.js";
import { authorization, signOut } from "./key.js";
import { poll } from "./poll.js";

export function showBar() {
  const [attention, readOnly, leave] = ["attention", "read-only", "sign-out"].map((id) => document.getElementById(id));
  let known = null;

  async function refresh() {
    try {
      const key = authorization().Authorization;
      if (key !== known) {
        const { read_only } = await callService("/caller");
        known = key;
        document.body.classList.toggle("read-only", read_only);
        readOnly.hidden = !read_only;
        leave.hidden = !authorization().Authorization;
      }
      const { counts } = await call("", { query: { limit: 1 } });
      attention.textContent = `${count(counts.attention)} ${counts.attention === 1 ? "needs" : "need"} attention`;
      attention.hidden = !counts.attention;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
    }
  }

  leave.onclick = signOut;
  addEventListener("keychange", poll(refresh, 5_000));
}
