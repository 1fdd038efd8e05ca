// The API key: asked for in a dialog, kept for this tab, and sent only as a header.

const ITEM = "livesysid.key";
let asking = null;

export function authorization() {
  const key = sessionStorage.getItem(ITEM);
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** Resolves when the dialog closes. Callers that arrive meanwhile share it. */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const dialog = document.querySelector("#key-dialog");
    const form = dialog.querySelector("form");
    dialog.querySelector("#key-reason").textContent = reason;
    form.onsubmit = () => {
      sessionStorage.setItem(ITEM, form.querySelector("input").value.trim());
      document.querySelector("#change-key").hidden = false;
    };
    dialog.onclose = () => {
      form.reset();
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export function offerKeyChange() {
  const button = document.querySelector("#change-key");
  button.hidden = !authorization().Authorization;
  button.onclick = () => askForKey("Enter another key.");
}
