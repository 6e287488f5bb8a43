// Keeps the dashboard current. Only the parts marked data-live or data-chart are replaced, so
// the scroll position and whatever is typed into a form stay as they are.
"use strict";

const PAUSE_MS = 1000 * Number(document.body.dataset.refresh);
const TYPING_PAUSE_MS = 250;
const shown = new WeakMap();

async function load(url) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(30000) });
  const showsMessage = document.getElementById("message") && reply.status < 500;
  if (!reply.ok && !showsMessage) throw new Error(`${reply.status} from ${url}`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

function holdsSelection(part) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(part, true);
}

function replace(part, next) {
  const html = next.innerHTML;
  if (html === (shown.get(part) ?? part.innerHTML) || holdsSelection(part)) return;
  shown.set(part, html);
  const focused = part.contains(document.activeElement) && document.activeElement.href;
  // Charts arrive by requests of their own; keep the drawn ones until then.
  for (const slot of next.querySelectorAll("[data-chart]")) {
    const drawn = document.getElementById(slot.id);
    if (drawn) slot.replaceWith(drawn);
  }
  part.replaceChildren(...next.childNodes);
  if (focused) {
    [...part.querySelectorAll("a")].find((a) => a.href === focused)?.focus({ preventScroll: true });
  }
}

async function refreshText() {
  const url = location.pathname + location.search;
  const page = await load(url);
  if (url !== location.pathname + location.search) return; // the reader has typed on
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    // A message that has become a view, as when the database has just been created.
    if (!next) return location.reload();
    replace(part, next);
  }
}

async function refreshCharts() {
  for (const slot of document.querySelectorAll("[data-chart]")) {
    replace(slot, (await load(slot.dataset.chart)).body);
  }
}

async function attempt(...steps) {
  const offline = document.getElementById("offline");
  try {
    for (const step of steps) await step();
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

async function keepCurrent() {
  await attempt(refreshCharts);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (!document.hidden) await attempt(refreshText, refreshCharts);
  }
}

function searchWhileTyping(form) {
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const filled = [...new FormData(form)].filter(([, value]) => value);
      const query = filled.length ? `?${new URLSearchParams(filled)}` : "";
      history.replaceState(null, "", location.pathname + query);
      attempt(refreshText);
    }, TYPING_PAUSE_MS);
  });
}

document.querySelectorAll("form.search").forEach(searchWhileTyping);
keepCurrent();
