// @ts-check
// Every page works without this script, except for signing in by a link.

/** Takes a key out of the address and the history, and posts it. The server asks before it replaces another key. */
function signInByLink() {
  const encoded = /^#key=(.+)$/.exec(location.hash)?.[1];
  if (!encoded) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.createElement("form");
  form.method = "post";
  form.action = document.body.dataset.signIn ?? "";
  // A key from a file may hold "+" and "&", which are not to be read as in a query.
  const key = new URLSearchParams("key=" + encoded.replace(/[+&]/g, encodeURIComponent)).get("key");
  for (const [name, value] of Object.entries({ key, link: "yes", next: document.body.dataset.here })) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  document.body.append(form);
  form.submit();
}

/** @param {HTMLElement} button names, in data-copy, the element whose text it copies */
async function copy(button) {
  const source = document.getElementById(button.dataset.copy ?? "");
  if (!source) return;
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // plain HTTP has no clipboard
  }
}

/** A second click would abandon the first reply, which may hold a secret that is shown once. @param {SubmitEvent} event */
function sendOnce(event) {
  const form = event.target;
  if (event.defaultPrevented || !(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("data-sent")) return event.preventDefault();
  form.setAttribute("data-sent", "");
  setTimeout(() => form.removeAttribute("data-sent"), 15_000); // the user may have stopped the loading
}

for (const button of document.querySelectorAll("[data-copy], [data-back]")) button.removeAttribute("hidden");
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if ("copy" in target.dataset) copy(target);
  if ("back" in target.dataset) history.back();
});
addEventListener("submit", sendOnce);
addEventListener("pageshow", () => document.querySelectorAll("[data-sent]").forEach((form) => form.removeAttribute("data-sent")));
addEventListener("hashchange", signInByLink);
signInByLink();
