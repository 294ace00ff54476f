// @ts-check
// Keeps the elements with data-live up to date. It loads the page again, and changes only what differs, so that focus,
// scroll and open details stay as they are.

const toggle = document.querySelector("[data-refresh]");
const connection = document.getElementById("connection");
const patience = 20_000;

/** @param {Node} node @returns {string} what a node must share with another to be changed into it */
const identity = (node) => (node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("data-key")}` : node.nodeName);

/** @param {Node} shown @param {Node} fresh has the same identity */
function update(shown, fresh) {
  if (shown === toggle || shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const unused = [...shown.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const at = unused.findIndex((old) => identity(old) === identity(child));
    if (at < 0) return child;
    const [old] = unused.splice(at, 1);
    update(old, child);
    return old;
  });
  for (const old of unused) old.remove();
  children.forEach((child, i) => {
    if (shown.childNodes[i] !== child) shown.insertBefore(child, shown.childNodes[i] ?? null);
  });
}

/** @param {Element} region @returns {boolean} whether a change would take something from under the user's hands */
function inUse(region) {
  if (region.querySelector("[data-sent]")) return true;
  const selection = getSelection();
  if (selection && !selection.isCollapsed && selection.containsNode(region, true)) return true;
  return region.getAttribute("data-live") === "unless-used" && region.querySelector("details[open], :focus, a:hover, button:hover") !== null;
}

/** @param {Document} page */
function show(page) {
  const focused = document.activeElement;
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && !inUse(region)) update(region, fresh);
  }
  // An element loses the focus when its row moves.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {string} words are empty if all is well @param {string} [action] is the text of a link that loads the page again */
function report(words, action) {
  document.body.classList.toggle("stale", words !== "");
  if (!connection || connection.firstChild?.nodeValue === words) return;
  connection.replaceChildren(...(words ? [words] : []));
  if (action) connection.append(" ", Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: action }));
}

/** @returns {Promise<boolean>} whether it is worth asking again */
async function refresh() {
  const outdated = " What you see may be out of date.";
  try {
    const reply = await fetch(location.href, { headers: { "Eep-Refresh": "1" }, signal: AbortSignal.timeout(patience) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (reply.status === 401) {
      report("Your session has ended.", "Sign in again");
      return false;
    }
    if (reply.ok) show(page);
    report(reply.ok ? "" : (page.querySelector("main [role=alert]")?.textContent ?? "The service is not answering.") + outdated);
  } catch {
    report("The service cannot be reached." + outdated);
  }
  return true;
}

/** @param {Element} button */
function keepUpToDate(button) {
  const interval = 1000 * Number(button.getAttribute("data-refresh"));
  const isOn = () => button.getAttribute("aria-pressed") === "true";
  let timer = 0;
  let busy = false;
  async function tick() {
    clearTimeout(timer);
    if (busy || document.hidden || !isOn()) return;
    busy = true;
    if (await refresh()) timer = setTimeout(tick, interval);
    busy = false;
  }
  button.removeAttribute("hidden");
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", String(!isOn()));
    tick();
  });
  document.addEventListener("visibilitychange", tick);
  timer = setTimeout(tick, interval);
}

if (toggle) keepUpToDate(toggle);
