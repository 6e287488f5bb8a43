// Runs in a rendered page before its own scripts.
(() => {
  const LONGEST_AWAITED_TIMER = 3000;
  const { setTimeout: set, clearTimeout: clear } = window;
  const timers = new Map();
  let editedAt = performance.now();

  window.setTimeout = (work, delay, ...rest) => {
    const id = set(work, delay, ...rest);
    const wait = Number(delay) || 0;
    if (wait <= LONGEST_AWAITED_TIMER) timers.set(id, performance.now() + wait);
    return id;
  };
  window.clearTimeout = (id) => {
    timers.delete(id);
    clear(id);
  };

  // On a busy machine, recrawl may hear of a request well after the page has made it.
  let requests = 0;
  const begin = () => {
    requests++;
    return () => {
      requests--;
      editedAt = performance.now();
    };
  };
  const { fetch } = window;
  const { send } = XMLHttpRequest.prototype;
  window.fetch = (...given) => fetch(...given).finally(begin());
  XMLHttpRequest.prototype.send = function (...given) {
    send.apply(this, given);
    if (this.readyState !== this.DONE) this.addEventListener("loadend", begin(), { once: true });
  };

  new MutationObserver(() => (editedAt = performance.now())).observe(document, {
    subtree: true,
    childList: true,
    characterData: true,
  });

  // A copy of what a reader sees: shadow trees in place, and nothing meant for want of scripts.
  // It is made in a document without a window, where nothing loads or runs.
  const inert = document.implementation.createHTMLDocument();
  const copy = (node) => {
    const made = inert.importNode(node, false);
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    for (const child of assigned.length ? assigned : (node.shadowRoot ?? node).childNodes) {
      if (child.localName !== "noscript") made.appendChild(copy(child));
    }
    return made;
  };

  const value = {
    // Seconds since the last edit, request or timer; null while the page waits for something.
    stillFor() {
      if (document.readyState !== "complete" || requests) return null;
      for (const [id, due] of timers) {
        if (due > performance.now()) return 0;
        editedAt = Math.max(editedAt, due);
        timers.delete(id);
      }
      return (performance.now() - editedAt) / 1000;
    },
    markup: (most) => `<!doctype html>${copy(document.documentElement).outerHTML}`.slice(0, most),
  };
  Object.defineProperty(window, "__recrawl", { value: Object.freeze(value) });
})();
