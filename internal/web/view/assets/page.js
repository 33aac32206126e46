// The server draws every view. This only fetches the same address again, and brings the screen in line with it.
// It polls, because a browser has six connections for a host, and a stream for each tab would use them up.
"use strict";

const pollMillis = 250;
const hiddenPollMillis = 15000;
const retryMillis = 1000;
const timeoutMillis = 8000;

const root = document.documentElement;
root.dataset.script = "";

// A browser can be set to refuse storage. The system's theme then holds at each load.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}

withStorage((storage) => (root.dataset.theme = storage.getItem("theme") ?? ""));

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  withStorage((storage) => storage.setItem("theme", root.dataset.theme));
}

// morph makes a node equal to another in place, so that focus, selection, scrolling and typed text stay.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.isEqualNode(fresh)) return;
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, [...fresh.childNodes]);
}

// A link is known by its label, so that one which has the focus never turns into another action.
function keyOf(node) {
  return `${node.nodeName} ${node.id || (node.nodeName === "A" ? node.textContent : "")}`;
}

function morphChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const children = wanted.map((fresh) => {
    const node = unused.get(keyOf(fresh))?.shift();
    if (node) morph(node, fresh);
    return node ?? fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

let timer;
let pending;
let entityTag;
let lastAnswer = new Date();

function showConnected(connected) {
  if (connected) lastAnswer = new Date();
  else document.getElementById("last-answer").textContent = lastAnswer.toLocaleTimeString();
  document.getElementById("disconnected").hidden = connected;
  root.toggleAttribute("data-disconnected", !connected);
}

function schedule(millis) {
  clearTimeout(timer);
  timer = setTimeout(refresh, document.hidden ? hiddenPollMillis : millis);
}

const isLive = () => "live" in document.getElementById("main").dataset;

// refresh uses XMLHttpRequest, which parses a document itself. The content policy lets no script turn text into one.
function refresh() {
  clearTimeout(timer);
  const request = new XMLHttpRequest();
  const superseded = pending;
  pending = request;
  superseded?.abort();
  const began = performance.now();
  request.open("GET", location.pathname + location.search);
  request.responseType = "document";
  request.overrideMimeType("text/html"); // An answer with no type, such as 304, would be parsed as XML.
  request.timeout = timeoutMillis;
  if (entityTag) request.setRequestHeader("If-None-Match", entityTag);
  request.onloadend = () => {
    if (request !== pending) return;
    if (request.status === 401) return location.replace(location.pathname + location.search);
    const fresh = request.response?.getElementById("main");
    const connected = Boolean(fresh) || request.status === 304;
    if (fresh) {
      entityTag = request.getResponseHeader("ETag");
      document.title = request.response.title;
      const focused = document.activeElement;
      morph(document.getElementById("main"), fresh);
      if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    }
    showConnected(connected);
    // A view that is slow to draw is asked for less often.
    if (!connected) schedule(retryMillis);
    else if (isLive()) schedule(Math.min(Math.max(pollMillis, performance.now() - began), retryMillis));
  };
  request.send();
}

// showChoices puts a form's fields into the address, and shows the view that is there.
function showChoices(form) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (value !== "" && !form.querySelector(`[name="${name}"][data-private]`)) query.append(name, value);
  }
  history.replaceState(null, "", form.getAttribute("action") + (query.size ? `?${query}` : ""));
  refresh();
}

addEventListener("input", ({ target }) => {
  if (target.form?.hasAttribute("data-refresh") && !target.hasAttribute("data-private")) showChoices(target.form);
});

// The second click of a double click would be refused, and hide the result of the first.
let submitted = false;
addEventListener("submit", (event) => {
  if (submitted) event.preventDefault();
  else if (event.target.method === "post") {
    submitted = true;
    event.submitter?.setAttribute("aria-busy", "true");
  }
});

addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("visibilitychange", () => {
  if (!document.hidden && isLive()) refresh();
});

// This also fires for a page that the Back button brings back as it was.
addEventListener("pageshow", () => {
  submitted = false;
  if (isLive()) schedule(pollMillis);
});
