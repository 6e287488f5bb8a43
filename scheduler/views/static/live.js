// Keeps the dashboard current. The parts marked data-live or data-chart are patched in place, so
// the scroll position, the focus, ticks and whatever is typed stay as they are.

const PAUSE_MS = 1000 * Number(document.body.dataset.refresh);
const PENDING_PAUSE_MS = 100;
const held = document.getElementById("held");
const offline = document.getElementById("offline");
let requested = 0;

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

async function load(url) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(30000) });
  if (reply.status >= 500) throw new Error(`${reply.status} from ${url}`);
  if (reply.status === 401) location.reload();
  return parse(await reply.text());
}

function isHeld(node) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
  if (!selected || document.getElementById("stamp").contains(node)) return false;
  held.hidden = false;
  return true;
}

function keyOf(node) {
  const key = node.id || node.dataset?.key || node.getAttribute?.("formaction") || "";
  return `${node.nodeName} ${node.name ?? ""} ${key}`;
}

function patch(node, next) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== next.data && !isHeld(node)) node.data = next.data;
    return;
  }
  if (node.isEqualNode(next) || node.ariaBusy) return;
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (!node.dataset.chart) patchChildren(node, next); // a chart comes by a request of its own
}

function patchChildren(parent, next) {
  const [had, wanted] = [[...parent.childNodes], [...next.childNodes]];
  if (String(had.map(keyOf)) !== String(wanted.map(keyOf)) && isHeld(parent)) return;
  const spare = new Map(had.map((node) => [keyOf(node), []]));
  for (const node of had) spare.get(keyOf(node)).push(node);
  const pairs = wanted.map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  let place = parent.firstChild;
  for (const [old, node] of pairs) {
    if (old) patch(old, node);
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? node, place);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

async function refreshText() {
  const number = ++requested;
  const page = await load(location.pathname + location.search);
  if (number !== requested) return; // the reader has typed on, or acted
  document.title = page.title;
  held.hidden = true;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    // It has become another view, as when the database has just been created.
    if (!next) return location.reload();
    patch(part, next);
  }
}

async function refreshCharts() {
  for (const slot of document.querySelectorAll("[data-chart]")) {
    const chart = await load(slot.dataset.chart);
    if (!chart.getElementById("message")) patchChildren(slot, chart.body);
  }
}

async function attempt(...steps) {
  try {
    for (const step of steps) await step();
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

// The server sends a long list before it has read all its titles and edits.
async function finishRows() {
  while (document.querySelector("[data-pending]") && !document.hidden) {
    await new Promise((resolve) => setTimeout(resolve, PENDING_PAUSE_MS));
    await refreshText();
  }
}

export function refresh() {
  return attempt(refreshText, refreshCharts, finishRows);
}

export async function keepCurrent() {
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  document.addEventListener("selectionchange", () => {
    if (held.hidden || !getSelection().isCollapsed) return;
    held.hidden = true;
    refresh();
  });
  await attempt(refreshCharts, finishRows);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (!document.hidden) await refresh();
  }
}
