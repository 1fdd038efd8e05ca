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
    form.onsubmit = () => sessionStorage.setItem(ITEM, form.querySelector("input").value.trim());
    dialog.onclose = () => {
      form.reset();
      asking = null;
      resolve();
      dispatchEvent(new Event("keychange"));
    };
    dialog.showModal();
  });
  return asking;
}

export function signOut() {
  sessionStorage.removeItem(ITEM);
  location.reload();
}
