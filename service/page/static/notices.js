// The outcome of a button.

let timer;

export function notify(text, tone = "good") {
  const notice = document.querySelector("#notice");
  Object.assign(notice, { textContent: text, className: tone, hidden: false });
  clearTimeout(timer);
  timer = setTimeout(() => (notice.hidden = true), tone === "good" ? 4_000 : 12_000);
}
