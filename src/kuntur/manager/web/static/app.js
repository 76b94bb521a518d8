// Signs in, shows the view that the address names, and keeps it current. The manager renders every view.

import { focusSearchIfWanted } from "./keys.js";
import { dropBlanks, patchChildren } from "./patch.js";

const SHORTEST_REST_MS = 1500;
// A page that is slow to make is asked for less often.
const REST_FACTOR = 5;
const OUTCOME_MS = 8000;
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

const $ = (selector) => document.querySelector(selector);
const main = $("main");
let shown = null;
let timer, outcomeTimer, loading;

class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

async function call(path, options = {}) {
  const headers = { "Kuntur-Session": localStorage.getItem("session") ?? "" };
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.text();
}

const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

function reasonOf(error) {
  if (error instanceof Refusal) return error.message;
  return "The manager does not answer. If it is up, reload the page: it may have renewed its certificate.";
}

function showTrouble(text) {
  $("#trouble").textContent = text;
  $("#trouble").hidden = !text;
}

function showOutcome(text) {
  $("#outcome").textContent = text;
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => ($("#outcome").textContent = ""), OUTCOME_MS);
}

function remember({ session = "", user = "" }) {
  localStorage.setItem("session", session);
  localStorage.setItem("user", user);
}

function showUser() {
  $("#user").textContent = localStorage.getItem("user");
  $("#sign-out").hidden = !localStorage.getItem("session");
}

function tellTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(1000 * (time.dataset.at ?? time.dataset.ago));
    const seconds = Math.max(0, (Date.now() - date) / 1000);
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
    const whole = date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
    time.textContent = time.dataset.at ? whole : `${Math.floor(seconds / size)} ${unit}`;
    time.title = whole;
  }
}

function show(route, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  tellTimes(template.content);
  dropBlanks(template.content);
  if (route === shown) return patchChildren(main, template.content);
  const isNewView = route.split("?")[0] !== shown?.split("?")[0];
  main.replaceChildren(template.content);
  document.title = [$("h1")?.textContent, "Kuntur"].filter(Boolean).join(" · ");
  if (shown !== null) main.focus({ preventScroll: true });
  if (isNewView) scrollTo(0, 0);
  shown = route;
  focusSearchIfWanted();
}

const isLive = () => !document.hidden && $("#pause").ariaPressed !== "true";

async function refresh() {
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const route = location.hash.slice(1) || "pool";
  const [, view, query] = route.match(/^([^?]*)(.*)$/s);
  const began = performance.now();
  for (const link of document.querySelectorAll("[data-views]")) {
    link.ariaCurrent = link.dataset.views.split(" ").includes(view) ? "page" : "false";
  }
  try {
    show(route, await call(`view/${view.replace(/[^a-z]/g, "-")}${query}`, { signal }));
    showTrouble("");
  } catch (error) {
    if (signal.aborted) return;
    showTrouble(reasonOf(error));
    // What was last known is worth keeping while the manager is away, but not once it has refused.
    if (error.status < 500 || route !== shown) show(route, "");
    if (error.status === 401) remember({});
  }
  showUser();
  const rest = Math.max(SHORTEST_REST_MS, REST_FACTOR * (performance.now() - began));
  if (localStorage.getItem("session")) timer = setTimeout(() => isLive() && refresh(), rest);
}

async function navigate() {
  const code = location.hash.match(/^#sign-in\?code=(.*)/)?.[1];
  if (code !== undefined) {
    history.replaceState(null, "", "#pool");
    try {
      remember(JSON.parse(await post("sign-in", { code })));
    } catch (error) {
      if (!localStorage.getItem("session")) return showTrouble(reasonOf(error));
      showOutcome(reasonOf(error));
    }
  }
  await refresh();
}

function ask(question, label, onYes) {
  $("#question").textContent = question;
  $("#yes").textContent = label;
  // The dialog's close event is queued, so that of a cancelled question can arrive while the next is open.
  $("#yes").onclick = onYes;
  $("#confirm").showModal();
}

async function act(action, selection) {
  showOutcome(await post("act", { action, selection: JSON.parse(selection) }).catch(reasonOf));
  await refresh();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

main.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (!button) return;
  const { action, selection, question } = button.dataset;
  if (question) ask(question, button.textContent, () => act(action, selection));
  else act(action, selection);
});

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const given = [...new FormData(event.target)].filter(([, value]) => value);
  location.hash = `${event.target.dataset.view}?${new URLSearchParams(given)}`;
});

$("#theme").onclick = () => {
  const chosen = document.documentElement.dataset.theme;
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
};

$("#pause").onclick = ({ target }) => {
  target.ariaPressed = String(target.ariaPressed !== "true");
  if (isLive()) refresh();
};

$("#show-keys").onclick = () => $("#keys").showModal();

$("#sign-out").onclick = async () => {
  showOutcome(await post("sign-out", {}).catch(reasonOf));
  remember({});
  await refresh();
};

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => isLive() && refresh());
setTheme(localStorage.getItem("theme") ?? "");
navigate();
