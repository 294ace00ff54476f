// @ts-check
// Runs in every page before its own scripts. It finds things as a user does, by their labels and visible text.
// A function of `user` throws while it cannot do its job, and the test calls it again.
(() => {
  const controls = "input:not([type=hidden]), select, textarea";
  const clickable = "a[href], button, summary, input[type=checkbox], input[type=radio]";

  /** @param {string | null | undefined} text */
  const squeeze = (text) => (text ?? "").replace(/\s+/g, " ").trim();

  /** @param {Element} element */
  const nameOf = (element) => {
    const label = /** @type {HTMLInputElement} */ (element).labels?.[0]?.cloneNode(true);
    if (label instanceof Element) for (const inner of label.querySelectorAll("select, textarea")) inner.remove();
    return squeeze(element.getAttribute("aria-label") ?? (label ?? element).textContent);
  };

  /**
   * Prefers the whole name to its beginning, and the page's content to its frame. Of like fields it takes the newest row's.
   * @param {string} selector
   * @param {string} name
   * @param {string} near is text in or around the element, to choose among several of one name
   */
  function find(selector, name, near) {
    if (document.readyState !== "complete") throw new Error("the page is loading");
    const shown = [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
    let found = shown.filter((element) => nameOf(element) === name);
    if (!found.length) found = shown.filter((element) => nameOf(element).startsWith(name));
    /** @param {Element | null} element @returns {number} */
    const distance = (element) => (!element ? Infinity : squeeze(element.textContent).includes(near) ? 0 : 1 + distance(element.parentElement));
    found = found.filter((element) => distance(element) < Infinity);
    if (selector !== clickable) found.reverse();
    found.sort((a, b) => distance(a) - distance(b) || Number(!a.closest("main")) - Number(!b.closest("main")));
    if (!found.length) throw new Error(`nothing is named "${name}"${near && ` near "${near}"`}, among: ${shown.map(nameOf).join(" | ")}`);
    return /** @type {HTMLInputElement} */ (found[0]);
  }

  let left = false;
  addEventListener("pageshow", () => (left = false));

  const user = {
    /** @param {string} name @param {string} near @param {boolean} leaves */
    click(name, near, leaves) {
      const element = find(clickable, name, near);
      element.scrollIntoView({ block: "center", behavior: "instant" });
      const { x, y, width, height } = element.getClientRects()[0];
      const hit = document.elementFromPoint(x + width / 2, y + height / 2);
      if (element.disabled || !(element.contains(hit) || element.labels?.[0]?.contains(hit))) {
        throw new Error(`"${name}" is disabled, or covered by ${hit?.outerHTML.slice(0, 200)}`);
      }
      left = leaves;
      // In the same turn as the search, since a live page may move or replace the element.
      element.click();
    },
    leave() {
      left = true;
    },
    arrived() {
      if (left || document.readyState !== "complete") throw new Error("the next page has not loaded");
    },
    /** @param {string} label @param {string} near */
    focus(label, near) {
      const field = find(controls, label, near);
      field.focus();
      field.select();
    },
    /** @param {string} label @param {string} near @param {string} text */
    choose(label, near, text) {
      const list = /** @type {HTMLSelectElement} */ (/** @type {Element} */ (find("select", label, near)));
      const options = [...list.options];
      const option = options.find((o) => squeeze(o.text) === text) ?? options.find((o) => squeeze(o.text).startsWith(text));
      if (!option) throw new Error(`"${label}" offers no "${text}", but: ${options.map((o) => o.text).join(" | ")}`);
      option.selected = true;
      for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, { bubbles: true }));
    },
    /** @param {string} label @param {string} near */
    value: (label, near) => find(controls, label, near).value,
    /** Returns what a screen reader says of a field that is marked as wrong. @param {string} label */
    fault(label) {
      const field = find(controls, label, "");
      if (field.getAttribute("aria-invalid") !== "true") throw new Error(`"${label}" is not marked as invalid`);
      const ids = (field.getAttribute("aria-describedby") ?? "").split(" ");
      return squeeze(ids.map((id) => document.getElementById(id)?.textContent).join(" "));
    },
    focused: () => nameOf(document.activeElement ?? document.body),
    /** @param {string} selector */
    text(selector) {
      if (document.readyState !== "complete") throw new Error("the page is loading");
      return squeeze([...document.querySelectorAll(selector)].map((e) => /** @type {HTMLElement} */ (e).innerText).join(" "));
    },
    source: () => document.documentElement.outerHTML,
    address: () => location.href,
    cookies: () => document.cookie,
    unfold() {
      for (const folded of document.querySelectorAll("details")) folded.open = true;
    },
    /** Lists what is wrong with the page at its present width. */
    flaws() {
      const flaws = [];
      const { scrollWidth, clientWidth } = document.documentElement;
      if (scrollWidth > clientWidth) {
        const widest = [...document.querySelectorAll("main *")].findLast(
          (e) => e.getBoundingClientRect().left + e.scrollWidth >= scrollWidth - 1 && e.checkVisibility(),
        );
        flaws.push(`it scrolls sideways, ${scrollWidth} px in ${clientWidth}, perhaps for ${widest?.outerHTML.slice(0, 200)}`);
      }
      if (document.querySelectorAll("h1").length !== 1) flaws.push("it has not exactly one main heading");
      for (const element of document.querySelectorAll(`${controls}, button, a[href]`)) {
        if (!element.checkVisibility() || element.ariaHidden) continue;
        if (!nameOf(element)) flaws.push(`this has no name: ${element.outerHTML.slice(0, 200)}`);
      }
      return flaws.join("; ");
    },
  };
  Object.assign(window, { user });

  // The test fails on any error in the console. An observer also sees what is there only for a moment.
  new MutationObserver(() => {
    const injected = document.querySelector("x-injected, [data-injected]");
    if (injected) console.error("a user's text became markup: " + injected.parentElement?.outerHTML.slice(0, 300));
  }).observe(document, { subtree: true, childList: true, attributes: true });
  addEventListener("securitypolicyviolation", (event) => console.error(`${event.violatedDirective} forbids ${event.blockedURI}`));
})();
