// Forms that act without leaving the view, filters that follow the typing, and the keys.
// Every view and form also works without any script.

import { keepCurrent, parse, refresh } from "./live.js";

const TYPING_PAUSE_MS = 200;
const PATIENCE_MS = 700;
const TOAST_MS = 8000;
const TICKS = "tbody .tick input";
const toast = document.getElementById("toast");
let typing, fading;

function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

function tell({ headline, detail = "", lines = [], troubled = false }) {
  const list = lines.length ? [element("ul", ...lines.map((line) => element("li", line)))] : [];
  toast.hidden = false;
  toast.classList.toggle("troubled", troubled);
  toast.firstElementChild.replaceChildren(element("b", headline), " ", detail, ...list);
  clearTimeout(fading);
  if (!troubled && !lines.length) fading = setTimeout(() => (toast.hidden = true), TOAST_MS);
}

async function post(form, button) {
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const reply = await fetch(url, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  if (reply.status === 401) {
    return { headline: "Your login has ended.", detail: "Reload the page.", troubled: true };
  }
  const message = parse(await reply.text()).getElementById("message");
  const texts = (selector) => [...message.querySelectorAll(selector)].map((e) => e.textContent);
  return {
    headline: texts("h1")[0],
    detail: texts("h1 + p")[0],
    lines: texts("li"),
    troubled: !reply.ok || "troubled" in message.dataset,
    done: "done" in message.dataset,
    onward: message.dataset.onward,
  };
}

async function act(form, button) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const waiting = setTimeout(() => {
    tell({ headline: button?.dataset.busy ?? "Working…" });
    clearTimeout(fading);
  }, button?.dataset.busy ? 0 : PATIENCE_MS);
  const outcome = await post(form, button).catch(() => ({
    headline: "The dashboard did not answer.",
    detail: "Look at the page again to see whether it was done.",
    troubled: true,
  }));
  clearTimeout(waiting);
  form.ariaBusy = null;
  if (outcome.onward) {
    sessionStorage.outcome = JSON.stringify(outcome);
    return location.assign(outcome.onward);
  }
  if (outcome.done) {
    for (const field of form.querySelectorAll("textarea")) field.value = "";
    for (const tick of document.querySelectorAll("[type=checkbox]")) tick.checked = false;
  }
  closeConfirmations();
  await refresh();
  tell(outcome);
}

function follow(form) {
  clearTimeout(typing);
  const filled = [...new FormData(form)].filter(([, value]) => value);
  const query = filled.length ? `?${new URLSearchParams(filled)}` : "";
  history.replaceState(null, "", location.pathname + query);
  // A tick for a whole list must not pass to another list.
  for (const tick of document.querySelectorAll("[name=all], #tick-all")) tick.checked = false;
  refresh();
}

function closeConfirmations(except = null) {
  for (const each of document.querySelectorAll(".confirm[open]")) each.open = each.contains(except);
}

function step(by) {
  const links = [...document.querySelectorAll("tbody td > a.url")];
  const row = document.activeElement.closest("tr");
  const place = links.findIndex((link) => link.closest("tr") === row);
  links[place < 0 ? 0 : place + by]?.focus();
}

const KEYS = {
  "/": () => document.querySelector("[type=search]")?.select(),
  j: () => step(1),
  k: () => step(-1),
  x: () => document.activeElement.closest("tr")?.querySelector(TICKS)?.click(),
  "[": () => document.querySelector("[rel=prev]")?.click(),
  "]": () => document.querySelector("[rel=next]")?.click(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const chord = event.ctrlKey || event.metaKey;
  if (key === "Escape") {
    toast.hidden = true;
    closeConfirmations();
  } else if (key === "ArrowDown" && target.matches("[type=search]")) {
    event.preventDefault();
    step(1);
  } else if (key === "Enter" && chord && target.matches("textarea")) {
    target.form.requestSubmit(target.form.querySelector("button"));
  } else if (!chord && KEYS[key] && !target.matches("textarea, select, input:not([type=checkbox])")) {
    event.preventDefault();
    KEYS[key]();
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-act], [data-follow]")) return;
  event.preventDefault();
  if (form.matches("[data-act]")) act(form, event.submitter);
  else follow(form);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-follow]")) {
    clearTimeout(typing);
    typing = setTimeout(follow, target.matches("select, [type=radio]") ? 0 : TYPING_PAUSE_MS, target.form);
  } else if (target.matches("#tick-all, [name=all]:checked")) {
    for (const tick of document.querySelectorAll(TICKS)) tick.checked = target.checked;
  }
  if (target.matches(`${TICKS}, #tick-all`) && !target.checked) {
    for (const tick of document.querySelectorAll("[name=all], #tick-all")) tick.checked = false;
  }
});

document.addEventListener("click", ({ target }) => closeConfirmations(target));
toast.querySelector("button").addEventListener("click", () => (toast.hidden = true));
if (sessionStorage.outcome) tell(JSON.parse(sessionStorage.outcome));
sessionStorage.removeItem("outcome");
keepCurrent();
