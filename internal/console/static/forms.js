// @ts-check
// Every button of a form works without this script. It spares them the reload, and keeps the preview up to date.

const previewDelayMS = 350;

/**
 * Posts the form as one of its buttons would, and returns the part of the page that the button changes.
 * The server has escaped all text in it.
 * @param {HTMLFormElement} form
 * @param {string} action
 * @param {AbortSignal} [signal]
 * @returns {Promise<Element>}
 */
async function fetchPart(form, action, signal) {
  const body = new URLSearchParams({ do: action });
  for (const [name, value] of new FormData(form)) body.append(name, String(value));
  const reply = await fetch(form.action, { method: "POST", body, signal, headers: { "Eep-Part": "1" } }).catch(() => {
    throw new Error("The service cannot be reached. What you typed is still here: try again.");
  });
  if (reply.status === 401) throw new Error("Your session has ended. Sign in again in another tab, and then go on here.");
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok || !page.body.firstElementChild) throw new Error(page.querySelector("main p")?.textContent ?? "That did not work: try again.");
  return page.body.firstElementChild;
}

/** @param {unknown} [error] is shown at the top of the window; none takes the last one away */
function tell(error) {
  const banner = document.getElementById("connection");
  if (banner) banner.textContent = error instanceof Error ? error.message : "";
}

/**
 * Adds or removes a row, and keeps what was typed while the server answered.
 * @param {HTMLFormElement} form
 * @param {string} action
 */
async function changeRows(form, action) {
  const field = await fetchPart(form, action);
  const typed = new FormData(form);
  document.getElementById(field.id)?.replaceWith(field);
  for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (field.querySelectorAll("input, select, textarea"))) {
    if (typed.has(control.name)) control.value = String(typed.get(control.name));
  }
  /** @type {HTMLElement | null} */ (field.querySelector("[autofocus]"))?.focus();
}

/** @returns {HTMLTextAreaElement | null} */
const typesControl = () => document.querySelector("textarea[name=event_types]");
const chosenTypes = () => (typesControl()?.value ?? "").split("\n").map((line) => line.trim()).filter(Boolean);

/** @param {string} type */
function toggleType(type) {
  const [control, types] = [typesControl(), chosenTypes()];
  if (control) control.value = (types.includes(type) ? types.filter((other) => other !== type) : [...types, type]).join("\n");
}

function markChosenTypes() {
  const chosen = chosenTypes().map((type) => "type:" + type);
  for (const chip of document.querySelectorAll(".chip")) chip.ariaPressed = String(chosen.includes(chip.getAttribute("value") ?? ""));
}

/**
 * Gives a condition that has no value yet the type that its comparison needs, or that its path has in recent events.
 * @param {Element} changed
 */
function suggestType(changed) {
  const row = changed.closest(".condition");
  if (!row || !changed.matches("[data-part=path], [data-part=op]")) return;
  const [path, op, type, value] = /** @type {NodeListOf<HTMLInputElement>} */ (row.querySelectorAll("[data-part]"));
  const sample = [...(path.list?.options ?? [])].find((option) => option.value === path.value);
  if (value.value !== "") return;
  if (["gt", "gte", "lt", "lte"].includes(op.value)) type.value = "number";
  else if (["prefix", "suffix", "contains"].includes(op.value)) type.value = "text";
  else type.value = sample?.dataset.kind ?? type.value;
}

/**
 * @param {HTMLFormElement} form
 * @returns {() => void} updates the preview once the typing has paused
 */
function previewer(form) {
  let timer = 0;
  let newest = new AbortController();
  /** @param {AbortSignal} signal */
  async function update(signal) {
    try {
      const part = await fetchPart(form, "preview", signal);
      if (signal.aborted) return;
      document.getElementById("preview")?.replaceWith(part);
      document.getElementById("preview-status")?.replaceChildren(part.querySelector("[data-summary]")?.textContent ?? "");
      tell();
    } catch (error) {
      if (!signal.aborted) tell(error);
    }
  }
  return () => {
    const shown = document.getElementById("preview");
    if (!shown) return;
    shown.ariaBusy = "true";
    clearTimeout(timer);
    newest.abort();
    newest = new AbortController();
    timer = setTimeout(update, previewDelayMS, newest.signal);
  };
}

/** @param {HTMLFormElement} form */
function enhance(form) {
  const preview = previewer(form);
  // Each change of rows builds on the one before.
  let changes = Promise.resolve();
  form.addEventListener("submit", (event) => {
    const button = event.submitter;
    if (!(button instanceof HTMLButtonElement) || button.name !== "do") return;
    event.preventDefault();
    const action = button.value;
    if (action === "preview") return preview();
    if (action.startsWith("type:")) {
      toggleType(action.slice("type:".length));
      markChosenTypes();
      return preview();
    }
    changes = changes.then(() => changeRows(form, action)).then(() => { tell(); preview(); }, tell);
  });
  form.addEventListener("input", ({ target }) => {
    if (!(target instanceof Element) || !target.closest("[data-previewed]")) return;
    suggestType(target);
    markChosenTypes();
    preview();
  });
  preview();
}

for (const form of document.querySelectorAll("form[data-rows]")) enhance(/** @type {HTMLFormElement} */ (form));

// The source and the time that came with one event would hide another.
for (const hint of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("#trace-form :is(#source, #from)"))) {
  document.getElementById("id")?.addEventListener("input", () => {
    if (hint.value === hint.defaultValue) hint.value = "";
  }, { once: true });
}

// A page that shows a secret answers a POST. Reloading it should neither repeat that nor show the secret again.
const afterwards = document.querySelector("[data-reload-url]")?.getAttribute("data-reload-url");
if (afterwards) history.replaceState(null, "", afterwards);
