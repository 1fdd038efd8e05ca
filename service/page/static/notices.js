// Messages that belong to no one card: a lost server, and the outcome of a button.

let lostAt = null;
let timer;

/** Shows why the server cannot be reached, or with null that it can. */
export function showReachable(reason) {
  lostAt = reason ? (lostAt ?? new Date()) : null;
  const banner = document.querySelector("#offline");
  const text = reason ? `No fresh data since ${lostAt.toLocaleTimeString()}. Trying again. ${reason}` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !reason;
}

export function notify(text, tone = "good") {
  const notice = document.querySelector("#notice");
  Object.assign(notice, { textContent: text, className: tone, hidden: false });
  clearTimeout(timer);
  timer = setTimeout(() => (notice.hidden = true), tone === "good" ? 4_000 : 12_000);
}
